import { memory } from 'sameworld'
import { createCacheOn, engineOf } from '../../src/cache.ts'
import { flushMeter, readSites } from '../../src/economics/live.ts'
import { Vault } from '../../src/engine/vault.ts'
import { SHARED_SCOPE } from '../../src/tenancy/scope.ts'

export const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000]
export const acme = { tenant: 'acme' }

export function seeded(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0
    let mixed = Math.imul(seed ^ (seed >>> 15), 1 | seed)
    mixed = (mixed + Math.imul(mixed ^ (mixed >>> 7), 61 | mixed)) ^ mixed
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
}

/** One store, with time that moves only when told. Each `open()` stands for a process. */
export function createWorld(seed = 1) {
  let now = Date.UTC(2027, 0, 1)
  const timers = new Set()
  const random = seeded(seed)
  const host = {
    now: () => now,
    elapsed: () => now,
    random,
    id: () => crypto.randomUUID(),
    after(delay, action, background) {
      const timer = { at: now + delay, action, background }
      timers.add(timer)
      return () => timers.delete(timer)
    },
  }
  const store = memory({ now: host.now })
  const skip = (milliseconds) => {
    now += milliseconds
  }
  return {
    host,
    store,
    timers,
    random,
    /** Moves time without firing timers. */
    skip,
    pass(milliseconds) {
      skip(milliseconds)
      for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.action()
    },
    open(options = {}) {
      const cache = createCacheOn(host, { store, authorize: () => true, ...options })
      const engine = engineOf(cache)
      const events = []
      cache.on((event) => event.type !== 'lookup' && events.push(event))
      const stored = async (tenant = 'acme', filter) => {
        const vault = await Vault.open(engine, tenant === null ? SHARED_SCOPE : engine.scopes.of(tenant))
        return vault ? readSites(vault, filter) : []
      }
      const idle = () => engine.background.idle()
      const sites = async (tenant, filter) => {
        await idle()
        await flushMeter(engine)
        return stored(tenant, filter)
      }
      return { cache, engine, idle, stored, sites, eventsOf: (type) => events.filter((event) => event.type === type) }
    },
  }
}
