// Runs one schedule: real caches on simulated stores, watched by the model.

import { Artifacts } from './artifacts.ts'
import { ask } from './client.ts'
import { finish, passTime } from './ending.ts'
import type { Who } from './facts.ts'
import { erase, invalidate } from './invalidations.ts'
import { Model, type Violation } from './model.ts'
import { generateMoves } from './moves.ts'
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

/** These give no reason to compute a question again, or the model weighs the reason case by case. */
const QUIET_MOVES = new Set(['step', 'call', 'put', 'get', 'invalidate', 'spoil', 'break', 'break authorize'])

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

  constructor(world: World, tells: boolean) {
    const scheduler = new Scheduler()
    const model = new Model(world, scheduler, tells)
    const stores = new Stores(world, scheduler, model)
    this.#stage = { world, scheduler, model, stores, spoilt: new Map(), authorizeFailsIn: -1 }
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
      await finish(this.#stage, this.#sites)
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
    if (isMidTurn) await quiet()
    await (move.do === 'run' ? this.#stage.scheduler.run(move.hold) : passTime(this.#stage, move.ms))
  }

  #make(move: Exclude<Move, { do: 'run' | 'wait' | 'crash' }>): unknown {
    const { scheduler, model, stores, spoilt, world } = this.#stage
    const site = this.#sites['cache' in move ? move.cache % this.#sites.length : 0] as Site
    const task = world.tasks.find(({ name }) => 'task' in move && name === move.task)
    const watch = (work: Promise<unknown>) => scheduler.watch(site.process, move.do, work)
    if (!QUIET_MOVES.has(move.do)) model.disturb(move.do)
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
        return watch(invalidate(site, move.as ? this.#callerOf(move.as) : undefined, move.target))
      case 'erase':
        return watch(erase(site, move.tenant))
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
}
