/** Puts a computation's result and its trace together as an entry. */
import type { Host } from '../base/host.ts'
import type { Owner, Provenance, RunStatus } from '../base/provenance.ts'
import type { Stamp } from '../stores/types.ts'
import { copy, freeze } from '../value/copy.ts'
import { copier } from '../value/plan.ts'
import type { Call } from './call.ts'
import type { Draft } from './draft.ts'
import type { Entry, Trail } from './entry.ts'
import type { Frame } from './frame.ts'
import { replacedMark, runMark } from './marks.ts'
import type { Trace } from './trace.ts'

/** Estimates of memory: a provenance record with its hashes, and one item in a list of names or labels. */
const RECORD_BYTES = 1000
const ITEM_BYTES = 100

export interface Finished {
  readonly names: readonly string[]
  readonly access: readonly string[]
  readonly validAt: Stamp | undefined
  /** The authority's time, where it could be read. */
  readonly now: number
}

const NONE: readonly never[] = Object.freeze([])

const listOf = <T>(items: Set<T> | Map<string, T>): readonly T[] => (items.size === 0 ? NONE : [...items.values()])
const frozenList = <T>(items: Set<T> | Map<string, T>) => (items.size === 0 ? NONE : freeze(listOf(items)))

export function assemble(call: Call, frame: Frame, draft: Draft, finished: Finished): Entry {
  const { trace } = frame
  const provenance = provenanceOf(call, frame, draft, finished)
  const steps = listOf(trace.steps)
  const items = finished.names.length + trace.entities.size + 3 * trace.evidence.size + trace.stepItems
  return {
    provenance,
    state: draft.state,
    source: draft.source,
    retryAfter: draft.retryAfter,
    value: draft.value,
    copy: draft.captured ? copier(draft.value) : constant(draft.value),
    validAt: finished.validAt,
    names: finished.names.concat(runMark(provenance.id), replacedMark(provenance.key)),
    dependencies: listOf(trace.dependencies),
    trail: constant<Trail>({ input: call.known.input, inputSize: call.known.size, live: call.live, steps }),
    size: draft.size + trace.nestedInputSize + RECORD_BYTES * (1 + steps.length) + ITEM_BYTES * items,
  }
}

// Made apart from `assemble`, so that an entry does not keep the call and its context alive.
const constant =
  <T>(value: T) =>
  () =>
    value

function provenanceOf(call: Call, frame: Frame, draft: Draft, { access, now }: Finished): Provenance {
  const { engine, task, scope } = call
  const { trace } = frame
  const lifetime = Math.min(draft.state === 'absent' ? task.absentFor || call.ttl : call.ttl, engine.retentionOf(scope))
  const expiresAt = Math.min(trace.expiresAt, now + lifetime)
  const sample = call.samples.at(-1)
  const isPriced = trace.ownUsd !== undefined || trace.nestedUsd !== undefined
  // The inputs of a batch share its cost and its time equally.
  const share = frame.keys.length
  const provenance: Provenance = {
    id: runId(engine.host, now),
    key: call.address.key,
    owner: ownerOf(call),
    task: task.name,
    layer: task.layer,
    inputHash: call.known.inputHash,
    versions: call.versions.labels,
    entities: frozenList(trace.entities),
    access,
    evidence: frozenList(trace.evidence),
    nested: frozenList(trace.nested),
    producedAt: now,
    expiresAt: expiresAt === Infinity ? undefined : expiresAt,
    status: statusOf(draft, trace),
    cost: isPriced ? Object.freeze({ usd: ((trace.ownUsd ?? 0) + (trace.nestedUsd ?? 0)) / share }) : undefined,
    durationMs: frame.durationMs / share,
  }
  return Object.freeze(sample === undefined ? provenance : { ...provenance, sample })
}

function ownerOf({ task, tenant, varyBy }: Call): Owner {
  const owner = task.shared === undefined ? { tenant } : { shared: task.shared }
  return varyBy ? freeze({ ...owner, varyBy: copy(varyBy) }) : Object.freeze(owner)
}

function statusOf({ state }: Draft, trace: Trace): RunStatus {
  if (state === 'found' || state === 'absent') return trace.partial ? 'partial' : 'complete'
  return state === 'incomplete' ? 'partial' : 'failed'
}

/** A version 7 UUID: it starts with the time, so the ledger's records sort by it. */
function runId(host: Host, now: number): string {
  // In small integers, which V8 writes in hexadecimal many times faster.
  const hex = (shift: number) => (Math.floor(now / shift) & 0xffff).toString(16).padStart(4, '0')
  // Joined, since a template would leave a tree of a dozen strings in each entry.
  return [hex(2 ** 32) + hex(2 ** 16), hex(1), `7${host.id().slice(15)}`].join('-')
}
