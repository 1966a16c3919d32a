import { block, countReaders, type Database, openDatabase, Reader } from './lmdb.ts'

const PATIENCE = 10_000

/**
 * Keeps the opening of an LMDB file apart from commits to it, across processes. To open one, lmdb 3.5 reads the last
 * transaction's number and then, under no lock, publishes it to all processes. A commit in between is undone: readers
 * go stale and the next writer overwrites it. The gate is an LMDB file too, for locks that end with their process, but
 * one that is never written, so that the same race cannot harm it.
 */
export class Gate {
  readonly #db: Database
  readonly #pass: Reader
  #committing = 0

  constructor(path: string) {
    this.#db = openDatabase(path, 'synced')
    this.#pass = new Reader(this.#db)
  }

  whileCommitting<T>(commit: () => T): T {
    return this.#db.transactionSync(commit)
  }

  /** Holds a reader's place instead of the lock, so that other processes never block on this one's event loop. */
  async whileCommittingLater(commit: () => Promise<unknown>): Promise<void> {
    if (this.#committing === 0) this.#db.transactionSync(() => this.#pass.hold())
    this.#committing++
    try {
      await commit()
    } finally {
      if (--this.#committing === 0) this.#pass.release()
    }
  }

  whileOpening<T>(open: () => T): T {
    return this.#db.transactionSync(() => {
      for (let waited = 0; countReaders(this.#db).holding > 0; waited++) {
        if (waited === PATIENCE) throw new Error('another process has stalled in the middle of a write')
        block(1)
      }
      return open()
    })
  }

  close(): Promise<void> {
    return this.#db.close()
  }
}
