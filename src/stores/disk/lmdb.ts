/** All that the store needs of `lmdb` beyond its documented calls. */
import { Buffer } from 'node:buffer'
import { appendFileSync, statSync } from 'node:fs'
import * as lmdb from 'lmdb'
import { OWNER_FILE } from './files.ts'

/** A tag of one letter, then whatever the rows are sorted by. */
export type Key = (string | number)[]
export type Database = lmdb.RootDatabase<Uint8Array, Key>

export const PAGE_SIZE = 4096
const MAX_READERS = 500
const LOCK_FILE_SIZE = 32_768
const OPEN_ATTEMPTS = 50
const EINVAL = 22

const SAFETY = {
  /** A commit is on the disk when it returns. */
  synced: {},
  /** A power cut may undo the last commit, which saves one flush in two. */
  ordered: { noMetaSync: true },
  /** A power cut may corrupt the file. */
  unsynced: { noSync: true },
} as const

export type Safety = keyof typeof SAFETY

interface DatabaseClass {
  new (name: null, options: object): Database
  readonly prototype: Database
}

export function openDatabase(path: string, safety: Safety): Database {
  // LMDB maps its lock file. On a full disk, touching a hole in it would kill the process.
  const missing = LOCK_FILE_SIZE - (statSync(`${path}-lock`, { throwIfNoEntry: false })?.size ?? 0)
  if (missing > 0) appendFileSync(`${path}-lock`, Buffer.alloc(missing), { mode: OWNER_FILE })

  const options = {
    ...SAFETY[safety],
    noSubdir: true,
    encoding: 'binary',
    permissionsMode: OWNER_FILE,
    maxReaders: MAX_READERS,
    pageSize: PAGE_SIZE,
    overlappingSync: false,
  } as const
  for (let attempt = 1; ; attempt++) {
    // In two steps, because `open` leaves no way to close a file whose first transaction fails.
    const Class = lmdb.openAsClass({ ...options, path }) as unknown as DatabaseClass
    try {
      return new Class(null, { ...options, isRoot: true })
    } catch (error) {
      void Class.prototype.close.call({ isRoot: true })
      // The last process to close a file destroys its mutexes, also under one that is just opening it.
      if ((error as { code?: unknown }).code !== EINVAL || attempt === OPEN_ATTEMPTS) throw error
      block(Math.random() * attempt)
    }
  }
}

function block(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds)
}

const { resetTxn } = (lmdb as unknown as { nativeAddon: { resetTxn(address: number): void } }).nativeAddon

/**
 * A place in a file's table of readers, kept until the file is closed. The first read after `release` takes a new
 * snapshot. The documented `resetReadTxn` starts a timer for each read, and those pile up in a loop that never yields.
 */
export class Reader {
  readonly transaction: lmdb.Transaction & { readonly address: number }

  constructor(db: Database) {
    this.transaction = db.useReadTransaction() as Reader['transaction']
    this.release()
  }

  release(): void {
    resetTxn(this.transaction.address)
  }
}

/** The places taken in a file's table of readers, by processes that are alive. */
export function countReaders(db: Database): number {
  db.readerCheck()
  // After a heading, a line for each that starts with its process id.
  return db.readerList().match(/^ *\d/gm)?.length ?? 0
}
