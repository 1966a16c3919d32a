import type { Evidence, NestedRun } from '../base/provenance.ts'
import type { UnstoredReason } from '../base/reasons.ts'
import { hashValue } from '../key/encode.ts'
import type { Dependency, Entry, Step } from './entry.ts'
import { entityMark } from './marks.ts'

/** Past this many bytes of nested inputs, an entry leaves further ones to their own entries. */
const NESTED_INPUT_BYTES = 16 * 2 ** 20

/** Each step repeats what it inherited, which in a long chain is quadratic. Past this, the parent's own lists stand for it. */
const STEP_ITEMS = 10_000
const NONE: readonly never[] = Object.freeze([])

/** What a computation has come to rest on so far: what it declared, and all that it inherited. */
export class Trace {
  readonly names = new Set<string>()
  readonly entities = new Set<string>()
  readonly access = new Set<string>()
  readonly evidence = new Map<string, Evidence>()
  readonly dependencies = new Map<string, Dependency>()
  readonly steps = new Map<string, Step>()
  readonly nested = new Map<string, NestedRun>()
  nestedInputSize = 0
  /** The entities and evidence listed in `steps`. */
  stepItems = 0
  expiresAt = Infinity
  ownUsd: number | undefined
  nestedUsd: number | undefined
  /** The first reason why the result may not be stored. */
  taint: UnstoredReason | undefined
  /** Something under it failed, so the result may lack a part. */
  partial = false
  stale = false
  /** It depends on who asked, through a denial or a decision, or on something unknown. No waiter may have it. */
  personal = false
  /** Nested calls under way. */
  unsettled = 0
  /** Streams under it that were read, but not to a good end. They may rest on names that they had yet to declare. */
  openStreams = 0
  /** Counts changes to what a reader must be authorized for. */
  accessRevision = 0
  #closed = false

  dependOn(entity: string): void {
    if (this.#closed || this.entities.has(entity)) return
    this.entities.add(entity)
    this.names.add(entityMark(entity))
  }

  addNames(names: readonly string[]): void {
    if (!this.#closed) for (const name of names) this.names.add(name)
  }

  countOpenStreams(change: number): void {
    if (!this.#closed) this.openStreams += change
  }

  require(label: string): void {
    if (this.#closed || this.access.has(label)) return
    this.access.add(label)
    this.accessRevision++
  }

  cite(evidence: Evidence): void {
    if (!this.#closed) this.evidence.set(hashValue(evidence), evidence)
  }

  spend(usd: number): void {
    if (!this.#closed) this.ownUsd = (this.ownUsd ?? 0) + usd
  }

  expireBy(time: number | undefined): void {
    if (!this.#closed) this.expiresAt = Math.min(this.expiresAt, time ?? Infinity)
  }

  spoil(reason: UnstoredReason, how: { partial?: boolean; stale?: boolean; personal?: boolean } = {}): void {
    if (this.#closed) return
    this.taint ??= reason
    this.partial ||= how.partial === true
    this.stale ||= how.stale === true
    this.personal ||= how.personal === true
  }

  addDependency(dependency: Dependency): void {
    if (this.#closed) return
    for (const label of dependency.access) this.require(label)
    const name = `${dependency.declared?.digest ?? ''} ${dependency.task}`
    const known = this.dependencies.get(name)
    const access = Object.freeze([...new Set([...(known?.access ?? []), ...dependency.access])])
    const producedAt = Math.min(known?.producedAt ?? Infinity, dependency.producedAt)
    this.dependencies.set(name, { ...dependency, access, producedAt })
    if (known?.access.length !== access.length) this.accessRevision++
  }

  /** Takes over everything that a nested result rests on. */
  inherit(entry: Entry, declared: Dependency['declared']): void {
    const { provenance, state } = entry
    const { id, task, key, access, producedAt, cost } = provenance
    if (this.#closed || this.nested.has(id)) return
    this.nested.set(id, { id, task, key })
    this.addNames(entry.names)
    for (const entity of provenance.entities) this.entities.add(entity)
    for (const evidence of provenance.evidence) this.cite(evidence)
    for (const dependency of entry.dependencies) this.addDependency(dependency)
    this.addDependency({ task, declared, access, producedAt })
    this.expireBy(provenance.expiresAt)
    if (cost) this.nestedUsd = (this.nestedUsd ?? 0) + cost.usd
    const { input, inputSize, steps } = entry.trail()
    this.#addStep({ provenance, state, input, inputSize })
    for (const step of steps) this.#addStep(step)
  }

  /** Ends the computation. Whatever its code does later can no longer reach the result. */
  close(): void {
    if (this.unsettled > 0) this.spoil('nested_unsettled', { partial: true, personal: true })
    this.#closed = true
  }

  /** A copy for reading, which rests on these entities too. It shares the lists that they leave alone. */
  with(entities: readonly string[]): Trace {
    const wider = Object.assign(new Trace(), this, { names: new Set(this.names), entities: new Set(this.entities) })
    for (const entity of entities) wider.dependOn(entity)
    return wider
  }

  reopen(): this {
    this.#closed = false
    return this
  }

  #addStep(step: Step): void {
    if (this.steps.has(step.provenance.id)) return
    const fits = this.nestedInputSize + step.inputSize <= NESTED_INPUT_BYTES
    if (fits) this.nestedInputSize += step.inputSize
    let kept: Step = fits ? step : { ...step, input: undefined, inputOmitted: true, inputSize: 0 }
    const { provenance } = step
    const items = provenance.entities.length + provenance.evidence.length
    if (this.stepItems + items <= STEP_ITEMS) this.stepItems += items
    else kept = { ...kept, provenance: Object.freeze({ ...provenance, entities: NONE, evidence: NONE }) }
    this.steps.set(provenance.id, kept)
  }
}
