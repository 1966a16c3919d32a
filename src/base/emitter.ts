import type { CacheEvent, Listener } from './events.ts'

interface Subscription {
  readonly listener: Listener
  readonly isOwn: boolean
}

export class Emitter {
  /** Replaced, never edited, so that a listener may unsubscribe during an event. */
  #listeners: readonly Subscription[] = []
  /** Whether anything listens that is not part of the cache. */
  isHeard = false
  readonly #warned = new Set<string>()

  get active(): boolean {
    return this.#listeners.length > 0
  }

  on(listener: Listener, isOwn = false): () => void {
    const subscription = { listener, isOwn }
    this.#replace([...this.#listeners, subscription])
    return () => this.#replace(this.#listeners.filter((other) => other !== subscription))
  }

  emit(event: CacheEvent): void {
    for (const { listener } of this.#listeners) {
      try {
        const returned: unknown = listener(event)
        if (returned instanceof Promise) returned.catch(this.#listenerFailed)
      } catch (error) {
        this.#listenerFailed(error)
      }
    }
  }

  /** Once for each task and code. */
  warn(tenant: string | undefined, task: string, code: string, message: string): void {
    if (!this.#isFirst(`${code} ${task}`)) return
    console.warn(`sameworld: ${message}`)
    this.emit({ type: 'warning', tenant, task, code, message })
  }

  #replace(listeners: readonly Subscription[]): void {
    this.#listeners = listeners
    this.isHeard = listeners.some(({ isOwn }) => !isOwn)
  }

  /** A broken listener must not break the call that it watches. */
  readonly #listenerFailed = (error: unknown): void => {
    if (this.#isFirst('listener'))
      console.warn('sameworld: an event listener threw. Later errors are not shown.', error)
  }

  #isFirst(warning: string): boolean {
    // Task names can come from request headers, so their number has no bound of its own.
    if (this.#warned.has(warning) || this.#warned.size >= 1000) return false
    this.#warned.add(warning)
    return true
  }
}
