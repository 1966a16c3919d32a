// One real cache, with the world's tasks defined on it.
import { perTenant } from 'sameworld'
import { createCacheOn, engineOf } from '../../src/cache.ts'
import type { Store } from '../../src/stores/types.ts'
import type { Place } from './facts.ts'
import type { Model } from './model.ts'
import { computeBatch, computeStream, computeValue, LAST_CHUNK, nestInLive } from './programs.ts'
import type { Ending, TaskPlan, World } from './schedule.ts'
import type { Process, Scheduler } from './scheduler.ts'
import type { Stores } from './stores.ts'
import { Planned } from './values.ts'

/** What all the caches of a run have in common. */
export interface Stage {
  readonly world: World
  readonly scheduler: Scheduler
  readonly model: Model
  readonly stores: Stores
  /** By task: how its next computation ends. */
  readonly spoilt: Map<string, Ending | 'unsettled'>
  /** `authorize` throws when this has counted down to 0. */
  authorizeFailsIn: number
}

export class Site implements Place {
  readonly index: number
  readonly process: Process
  readonly stage: Stage
  readonly model: Model
  readonly stores: Stores
  readonly cache: any
  readonly handles: Record<string, any> = {}
  readonly #copies = new Map<string, unknown>()

  constructor(stage: Stage, index: number, process: Process, store: Store) {
    const { world, scheduler } = stage
    this.index = index
    this.process = process
    this.stage = stage
    this.model = stage.model
    this.stores = stage.stores
    if (world.skew) this.model.reach('skewed time')
    const host = scheduler.hostOf(process, (world.skew ?? 0) * (process.index % 2 === 0 ? 1 : -1))
    const authorize = (caller: any, request: any) => this.#hook('authorize', () => this.#authorize(caller, request))
    this.cache = createCacheOn(host, { store, authorize })
    const { uses } = engineOf(this.cache)
    const countRepeat = uses.countRepeat.bind(uses)
    uses.countRepeat = (proof, now) => {
      this.model.reach('repeated hit')
      countRepeat(proof, now)
    }
    for (const task of world.tasks) this.define(task)
  }

  pause(name: string): Promise<void> {
    return this.stage.scheduler.pause(this.process, name)
  }

  versionOf(task: TaskPlan): number {
    return this.model.histories.current(`version ${this.index} ${task.name}`)
  }

  /** The object that a caller ends up holding. */
  received(value: any): any {
    if (this.stage.world.sabotage !== 'callers share one copy') return value
    const name = `${value.id} ${value.chunk}`
    if (!this.#copies.has(name)) this.#copies.set(name, value)
    return this.#copies.get(name)
  }

  define(task: TaskPlan): void {
    const { cache, model } = this
    const { sabotage } = this.stage.world
    const { name, kind, ttl, staleFor, absentFor, timeout, maxLag } = task
    const version = this.versionOf(task)
    const program = { site: this, task, version }
    const versions: any = { code: sabotage === 'versions are not declared' ? 0 : version }
    if (task.perTenant) {
      versions.tuning = perTenant((tenant) => this.#hook('version', () => model.histories.current(`tuning ${tenant}`)))
    }
    const options: any = { versions, ttl, absentFor, timeout }
    if (task.varyBy) options.varyBy = ['principal']
    if (kind !== 'decision') Object.assign(options, { staleFor, maxLag, shared: task.shared ? 'public' : undefined })

    if (kind === 'batch') {
      options.computeMany = (inputs: number[], run: any) => computeBatch(program, inputs, run)
      options.batchSize = 2
    } else if (kind === 'stream') {
      options.compute = (input: number, run: any) => computeStream(program, input, run)
      options.complete = (chunks: any[]) =>
        sabotage === 'every stream counts as whole' || chunks.at(-1)?.[LAST_CHUNK] === true
    } else options.compute = (input: number, run: any) => computeValue(program, input, run)

    if (kind === 'retrieval') Object.assign(versions, { corpus: 1, ranker: 1 })
    if (kind === 'decision') {
      const policyOf = (run: any) => model.histories.current(`policy ${run.caller.tenant}`)
      const live = (run: any) =>
        this.#hook('live', () => ({ policy: policyOf(run), environment: null, approval: null }))
      options.live = (input: number, run: any) =>
        task.liveNests ? nestInLive(program, input, run).then(() => live(run)) : live(run)
      options.recheck = (_decision: unknown, _input: number, { principal }: any) =>
        this.#hook('recheck', () => sabotage === 'recheck passes everyone' || model.isGranted(principal, 'approval'))
    }
    this.handles[name] = cache[kind === 'batch' ? 'derived' : kind](name, options)
  }

  #authorize({ principal, context }: any, { task, action, access }: any): boolean {
    if (action !== 'invalidate' && this.stage.authorizeFailsIn-- === 0) {
      this.model.disturb('authorize threw')
      throw new Planned(context)
    }
    if (action === 'invalidate' || this.stage.world.sabotage === 'authorize admits everyone') return true
    return (
      this.model.isGranted(principal, task) && access.every((label: string) => this.model.isGranted(principal, label))
    )
  }

  /** A slow hook reads first and answers later, so its answer may be out of date when it arrives. */
  #hook<T>(name: string, read: () => T): T | Promise<T> {
    if (!this.stage.world.slowHooks) return read()
    const paused = this.pause(name)
    try {
      const answer = read()
      return paused.then(() => answer)
    } catch (error) {
      return paused.then(() => Promise.reject(error))
    }
  }
}
