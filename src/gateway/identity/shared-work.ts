import type { Host } from '../../base/host.ts'

/** Work under way, by name. A wait for it is bounded, since on Workers it dies with the request that began it. */
export class SharedWork<T> {
  readonly #host: Host
  readonly #longestWait: number
  readonly #running = new Map<string, Promise<T>>()

  constructor(host: Host, longestWait: number) {
    this.#host = host
    this.#longestWait = longestWait
  }

  lead(name: string, work: Promise<T>): Promise<T> {
    this.#running.set(name, work)
    return work.finally(() => this.#drop(name, work))
  }

  /** Nothing, if no such work is under way. The promise gives `undefined` if the work fails or takes too long. */
  follow(name: string): Promise<T | undefined> | undefined {
    const work = this.#running.get(name)
    if (work === undefined) return undefined
    return new Promise((resolve) => {
      const cancel = this.#host.after(this.#longestWait, () => {
        this.#drop(name, work)
        resolve(undefined)
      })
      work.then(resolve, () => resolve(undefined)).finally(cancel)
    })
  }

  #drop(name: string, work: Promise<T>): void {
    if (this.#running.get(name) === work) this.#running.delete(name)
  }
}
