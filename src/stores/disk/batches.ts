import { setImmediate as nextTurn } from 'node:timers/promises'
import { type Deferred, deferred } from '../../base/maybe.ts'

interface Job {
  readonly change: () => unknown
  readonly bytes: number
  readonly done: Deferred<unknown>
}

/** Runs `changes` in one transaction. */
type Commit = (changes: () => void) => void

/** Puts the changes that arrive together into one transaction, since most of a write's cost is its commit. */
export class Batches {
  readonly #commit: Commit
  readonly #maxBytes: number
  readonly #waiting: Job[] = []
  #running: Promise<void> | undefined

  constructor(commit: Commit, maxBytes: number) {
    this.#commit = commit
    this.#maxBytes = maxBytes
  }

  /** Settles after the commit. `change` runs again if its batch is undone because of another. */
  add<T>(change: () => T, bytes = 0): Promise<T> {
    const done = deferred<unknown>()
    this.#waiting.push({ change, bytes, done })
    this.#running ??= this.#run()
    return done.promise as Promise<T>
  }

  async idle(): Promise<void> {
    await this.#running
  }

  async #run(): Promise<void> {
    do {
      // Gathers what else arrives in this turn, and lets hits through between the commits of a backlog.
      await nextTurn()
      this.#settle(this.#takeBatch())
    } while (this.#waiting.length > 0)
    this.#running = undefined
  }

  #takeBatch(): Job[] {
    let count = 0
    for (let bytes = 0; bytes < this.#maxBytes && count < this.#waiting.length; count++) {
      bytes += (this.#waiting[count] as Job).bytes
    }
    return this.#waiting.splice(0, count)
  }

  #settle(batch: Job[]): void {
    try {
      const results: unknown[] = []
      this.#commit(() => {
        for (const job of batch) results.push(job.change())
      })
      for (const [index, job] of batch.entries()) job.done.resolve(results[index])
    } catch (error) {
      if (batch.length === 1) {
        batch[0]?.done.reject(error)
        return
      }
      // One refused write, or one too large for the space left, must not fail the invalidation beside it.
      const half = batch.length >> 1
      this.#settle(batch.slice(0, half))
      this.#settle(batch.slice(half))
    }
  }
}
