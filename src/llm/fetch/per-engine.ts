import type { Engine } from '../../engine/engine.ts'

/**
 * Keeps one of something for each cache, since a `cachedFetch` is often made for a single request. It is told to
 * forget a tenant who is erased.
 */
export function perEngine<T extends { forget(tenant: string): void }>(make: () => T): (engine: Engine) => T {
  const kept = new WeakMap<Engine, T>()
  return (engine) => {
    const known = kept.get(engine)
    if (known) return known
    const made = make()
    engine.events.on((event) => (event.type === 'erase' ? made.forget(event.tenant) : undefined))
    kept.set(engine, made)
    return made
  }
}
