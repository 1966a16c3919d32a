import type { Shelf, Shelves } from '../eviction/policy.ts'
import { contentSpace, putContent, removeContent, rowSpace } from './contents.ts'
import type { Key } from './lmdb.ts'
import type { Table } from './table.ts'

export const ENTRY = 'e'
const BY_RANK = 'q'
const BY_EXPIRY = 'x'
const SHELF = 's'
const BY_SIZE = 'z'
const TOTALS = ['t', 'totals']

/** `order` is the rank under which the entry is indexed. A use raises `rank` alone, and sorting waits for an eviction. */
const FIELDS = ['length', 'size', 'worth', 'uses', 'rank', 'order', 'expires'] as const
const TOTAL_FIELDS = ['bytes', 'count', 'age', 'budget'] as const
const SWEEP_LIMIT = 1000
/** The order of a tenant's newest entry, until the next one comes. */
const NEWEST = Number.MAX_SAFE_INTEGER

export type Indexed = Record<(typeof FIELDS)[number], number> & { readonly scope: string; readonly name: string }

export const readTotals = (table: Table) => table.numbers(TOTALS, TOTAL_FIELDS)

export const readLength = (table: Table, scope: string, name: string) =>
  table.peek([ENTRY, scope, name])?.readDoubleLE(0)

export function readEntry(table: Table, scope: string, name: string): Indexed | undefined {
  const fields = table.numbers([ENTRY, scope, name], FIELDS)
  return fields && Object.assign(fields, { scope, name })
}

/** The file space that an entry takes, with its three index rows. */
export function footprint(scope: string, name: string, length: number): number {
  return contentSpace(scope, name, length) + rowSpace(scope, name, 8 * FIELDS.length) + 2 * rowSpace(scope, name)
}

/** Every tenant's entries during one write transaction, indexed as eviction needs them. End it with `save`. */
export class DiskShelves implements Shelves<Indexed> {
  bytes: number
  count: number
  age: number
  readonly dropped: Indexed[] = []
  readonly #table: Table
  readonly #rotation: { after: string | undefined }

  constructor(table: Table, rotation: { after: string | undefined }) {
    this.#table = table
    this.#rotation = rotation
    const totals = readTotals(table)
    this.bytes = totals?.bytes ?? 0
    this.count = totals?.count ?? 0
    this.age = totals?.age ?? 0
  }

  save(budget: number): void {
    this.#table.put(TOTALS, [this.bytes, this.count, this.age, budget])
  }

  find(scope: string): Shelf<Indexed> | undefined {
    const bytes = this.#bytesOf(scope)
    return bytes > 0 ? { scope, bytes, coldest: () => this.#coldest(scope) } : undefined
  }

  largest(): Shelf<Indexed> {
    return this.find(this.#table.under([BY_SIZE], 1)[0]?.[2] as string) as Shelf<Indexed>
  }

  next(): Shelf<Indexed> {
    const following = (after?: string) => this.#table.names([SHELF], '', after, 1)[0]
    this.#rotation.after = following(this.#rotation.after) ?? following()
    return this.find(this.#rotation.after as string) as Shelf<Indexed>
  }

  evict(entry: Indexed): void {
    this.age = Math.max(this.age, entry.rank)
    this.drop(entry)
  }

  drop(entry: Indexed): void {
    this.remove(entry)
    this.dropped.push(entry)
  }

  sweep(): void {
    for (const key of this.#table.keys([BY_EXPIRY], [BY_EXPIRY, Date.now()], SWEEP_LIMIT)) {
      const entry = readEntry(this.#table, key[2] as string, key[3] as string)
      if (entry) this.drop(entry)
      this.#table.remove(key)
    }
  }

  add(entry: Omit<Indexed, 'order'>, content: Uint8Array): void {
    const { scope, name } = entry
    putContent(this.#table, scope, name, content)
    for (const key of this.#table.under([BY_RANK, scope, NEWEST])) this.#sort(this.#entryAt(key))
    this.#file({ ...entry, order: NEWEST })
    if (entry.expires < Infinity) this.#table.put([BY_EXPIRY, entry.expires, scope, name], [])
    this.#grow(scope, entry.size)
  }

  update(entry: Indexed): void {
    this.#table.put(
      [ENTRY, entry.scope, entry.name],
      FIELDS.map((field) => entry[field]),
    )
  }

  remove({ scope, name, length, size, order, expires }: Indexed): void {
    removeContent(this.#table, scope, name, length)
    this.#table.remove([ENTRY, scope, name])
    this.#table.remove([BY_RANK, scope, order, name])
    if (expires < Infinity) this.#table.remove([BY_EXPIRY, expires, scope, name])
    this.#grow(scope, -size)
  }

  #file(entry: Indexed): void {
    this.#table.put([BY_RANK, entry.scope, entry.order, entry.name], [])
    this.update(entry)
  }

  #sort(entry: Indexed): void {
    this.#table.remove([BY_RANK, entry.scope, entry.order, entry.name])
    this.#file({ ...entry, order: entry.rank })
  }

  #coldest(scope: string): Indexed {
    for (;;) {
      const entry = this.#entryAt(this.#table.under([BY_RANK, scope], 1)[0])
      if (entry.order === entry.rank || entry.order === NEWEST) return entry
      this.#sort(entry)
    }
  }

  /** The check also keeps a damaged index from sending eviction round in circles. */
  #entryAt(key: Key | undefined): Indexed {
    const entry = key && readEntry(this.#table, key[1] as string, key[3] as string)
    if (entry && entry.order === key[2]) return entry
    throw new Error('entries.mdb is damaged, and may be deleted while no process has the store open')
  }

  #bytesOf(scope: string): number {
    return this.#table.numbers([SHELF, scope], ['bytes'])?.bytes ?? 0
  }

  #grow(scope: string, growth: number): void {
    const before = this.#bytesOf(scope)
    const after = before + growth
    this.bytes += growth
    this.count += Number(after > 0) - Number(before > 0)
    this.#table.remove([BY_SIZE, -before, scope])
    if (after > 0) {
      this.#table.put([SHELF, scope], [after])
      this.#table.put([BY_SIZE, -after, scope], [])
    } else this.#table.remove([SHELF, scope])
  }
}
