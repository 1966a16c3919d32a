// Runs one schedule: real caches on simulated stores, watched by the model.
import { engineOf } from '../../src/cache.ts'
import { Artifacts } from './artifacts.ts'
import { ask } from './client.ts'
import type { Computation, Invalidation, Who } from './facts.ts'
import { Model, type Violation } from './model.ts'
import { generateMoves } from './moves.ts'
import { judgeRepeats } from './promises.ts'
import { Random } from './random.ts'
import type { CallMove, Move, Sabotage, Schedule, TaskPlan, TimedMove, World } from './schedule.ts'
import { quiet, Scheduler } from './scheduler.ts'
import { Site, type Stage } from './site.ts'
import { Stores } from './stores.ts'
import { Planned } from './values.ts'
import { generateWorld } from './worlds.ts'

export interface Report {
  readonly schedule: Schedule
  readonly violation: Violation | undefined
  readonly reached: ReadonlySet<string>
  readonly steps: number
  readonly story: readonly string[] | undefined
}

/** Once nothing is held back any more, all must end within this: time for several dead holders' leases to run out. */
const LONGEST_ENDING_MS = 30_000
const LONGEST_LEASE_MS = 6000
/** Below the shortest lifetime, timeout and deadline of any world. */
const HARMLESS_WAIT_MS = 50

export function runSeed(seed: number, sabotage?: Sabotage): Promise<Report> {
  const random = new Random(seed)
  const world = { ...generateWorld(random), ...(sabotage && { sabotage }) }
  const simulation = new Simulation(world, false)
  return simulation.run(generateMoves(random, world, () => simulation.waiting))
}

export function replay({ world, moves }: Schedule, tells = false): Promise<Report> {
  return new Simulation(world, tells).run(moves)
}

class Simulation {
  readonly #stage: Stage
  readonly #sites: Site[] = []
  readonly #artifacts = new Artifacts()
  readonly #calls: { site: Site; abort: AbortController }[] = []
  readonly #startedAt: number

  constructor(world: World, tells: boolean) {
    const scheduler = new Scheduler()
    const model = new Model(scheduler, tells)
    const stores = new Stores(world, scheduler, model)
    this.#stage = { world, scheduler, model, stores, spoilt: new Map(), authorizeFailsIn: -1 }
    this.#startedAt = scheduler.time
    for (const process of new Set(world.caches)) this.#start(process)
  }

  get waiting(): string[] {
    return this.#stage.scheduler.waiting
  }

  async run(source: Iterable<TimedMove>): Promise<Report> {
    const { world, model, scheduler } = this.#stage
    const moves: TimedMove[] = []
    const unhandled = (error: any) =>
      model.violate('Liveness', 'a rejection was not handled', String(error?.stack ?? error))
    process.on('unhandledRejection', unhandled)
    try {
      for (const move of source) {
        moves.push(move)
        model.story?.push(`> ${JSON.stringify(move)}`)
        if (move.do === 'run' || move.do === 'wait') await this.#pass(move, moves.at(-2)?.turns !== undefined)
        else if (move.do === 'crash') await quiet().then(() => this.#crash(move.process))
        else {
          this.#make(move)
          if (move.turns === undefined) await quiet()
          else for (let turn = 0; turn < move.turns; turn++) await undefined
        }
        if (model.violation) break
      }
      model.story?.push('> everything runs to its end')
      await this.#finish()
    } catch (error: any) {
      model.violate('Liveness', 'the run broke off', error.stack)
    } finally {
      process.off('unhandledRejection', unhandled)
    }
    const { violation, reached, story } = model
    return { schedule: { world, moves }, violation, reached, steps: scheduler.taken, story }
  }

  #start(index: number): void {
    const process = { index, dead: false }
    const store = this.#stage.stores.viewOf(process)
    for (const [cache, owner] of this.#stage.world.caches.entries()) {
      if (owner === index) this.#sites[cache] = new Site(this.#stage, cache, process, store)
    }
  }

  #crash(index: number): void {
    const site = this.#sites.find(({ process }) => process.index === index)
    if (site === undefined) return
    this.#stage.model.disturb('crash')
    this.#stage.scheduler.kill(site.process)
    this.#start(index)
  }

  async #pass(move: Extract<Move, { do: 'run' | 'wait' }>, isMidTurn = false): Promise<void> {
    const { scheduler, model } = this.#stage
    if (isMidTurn) await quiet()
    if (move.do === 'run') return scheduler.run(move.hold)
    if (scheduler.time + move.ms - this.#startedAt >= HARMLESS_WAIT_MS) model.disturb('time passed')
    return scheduler.wait(move.ms)
  }

  #make(move: Exclude<Move, { do: 'run' | 'wait' | 'crash' }>): unknown {
    const { scheduler, model, stores, spoilt, world } = this.#stage
    const site = this.#sites['cache' in move ? move.cache % this.#sites.length : 0] as Site
    const task = world.tasks.find(({ name }) => 'task' in move && name === move.task)
    const watch = (work: Promise<unknown>) => scheduler.watch(site.process, move.do, work)
    const mayRepeatWork = !['step', 'call', 'put', 'get', 'invalidate', 'spoil', 'break', 'break authorize'].includes(
      move.do,
    )
    if (mayRepeatWork) model.disturb(move.do)
    switch (move.do) {
      case 'step':
        return scheduler.step(move.name, move.nth)
      case 'call':
        return task && watch(this.#call(site, task, move))
      case 'abort': {
        const call = this.#calls.at(-1 - (move.call % this.#calls.length))
        return call?.site.process.dead ? undefined : call?.abort.abort(new Planned(call.abort.signal))
      }
      case 'put':
      case 'get':
        return watch(this.#artifacts[move.do](site, this.#callerOf(move.as), `text ${move.text}`))
      case 'invalidate':
        return watch(this.#invalidate(site, move))
      case 'erase':
        return watch(
          this.#record(
            site,
            'erase',
            move.tenant,
            () => true,
            () => site.cache.admin.erase(move.tenant),
          ),
        )
      case 'redefine':
        model.change(`version ${site.index} ${move.task}`, (version) => 1 - version)
        return task && site.define(task)
      case 'retune':
        return model.change(`tuning ${move.tenant}`, (tuning) => (tuning + 1) % 3)
      case 'change policy':
        return model.change(`policy ${move.tenant}`, (policy) => (policy + 1) % 3)
      case 'toggle':
        return model.change(`revoked ${move.principal} ${move.right}`, (revoked) => 1 - revoked)
      case 'spoil':
        return void spoilt.set(move.task, move.how)
      case 'break':
        return stores.break(move)
      case 'break authorize':
        this.#stage.authorizeFailsIn = move.after ?? 0
        return
      case 'lose clock':
        return stores.loseClock(move.scope)
      case 'prune':
        return stores.prune(move.scope)
    }
  }

  #callerOf(principal: string, sample?: number) {
    const who: Who = { tenant: principal.charAt(0), principal, sample }
    return { tenant: this.#stage.world.sabotage === 'tenants share a name' ? 'A' : who.tenant, principal, context: who }
  }

  #call(site: Site, task: TaskPlan, { as, inputs, refresh, signal, sample, leaves }: CallMove): Promise<unknown> {
    const caller = this.#callerOf(as, sample)
    const abort = signal ? new AbortController() : undefined
    if (abort) this.#calls.push({ site, abort })
    if (refresh) site.model.disturb('refresh')
    // A call with no options takes a path of its own.
    const options = signal || refresh || sample ? { signal: abort?.signal, refresh, sample } : undefined
    return ask({ site, as: caller, who: caller.context, nested: false, options, leaves }, task, inputs)
  }

  async #invalidate(site: Site, { as, target }: Extract<Move, { do: 'invalidate' }>): Promise<void> {
    const { cache, model } = site
    let given: object = target
    let names: Invalidation['names'] = () => true
    if ('entity' in target) names = ({ entity }) => entity === target.entity
    if ('task' in target) names = ({ task }) => task.name === target.task
    if ('key' in target) {
      const [key, question] = [...model.keys][target.key % model.keys.size] ?? []
      if (key === undefined) return
      given = { key }
      names = (computation: Computation) => computation.question === question
    }
    const name = `${as ? 'invalidate' : 'admin.invalidate'} ${Object.keys(target)}`
    const send = () => (as ? cache.invalidate(this.#callerOf(as), given) : cache.admin.invalidate(given))
    await this.#record(site, name, as?.charAt(0), names, send)
  }

  async #record(
    site: Site,
    name: string,
    tenant: string | undefined,
    names: Invalidation['names'],
    send: () => unknown,
  ) {
    const { model } = site
    const invalidation: Invalidation = { name, place: site, tenant, names, issued: model.now() }
    model.invalidations.push(invalidation)
    try {
      await send()
      invalidation.acknowledged = { at: model.now(), time: model.time }
      model.reach(name)
      model.story?.push(`${name} is acknowledged`)
    } catch (error: any) {
      if (error.code === 'shared_target') return model.reach('shared target refused')
      model.reach('invalidation rejected')
      if (model.disturbed === Infinity)
        model.violate('Fails the right way', `${name} failed with no cause`, error.stack)
    }
  }

  async #finish(): Promise<void> {
    const { scheduler, model, stores, world } = this.#stage
    const engines = this.#sites.map(({ cache }) => engineOf(cache))
    const left = () => [
      ...scheduler.unfinished,
      ...engines.flatMap(({ running }) => (running.size > 0 ? 'a flight' : [])),
    ]
    const giveUpAt = scheduler.time + LONGEST_ENDING_MS
    await quiet()
    await scheduler.run()
    while (left().length > 0) {
      const next = scheduler.nextTimerAt ?? Infinity
      if (next > giveUpAt) return model.violate('Liveness', 'work never ends', left().join(', '))
      await this.#pass({ do: 'wait', ms: next - scheduler.time })
      await scheduler.run()
    }
    if (model.reached.has('crash') && scheduler.time > giveUpAt - LONGEST_ENDING_MS + 1000)
      model.reach('dead holder outwaited')
    if (engines.some(({ joinable }) => joinable.size > 0)) model.violate('Liveness', 'a flight can still be joined')
    judgeRepeats(model, world)
    // A lease whose release failed runs out by itself.
    if (stores.holdsLease()) await this.#idle(LONGEST_LEASE_MS)
    if (stores.holdsLease()) model.violate('Liveness', 'a lease is renewed for no computation')
    if (world.closes) await this.#close()
  }

  async #idle(milliseconds: number): Promise<void> {
    const { scheduler } = this.#stage
    const until = scheduler.time + milliseconds
    while (scheduler.time < until) {
      await scheduler.wait(Math.min(scheduler.nextTimerAt ?? until, until) - scheduler.time)
      await scheduler.run()
    }
  }

  async #close(): Promise<void> {
    const { scheduler, model, world } = this.#stage
    model.reach('close')
    // A store call that hangs keeps its timer until the deadline, which may be counted several times over.
    for (const { process, cache } of this.#sites) scheduler.watch(process, 'close', cache.close())
    await quiet()
    await scheduler.run()
    if (scheduler.nextTimerAt !== undefined && world.deadline) await this.#idle(LONGEST_ENDING_MS)
    if (scheduler.unfinished.length > 0) model.violate('Liveness', 'close never ends')
    if (scheduler.nextTimerAt !== undefined || this.waiting.length > 0)
      model.violate('Liveness', 'a timer is left running')
  }
}
