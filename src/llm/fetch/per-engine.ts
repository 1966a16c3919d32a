import type { Engine } from '../../engine/engine.ts'

/** Keeps one of something for each cache, since a `cachedFetch` is often made for a single request. */
export function perEngine<T>(make: () => T, forget?: (kept: T, tenant: string) => void): (engine: Engine) => T {
  const kept = new WeakMap<Engine, T>()
  return (engine) => {
    const known = kept.get(engine)
    if (known) return known
    const made = make()
    if (forget) engine.events.on((event) => (event.type === 'erase' ? forget(made, event.tenant) : undefined), true)
    kept.set(engine, made)
    return made
  }
}
