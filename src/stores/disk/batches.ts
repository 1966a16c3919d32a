import { setImmediate as nextTurn } from 'node:timers/promises'
import { type Deferred, deferred } from '../../base/maybe.ts'

interface Job {
  readonly change: () => unknown
  readonly bytes: number
  readonly done: Deferred<unknown>
}

/** Runs `changes` in one transaction. */
type Commit = (changes: () => void) => unknown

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
    await nextTurn()
    while (this.#waiting.length > 0) {
      for (const batch of this.#split(this.#waiting.splice(0))) await this.#settle(batch)
    }
    this.#running = undefined
  }

  *#split(jobs: Job[]): Iterable<Job[]> {
    let start = 0
    let bytes = 0
    for (const [index, job] of jobs.entries()) {
      bytes += job.bytes
      if (bytes < this.#maxBytes && index < jobs.length - 1) continue
      yield jobs.slice(start, index + 1)
      start = index + 1
      bytes = 0
    }
  }

  async #settle(batch: Job[]): Promise<void> {
    try {
      const results: unknown[] = []
      await this.#commit(() => {
        for (const job of batch) results.push(job.change())
      })
      for (const [index, job] of batch.entries()) job.done.resolve(results[index])
    } catch (error) {
      if (batch.length === 1) return batch[0]?.done.reject(error)
      // One refused write, or one too large for the space left, must not fail the invalidation beside it.
      const half = batch.length >> 1
      await this.#settle(batch.slice(0, half))
      await this.#settle(batch.slice(half))
    }
  }
}
