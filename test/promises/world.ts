// What the promise cases share. They use no test runner, so that they also run inside workerd.
import assert from 'node:assert/strict'
import { randomUUID } from 'node:crypto'
import { createCache } from 'sameworld'

export function gate() {
  let open
  const opened = new Promise<any>((resolve) => {
    open = resolve
  })
  return { open: open as (value?: unknown) => void, opened }
}

/** Holds a producer: `await held.reached`, then `held.release()`. Only the first caller of `pass` is held. */
export function hold() {
  const [reached, released] = [gate(), gate()]
  let first = true
  return {
    reached: reached.opened,
    release: released.open,
    async pass() {
      if (!first) return
      first = false
      reached.open()
      await released.opened
    },
  }
}

export async function collect(chunks) {
  const all: any[] = []
  for await (const chunk of chunks) all.push(chunk)
  return all
}

export const rejectsWith = (work, code) =>
  assert.rejects(work, (error: any) => error.code === code || assert.fail(error))

export function is(result, cache, more = {}) {
  const expected = { cache, ...more }
  assert.deepEqual(Object.fromEntries(Object.keys(expected).map((field) => [field, result[field]])), expected)
}

/** Tenants and caches of their own on a store that other cases use too, with time and faults under the case's control. */
export class World {
  readonly id = randomUUID().slice(0, 8)
  readonly a = this.caller('a')
  readonly b = this.caller('b')
  readonly events: any[] = []
  readonly store: any
  readonly cache: any
  /** By `role.method`: replaces a store call. It gets the real call and its arguments. */
  readonly faults: Record<string, (real: () => any, ...args: any[]) => any> = {}
  allow: (caller, request) => any = () => true
  #caches: any[] = []
  #later = 0
  #busy = 0

  constructor(store) {
    this.store = store
    this.cache = this.process()
  }

  caller(name, fields = {}): any {
    return { tenant: `${this.id}${name}`, ...fields }
  }

  /** A cache that shares nothing with the others but the store. */
  process(options = {}) {
    const roles = ['entries', 'authority', 'artifacts'].filter((role) => this.store[role])
    const cache = createCache({
      store: Object.fromEntries(roles.map((role) => [role, this.#view(role)])) as any,
      authorize: (caller, request) => this.allow(caller, request),
      version: this.id,
      ...options,
    })
    cache.on((event) => void this.events.push(event))
    this.#caches.push(cache)
    return cache as any
  }

  /** A derived task with a count of its computations. */
  task(compute, options = {}, cache = this.cache, name = 'task') {
    const task = cache.derived(name, {
      versions: { code: 1 },
      ...options,
      compute(input, run) {
        task.runs++
        return compute(input, run, task.runs)
      },
    })
    task.runs = 0
    return task
  }

  /** Moves the authority's time. */
  advance(milliseconds) {
    this.#later += milliseconds
  }

  /** Resolves once every call under way has stopped at a gate or at another call. */
  async quiet() {
    for (let calm = 0; calm < 3; calm = this.#busy === 0 ? calm + 1 : 0) await new Promise((go) => setTimeout(go, 1))
  }

  async close() {
    for (const fault of Object.keys(this.faults)) delete this.faults[fault]
    await Promise.all(this.#caches.map((cache) => cache.close()))
  }

  #view(role) {
    const real = this.store[role]
    const shift = (method, result) =>
      method === 'clock' && result ? { ...result, now: result.now + this.#later } : result
    const call = (method, args) => {
      const result = real[method](...args)
      if (typeof result?.then !== 'function') return shift(method, result)
      this.#busy++
      return Promise.resolve(result)
        .then((later) => shift(method, later))
        .finally(() => this.#busy--)
    }
    const get = (_, name) => {
      if (name === 'close') return undefined
      if (typeof real[name] !== 'function') return real[name]
      return (...args) => {
        const fault = this.faults[`${role}.${name}`] ?? this.faults[`${role}.*`]
        const canFail = name !== 'touch' && name !== 'onDrop'
        return fault && canFail ? fault(() => call(name, args), ...args) : call(name, args)
      }
    }
    return new Proxy({}, { get, has: (_, name) => name !== 'close' && name in real })
  }
}

export type Cases = Record<string, (world: World) => Promise<void>>

/** Whether what one process stores, another reads at once. */
export const sharesEntries = (world: World) => world.store.entries.visibility !== 'eventual'
export const down = () => Promise.reject(new Error('connection refused'))
