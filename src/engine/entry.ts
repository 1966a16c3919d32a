import { Buffer } from 'node:buffer'
import type { Provenance, VersionLabels } from '../base/provenance.ts'
import type { State } from '../base/results.ts'
import type { Stamp } from '../stores/types.ts'
import { decode, encode } from '../value/codec.ts'
import { freeze } from '../value/copy.ts'
import { copier } from '../value/plan.ts'

/** A task that was called under an entry, at any depth. */
export interface Dependency {
  readonly task: string
  /** Unset when there are no versions to check: artifacts and built-in tasks. */
  readonly declared: { readonly digest: string; readonly labels: VersionLabels } | undefined
  readonly access: readonly string[]
  /** When its oldest result was produced. */
  readonly producedAt: number
}

/** One computation under an entry, with what is needed to run it again. */
export interface Step {
  readonly provenance: Provenance
  readonly state: State | 'error'
  readonly input: unknown
  /** The input was left out to bound the entry's size. The step's own entry has it. */
  readonly inputOmitted?: true
  readonly inputSize: number
}

/** What lineage needs and a hit does not. */
export interface Trail {
  readonly input: unknown
  readonly inputSize: number
  /** What a decision's `live` returned. */
  readonly live: unknown
  /** Every nested run, at every depth, once. */
  readonly steps: readonly Step[]
}

/** The result of one computation with all that it rests on. Only `found` and `absent` ones are ever stored. */
export interface Entry {
  readonly provenance: Provenance
  readonly state: State | 'error'
  readonly source: string | undefined
  readonly retryAfter: number | undefined
  /** Private to the cache; for `error`, what was thrown. */
  readonly value: unknown
  /** Gives a caller its own copy of the value. */
  readonly copy: () => unknown
  /** The latest clock at which none of `names` had been marked since the computation began. It only moves forward. */
  validAt: Stamp | undefined
  readonly names: readonly string[]
  readonly dependencies: readonly Dependency[]
  readonly trail: () => Trail
  /** An estimate of the memory held, apart from the input. */
  readonly size: number
}

type Head = Pick<Entry, 'provenance' | 'state' | 'source' | 'validAt' | 'names' | 'dependencies'>

/** Without `undefined`, a head is plain JSON, which decodes in one step. */
const withoutUnset = (fields: object) =>
  Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined))

/** The plain form: two 32-bit lengths, then head, value and trail, so that a hit need not decode the trail. */
export function encodeEntry(entry: Entry): Uint8Array[] {
  const { provenance, state, source, validAt, names, dependencies } = entry
  const head = encode(
    withoutUnset({ provenance: withoutUnset(provenance), state, source, validAt, names, dependencies }),
  )
  const value = encode(entry.value)
  const lengths = Buffer.allocUnsafe(8)
  lengths.writeUInt32LE(head.length, 0)
  lengths.writeUInt32LE(value.length, 4)
  return [lengths, head, value, encode(entry.trail())]
}

/** A caller that has the input gives it, so that an entry with nothing nested need not keep its bytes for the trail. */
export function decodeEntry(plain: Buffer, known?: { readonly input: unknown; readonly size: number }): Entry {
  const valueAt = 8 + plain.readUInt32LE(0)
  const trailAt = valueAt + plain.readUInt32LE(4)
  const head = decode(plain.subarray(8, valueAt)) as Head
  const value = decode(plain.subarray(valueAt, trailAt))
  const isInputAlone =
    known !== undefined && head.provenance.nested.length === 0 && head.provenance.layer !== 'decision'
  return {
    provenance: freeze(
      Object.assign(head.provenance, { expiresAt: head.provenance.expiresAt, cost: head.provenance.cost }),
    ),
    state: head.state,
    source: head.source,
    retryAfter: undefined,
    value,
    copy: copier(value),
    validAt: head.validAt,
    names: head.names,
    dependencies: freeze(head.dependencies),
    trail: isInputAlone ? trailOfInput(known.input, known.size) : trailIn(plain.subarray(trailAt)),
    // Decoded data takes about three times its encoded size.
    size: (isInputAlone ? 0 : plain.length) + 3 * trailAt,
  }
}

const trailIn = (bytes: Uint8Array) => () => decode(bytes) as Trail
const trailOfInput = (input: unknown, inputSize: number) => (): Trail => ({
  input,
  inputSize,
  live: undefined,
  steps: [],
})
