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
  synced: { overlappingSync: false },
  /** A commit is flushed in the background, and a power cut goes back to the last one flushed. */
  trailing: {},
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
    // With it, a failed commit rejects a promise that nobody can catch.
    eventTurnBatching: false,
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

export function block(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds)
}

const { resetTxn } = (lmdb as unknown as { nativeAddon: { resetTxn(address: number): void } }).nativeAddon

/**
 * A place in a file's table of readers, kept until the file is closed. The first read after `release` takes a new
 * snapshot. The documented `resetReadTxn` starts a timer for each read, and those pile up in a loop that never yields.
 */
export class Reader {
  readonly transaction: lmdb.Transaction & { readonly address: number; renew(): void }

  constructor(db: Database) {
    this.transaction = db.useReadTransaction() as Reader['transaction']
    this.release()
  }

  hold(): void {
    this.transaction.renew()
  }

  release(): void {
    resetTxn(this.transaction.address)
  }
}

/** The readers of a file in every living process, and how many of them hold a snapshot. */
export function countReaders(db: Database): { all: number; holding: number } {
  db.readerCheck()
  // After a heading, a line for each: process, thread, and the snapshot's number or a dash.
  const lines = db.readerList().match(/^ *\d+ .*$/gm) ?? []
  return { all: lines.length, holding: lines.filter((line) => !line.endsWith('-')).length }
}
