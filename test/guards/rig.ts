import { memory } from 'sameworld'
import { realHost } from '../../src/base/host.ts'
import { createCacheOn, engineOf } from '../../src/cache.ts'
import { lookup } from '../../src/engine/lookup.ts'
import { resultOf } from '../../src/engine/present.ts'
import { World } from '../promises/world.ts'

export const START = 1_800_000_000_000

const turn = () => new Promise<void>((go) => setImmediate(go))

/** A host whose time moves only when a test moves it. */
class Time {
  readonly timers = new Set<{ at: number; action: () => void; background?: boolean }>()
  passed = 0
  readonly host = {
    ...realHost,
    now: () => START + this.passed,
    elapsed: () => this.passed,
    after: (milliseconds, action, background) => {
      const timer = { at: this.passed + milliseconds, action, background }
      this.timers.add(timer)
      return () => void this.timers.delete(timer)
    },
  }

  async pass(milliseconds) {
    const end = this.passed + milliseconds
    for (;;) {
      await turn()
      const [next] = [...this.timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)
      if (!next) break
      this.timers.delete(next)
      this.passed = Math.max(this.passed, next.at)
      next.action()
    }
    this.passed = end
  }
}

/** A world in memory, on a host of its own. `entries` changes what the entry store declares. */
export class Rig extends World {
  constructor(entries = {}, budgets = {}) {
    const time = new Time()
    const store = memory({ now: time.host.now, ...budgets })
    super({ ...store, entries: { ...store.entries, ...entries }, time })
  }

  get time(): Time {
    return this.store.time
  }

  get engine(): any {
    return engineOf(this.cache)
  }

  override process(options = {}): any {
    const { store } = engineOf(super.process({ mode: 'off' }))
    const authorize = (caller, request) => this.allow(caller, request)
    const cache = createCacheOn(this.time.host, { store, authorize, ...options })
    cache.on((event) => void this.events.push(event))
    return cache
  }

  override quiet() {
    return turn()
  }

  /** The same task in a process of its own. */
  elsewhere(compute, options = {}) {
    return this.task(compute, options, this.process())
  }

  child(compute, options = {}, cache = this.cache) {
    return this.task(compute, options, cache, 'child')
  }

  stream(compute, options = {}, cache = this.cache, name = 'stream') {
    const task = cache.stream(name, {
      versions: { code: 1 },
      compute: (input, run) => compute(input, run, ++task.runs),
      complete: () => true,
      ...options,
    })
    task.runs = 0
    return task
  }

  decision(compute, options = {}, cache = this.cache) {
    const task = cache.decision('decide', {
      versions: { code: 1 },
      live: () => ({ policy: 1 }),
      compute: (input, run) => compute(input, run, ++task.runs),
      recheck: () => true,
      ...options,
    })
    task.runs = 0
    return task
  }

  /** Looks up with the options that only integrations may give. */
  lookupWith(options, name = 'task', input = 1) {
    return lookup(this.engine, this.engine.tasks.get(name), this.a, input, options, resultOf)
  }

  scopeOf(caller = this.a): string {
    return this.engine.scopes.of(caller.tenant).id
  }

  /** The arguments of each call to `role.method` from now on. */
  spy(method) {
    const calls: any[][] = []
    this.faults[method] = (real, ...args) => calls.push(args) && real()
    return calls
  }

  /** Replaces the next call to `role.method` that `fits`. */
  once(method, fault, fits = (..._args) => true) {
    this.faults[method] = (real, ...args) => {
      if (!fits(...args)) return real()
      delete this.faults[method]
      return fault(real, ...args)
    }
  }

  eventsOf(type) {
    return this.events.filter((event) => event.type === type)
  }

  async names(prefix, role = 'entries') {
    const names: string[] = []
    for await (const { name } of this.store[role].list(this.scopeOf(), prefix)) names.push(name)
    return names
  }

  /** Erases the tenant as another process would, leaving its sealed bytes behind. */
  loseClock(caller = this.a) {
    return this.store.authority.reset(this.scopeOf(caller))
  }
}

export const counting = (_, __, runs) => runs

/** A `compute` that gives its count, and whose first run waits at `held`. */
export const heldAt = (held) => (_, __, runs) => held.pass().then(() => runs)

/** Shows how a promise stands without waiting for it. */
export function watch(promise) {
  const seen: any = { settled: false }
  promise.then(
    (value) => Object.assign(seen, { settled: true, value }),
    (error) => Object.assign(seen, { settled: true, error }),
  )
  return seen
}

export const never = () => new Promise(() => {})
export const withLabels = (caller, { access }) => access.every((label) => caller.labels?.includes(label))

/** A value that cannot be copied. */
export class Handle {}
