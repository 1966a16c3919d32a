import { randomUUID } from 'node:crypto'

/** Time and randomness, injected so that tests and the simulation can control them. */
export interface Host {
  /** Milliseconds since 1970. Never used for expiry, which follows the authority's time. */
  now(): number
  /** Milliseconds that only go forward, for measuring. */
  elapsed(): number
  /** Calls `action` once, and returns a function that cancels it. A background timer lets the process exit. */
  after(milliseconds: number, action: () => void, background?: boolean): () => void
  /** In [0, 1). */
  random(): number
  /** A random UUID. */
  id(): string
}

const LONGEST_TIMER = 2 ** 31 - 1

export const realHost: Host = {
  now: () => Date.now(),
  elapsed: () => performance.now(),
  after(milliseconds, action, background) {
    const timer = setTimeout(action, Math.min(milliseconds, LONGEST_TIMER))
    // Timers on Workers are plain numbers.
    if (background) timer.unref?.()
    return () => clearTimeout(timer)
  },
  random: () => Math.random(),
  id: () => randomUUID(),
}

export function sleep(host: Host, milliseconds: number): Promise<void> {
  return new Promise((resolve) => host.after(milliseconds, resolve))
}
