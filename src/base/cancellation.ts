const bySignal = new WeakMap<AbortSignal, Cancellation>()

/** Like an AbortController, but it makes the costly signal only when someone asks for it. */
export class Cancellation {
  cancelled = false
  reason: unknown
  #listeners: Set<(reason: unknown) => void> | undefined
  #controller: AbortController | undefined

  /** One for each signal, so that a thousand calls on one signal add one listener to it. */
  static of(signal: AbortSignal): Cancellation {
    const known = bySignal.get(signal)
    if (known) return known
    const cancellation = new Cancellation()
    if (signal.aborted) cancellation.cancel(signal.reason)
    else signal.addEventListener('abort', () => cancellation.cancel(signal.reason), { once: true })
    bySignal.set(signal, cancellation)
    return cancellation
  }

  get signal(): AbortSignal {
    if (!this.#controller) {
      this.#controller = new AbortController()
      if (this.cancelled) this.#controller.abort(this.reason)
    }
    return this.#controller.signal
  }

  cancel(reason: unknown): void {
    if (this.cancelled) return
    this.cancelled = true
    this.reason = reason
    for (const listener of this.#listeners ?? []) listener(reason)
    this.#listeners = undefined
    this.#controller?.abort(reason)
  }

  /** Calls the listener at once if already cancelled. Returns a function that removes it. */
  onCancel(listener: (reason: unknown) => void): () => void {
    if (this.cancelled) listener(this.reason)
    else {
      this.#listeners ??= new Set()
      this.#listeners.add(listener)
    }
    return () => this.#listeners?.delete(listener)
  }

  throwIfCancelled(): void {
    if (this.cancelled) throw this.reason
  }

  /** Settles as `work` does, unless cancelled first. */
  race<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const stopListening = this.onCancel(reject)
      work.then(resolve, reject).then(stopListening)
    })
  }
}
