import { Buffer } from 'node:buffer'
import { appendFileSync, statSync } from 'node:fs'
import * as lmdb from 'lmdb'
import { OWNER_FILE } from './files.ts'

/** A tag of one letter, then whatever the rows are sorted by. */
export type Key = (string | number)[]

export const PAGE_SIZE = 4096
/** Sorts after every number and every valid name. */
const LAST = '~'
const LIST_PAGE = 256
const MAX_READERS = 500
const LOCK_FILE_SIZE = 32_768
const READER_CHECK_EVERY = 64

// The documented `resetReadTxn` starts a timer for each read, and those pile up in a loop that never yields.
const { resetTxn } = (lmdb as unknown as { nativeAddon: { resetTxn(address: number): void } }).nativeAddon

type Reader = lmdb.Transaction & { readonly address: number }

/**
 * - `synced`: a commit is on the disk when it returns.
 * - `trailing`: a commit is flushed in the background, and a power cut goes back to the last one flushed.
 * - `unsynced`: a power cut may corrupt the file.
 */
const SAFETY = {
  synced: { overlappingSync: false },
  trailing: {},
  unsynced: { noSync: true },
} as const

/** One LMDB file. Rows are read inside `read`, `write` or `writeLater`, each of which sees every earlier commit. */
export class Table {
  readonly #db: lmdb.RootDatabase<Uint8Array, Key>
  #reader: { transaction: Reader } | undefined
  #writing = false
  #commits = 0

  constructor(path: string, safety: keyof typeof SAFETY) {
    // LMDB maps its lock file. On a full disk, touching a hole in it would kill the process.
    const lockSize = statSync(`${path}-lock`, { throwIfNoEntry: false })?.size ?? 0
    if (lockSize < LOCK_FILE_SIZE) {
      appendFileSync(`${path}-lock`, Buffer.alloc(LOCK_FILE_SIZE - lockSize), { mode: OWNER_FILE })
    }
    const options = { permissionsMode: OWNER_FILE, maxReaders: MAX_READERS, pageSize: PAGE_SIZE, ...SAFETY[safety] }
    // With event-turn batching, a failed commit rejects a promise that nobody can catch.
    this.#db = lmdb.open({ ...options, path, noSubdir: true, encoding: 'binary', eventTurnBatching: false })
  }

  /** The snapshot ends with the call, so a process that blocks never keeps the others from reusing pages. */
  read<T>(look: () => T): T {
    if (this.#writing) return look()
    const { address } = this.#ownReader().transaction
    try {
      return look()
    } finally {
      resetTxn(address)
    }
  }

  /** Commits before it returns. A throw undoes `change`, and `change` alone when it is nested in another. */
  write<T>(change: () => T): T {
    if (this.#writing) return this.#db.transactionSync(change)
    // A reader that was killed keeps its snapshot until someone notices.
    if (++this.#commits % READER_CHECK_EVERY === 0) this.#db.readerCheck()
    return this.#db.transactionSync(() => this.#asWriter(change))
  }

  /** Waits for the lock and commits on another thread. */
  async writeLater(change: () => void): Promise<void> {
    if (++this.#commits % READER_CHECK_EVERY === 0) this.#db.readerCheck()
    try {
      await this.#db.childTransaction(() => this.#asWriter(change))
    } catch (error) {
      // It rejects with the real cause.
      await (error as { commitError?: Promise<never> }).commitError
      throw error
    }
  }

  /** Registers this process as a user of the file, and tells whether it is the only one. Call it inside `write`. */
  join(): boolean {
    this.#db.readerCheck()
    const others = /^\s*\d/m.test(this.#db.readerList())
    this.#ownReader()
    return !others
  }

  /** Valid only until the next read. */
  peek(key: Key): Buffer | undefined {
    return (this.#db.getBinaryFast as (key: Key, options: unknown) => Buffer | undefined)(key, this.#reader)
  }

  /** A copy of the row, from `offset` on. */
  copy(key: Key, offset = 0): Uint8Array | undefined {
    const row = this.peek(key)
    return row && new Uint8Array(row.subarray(offset, row.length))
  }

  /** The numbers that a row starts with. */
  numbers<const Field extends string>(key: Key, fields: readonly Field[]): Record<Field, number> | undefined {
    const row = this.peek(key)
    if (!row) return undefined
    const values = {} as Record<Field, number>
    for (const [index, field] of fields.entries()) values[field] = row.readDoubleLE(8 * index)
    return values
  }

  put(key: Key, numbers: readonly number[], bytes?: Uint8Array): void {
    const row = Buffer.allocUnsafe(8 * numbers.length + (bytes?.length ?? 0))
    for (const [index, value] of numbers.entries()) row.writeDoubleLE(value, 8 * index)
    if (bytes) row.set(bytes, 8 * numbers.length)
    this.#db.putSync(key, row)
  }

  remove(key: Key): void {
    this.#db.removeSync(key)
  }

  keys(start: Key, end: Key, limit?: number): Key[] {
    return [...this.#db.getKeys({ start, end, limit, ...(!this.#writing && this.#reader) })]
  }

  /** The keys that extend `parent`, in order. */
  under(parent: Key, limit?: number): Key[] {
    return this.keys(parent, [...parent, LAST], limit)
  }

  /** The first names under `parent` that start with `prefix` and sort after `after`. */
  names(parent: Key, prefix: string, after?: string, limit = LIST_PAGE): string[] {
    // '!' sorts before every character of a name.
    const start = [...parent, after === undefined ? prefix : `${after}!`]
    return this.keys(start, [...parent, prefix + LAST], limit).map((key) => key[parent.length] as string)
  }

  close(): Promise<void> {
    return this.#db.close()
  }

  #ownReader(): { transaction: Reader } {
    if (!this.#reader) {
      this.#reader = { transaction: this.#db.useReadTransaction() as Reader }
      resetTxn(this.#reader.transaction.address)
    }
    return this.#reader
  }

  #asWriter<T>(change: () => T): T {
    this.#writing = true
    try {
      return change()
    } finally {
      this.#writing = false
    }
  }
}

/** Lists names a page at a time. No snapshot is held while the consumer waits. */
export async function* paged(page: (after: string | undefined) => string[]): AsyncIterable<string> {
  for (let names = page(undefined); names.length > 0; names = page(names.at(-1))) yield* names
}
