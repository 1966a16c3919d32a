import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Evidence } from '../base/provenance.ts'
import { captureKeyed } from '../key/keyable.ts'
import { checkLabels } from '../tenancy/authorizer.ts'
import { type Caller, checkCaller, seenCaller } from '../tenancy/caller.ts'
import { copy } from '../value/copy.ts'
import type { Engine } from './engine.ts'
import type { Frame } from './frame.ts'

/** What `compute` may see and declare. Pass it as the caller of nested calls. */
export class Run<Versions = unknown, Seen = unknown, Context = unknown, Live = unknown> {
  readonly #frame: Frame
  #caller: Seen | undefined
  #versions: Versions | undefined

  /** @internal */
  constructor(frame: Frame) {
    this.#frame = frame
  }

  /** @internal */
  static frameOf(candidate: unknown): Frame | undefined {
    return typeof candidate === 'object' && candidate !== null && #frame in candidate ? candidate.#frame : undefined
  }

  /** The tenant and the `varyBy` fields. What is not keyed cannot be seen. */
  get caller(): Seen {
    const { scope, varyBy } = this.#frame.call
    const tenant = scope.tenant === undefined ? {} : { tenant: scope.tenant }
    this.#caller ??= seenCaller({ ...tenant, ...copy(varyBy) }) as Seen
    return this.#caller
  }

  /** The caller's handles and secrets. A shared task gets none. */
  get context(): Context {
    const { task, context } = this.#frame.call
    return (task.shared === undefined ? context : undefined) as Context
  }

  get versions(): Versions {
    this.#versions ??= copy(this.#frame.call.versions.values) as Versions
    return this.#versions
  }

  /** Aborted when the task's `timeout` passes, or when every caller has left. */
  get signal(): AbortSignal {
    return this.#frame.cancellation.signal
  }

  /** In a decision's `compute`: what `live` returned. */
  get live(): Live {
    return copy(this.#frame.call.live) as Live
  }

  /** Names things whose invalidation ends this result. It may be called at any time before `compute` returns. */
  readonly dependsOn = (...entities: string[]): void => {
    checkLabels(entities, 'The entities given to run.dependsOn')
    for (const entity of entities) this.#frame.trace.dependOn(entity)
  }

  /** As `dependsOn`, in `computeMany`, for the result of `inputs[index]` alone. */
  readonly inputDependsOn = (index: number, ...entities: string[]): void => {
    // A decision's `live` runs before there is a key.
    const count = this.#frame.keys.length || 1
    const isIndex = Number.isInteger(index) && index >= 0 && index < count
    checkOption(isIndex, 'The index given to run.inputDependsOn', `an input's place in this group, 0 to ${count - 1}`)
    checkLabels(entities, 'The entities given to run.inputDependsOn')
    for (const entity of entities) this.#frame.dependInputOn(index, entity)
  }

  /** Names access labels that `authorize` must grant to anyone who gets this result. */
  readonly requires = (...access: string[]): void => {
    checkLabels(access, 'The labels given to run.requires')
    for (const label of access) this.#frame.trace.require(label)
  }

  /** Records a source in the provenance. Artifacts read through `run` are recorded without it. */
  readonly evidence = (ref: Evidence): void => {
    const isEvidence = typeof ref === 'string' || (typeof ref === 'object' && ref !== null)
    checkOption(isEvidence, "run.evidence's argument", 'a ref, text or a plain object')
    const evidence = captureKeyed(ref, 'The evidence').value
    this.#frame.trace.cite(evidence)
    // Citing an artifact shows its ref to whoever gets the result, so they need its labels.
    const access: unknown = typeof evidence === 'object' ? evidence.access : undefined
    if (Array.isArray(access)) this.requires(...access)
  }

  /** Adds to what this computation cost. */
  readonly cost = (cost: { usd: number }): void => {
    checkOptions(cost, ['usd'], 'run.cost()')
    checkOption(Number.isFinite(cost.usd) && cost.usd >= 0, 'usd in run.cost()', 'a number, 0 or more')
    this.#frame.trace.spend(cost.usd)
  }
}

/** The original caller behind a first argument, with the computation that passed it if it is a `run`. */
export interface Asker {
  readonly caller: Caller
  /** Read when the call begins, like the tenant, in case the caller object is then reused for another. */
  readonly context: unknown
  readonly tenant: string
  readonly parent: Frame | undefined
}

export function askerOf(engine: Engine, callerOrRun: unknown): Asker {
  const parent = Run.frameOf(callerOrRun)
  if (parent === undefined) {
    engine.checkOpen()
    checkCaller(callerOrRun)
    return { caller: callerOrRun, context: callerOrRun.context, tenant: callerOrRun.tenant, parent }
  }
  if (parent.call.engine !== engine) {
    parent.trace.spoil('nested_failed', { partial: true })
    throw new SameworldError(
      'invalid_caller',
      "This `run` is another cache's, which could not tell when the nested result changes. Define both tasks on one cache.",
    )
  }
  const { caller, context, tenant } = parent.call
  return { caller, context, tenant, parent }
}
