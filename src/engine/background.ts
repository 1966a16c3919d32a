import { type Deferred, deferred } from '../base/maybe.ts'

/** Work that outlives the call that began it. The host is told to wait for it, and so is `close`. */
export class Background {
  readonly #waitUntil: ((work: Promise<unknown>) => void) | undefined
  #running = 0
  /** Made on demand: on Workers, a promise may not be resolved from another request than its own. */
  #idle: Deferred<void> | undefined

  constructor(waitUntil: ((work: Promise<unknown>) => void) | undefined) {
    this.#waitUntil = waitUntil
  }

  /** The work reports its own failures. */
  add(work: Promise<unknown>): void {
    this.#running++
    const settled = work.then(this.leave, this.leave)
    this.#waitUntil?.(settled)
  }

  /** For work that its caller awaits, so that only `close` needs to know. Call `leave` when it ends. */
  enter(): void {
    this.#running++
  }

  async during<T>(work: Promise<T>): Promise<T> {
    this.enter()
    try {
      return await work
    } finally {
      this.leave()
    }
  }

  async idle(): Promise<void> {
    if (this.#running === 0) return
    this.#idle ??= deferred()
    await this.#idle.promise
  }

  readonly leave = (): void => {
    if (--this.#running > 0) return
    this.#idle?.resolve()
    this.#idle = undefined
  }
}
