import { Buffer } from 'node:buffer'
import { rmSync } from 'node:fs'
import { isCutShort, noteLength } from './length.ts'
import { countReaders, type Database, type Key, openDatabase, Reader, type Safety } from './lmdb.ts'

/** Sorts after every number and every valid name. */
const LAST = '~'
const LIST_PAGE = 256
const READER_CHECK_EVERY = 64

/**
 * One LMDB file. Rows are read inside `read` or `write`, each of which sees every earlier commit. Commits run on this
 * thread: lmdb's own write thread keeps the lock while it waits for the event loop, and hangs `process.exit`.
 */
export class Table {
  /**
   * Its lock keeps opening apart from commits, across processes. To open a file, lmdb 3.5 reads the number of the last
   * transaction and publishes it to all processes under no lock, which undoes a commit made in between. The gate is an
   * LMDB file too, for a lock that ends with its process, but it is never written, so that race cannot harm it.
   */
  readonly #gate: Database
  readonly #db: Database
  readonly #path: string
  #reader: Reader | undefined
  #writing = false
  #commits = 0

  constructor(path: string, safety: Safety) {
    this.#path = path
    this.#gate = openDatabase(`${path}-gate`, 'synced')
    try {
      this.#db = this.#gate.transactionSync(() => openWhole(path, safety))
    } catch (error) {
      void this.#gate.close()
      throw error
    }
  }

  /** The snapshot ends with the call, so a process that blocks never keeps the others from reusing pages. */
  read<T>(look: () => T): T {
    if (this.#writing) return look()
    this.#reader ??= new Reader(this.#db)
    try {
      return look()
    } finally {
      this.#reader.release()
    }
  }

  /** Commits before it returns. A throw undoes `change`. */
  write<T>(change: () => T): T {
    // A reader that was killed keeps its snapshot until someone notices.
    if (++this.#commits % READER_CHECK_EVERY === 0) this.#db.readerCheck()
    this.#writing = true
    try {
      return this.#gate.transactionSync(() => this.#db.transactionSync(change))
    } finally {
      this.#writing = false
    }
  }

  /** Registers this process as a user of the file, and tells whether it is the only one. Call it inside `write`. */
  join(): boolean {
    this.#reader ??= new Reader(this.#db)
    return countReaders(this.#db) === 1
  }

  /** Valid only until the next read. It is a longer buffer with `length` overridden, so copy it through `subarray`. */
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
    return [
      ...this.#db.getKeys({ start, end, limit, transaction: this.#writing ? undefined : this.#reader?.transaction }),
    ]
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

  async close(): Promise<void> {
    noteLength(this.#path)
    await this.#db.close()
    await this.#gate.close()
  }
}

/** Only a synced file holds anything that cannot be made again. */
function openWhole(path: string, safety: Safety): Database {
  if (isCutShort(path)) {
    if (safety === 'synced') throw new Error(`MDB_CORRUPTED: ${path} was cut short`)
    rmSync(path)
  }
  const db = openDatabase(path, safety)
  noteLength(path)
  return db
}

/** Lists names a page at a time. No snapshot is held while the consumer waits. */
export async function* paged(page: (after: string | undefined) => string[]): AsyncIterable<string> {
  for (let names = page(undefined); names.length > 0; names = page(names.at(-1))) yield* names
}
