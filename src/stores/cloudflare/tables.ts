import { Buffer } from 'node:buffer'
import { AFTER_NAMES, PAGE } from '../adapter.ts'
import { isExpected, isSameStamp } from '../authority-rules.ts'
import type { ClockAnswer } from '../read-batch.ts'
import { MARK_KIND, type Mark, type ScopeSecret, STORE_FORMAT, type Stamp, type StoredRecord } from '../types.ts'
import type { DurableStorage } from './bindings.ts'

/** A row holds 2 MB at most, so a record is kept in parts. */
const PART_BYTES = 2 ** 20

const SCHEMA = `
  CREATE TABLE head (epoch TEXT, revision INTEGER, entity_floor INTEGER, key_floor INTEGER, secret TEXT);
  CREATE TABLE marks (name TEXT PRIMARY KEY, revision INTEGER, at INTEGER) WITHOUT ROWID;
  CREATE TABLE records (name TEXT, part INTEGER, expires INTEGER, bytes BLOB, PRIMARY KEY (name, part));
  CREATE INDEX record_expiries ON records (expires) WHERE expires IS NOT NULL;
  CREATE TABLE scopes (scope TEXT, epoch TEXT, PRIMARY KEY (scope, epoch)) WITHOUT ROWID;`

const UNEXPIRED = '(expires IS NULL OR expires > ?)'

interface Head extends ScopeSecret {
  readonly revision: number
  readonly entity_floor: number
  readonly key_floor: number
}

export type Tables = ReturnType<typeof tables>

/** Creates the tables in a new object. Gives the format that the object holds. */
export function prepareTables({ sql }: DurableStorage): number {
  sql.exec('CREATE TABLE IF NOT EXISTS format (format INTEGER)')
  const [held] = sql.exec('SELECT format FROM format').toArray() as { format: number }[]
  if (held) return held.format
  sql.exec(`${SCHEMA} INSERT INTO format VALUES (${STORE_FORMAT})`)
  return STORE_FORMAT
}

/**
 * What one object does: it is a scope's authority, or the register of scopes. Every operation is synchronous, so none
 * interleaves with another. Names travel as one JSON array, since a statement takes 100 parameters at most.
 */
export function tables({ sql }: DurableStorage) {
  const rows = <Row>(query: string, ...values: unknown[]) => sql.exec(query, ...values).toArray() as Row[]
  const readHead = () => rows<Head>('SELECT * FROM head')[0]

  function get(name: string, now = Date.now()): Uint8Array | undefined {
    const query = `SELECT bytes FROM records WHERE name = ? AND ${UNEXPIRED} ORDER BY part`
    const parts = rows<{ bytes: ArrayBuffer }>(query, name, now)
    return parts.length > 0 ? Buffer.concat(parts.map(({ bytes }) => new Uint8Array(bytes))) : undefined
  }

  function pruneKind(kind: keyof typeof MARK_KIND, revision: number): number {
    const prunable = `marks WHERE name GLOB '${MARK_KIND[kind]}*' AND revision <= ?`
    const [found] = rows<{ count: number; top: number }>(
      `SELECT count(*) AS count, max(revision) AS top FROM ${prunable}`,
      revision,
    )
    if (!found?.count) return 0
    rows(`UPDATE head SET ${kind}_floor = max(${kind}_floor, ?)`, found.top)
    rows(`DELETE FROM ${prunable}`, revision)
    return found.count
  }

  return {
    clock(names: readonly string[], unlessAt: Stamp | undefined): ClockAnswer | undefined {
      const row = readHead()
      if (!row) return undefined
      const floors = { entity: row.entity_floor, key: row.key_floor }
      const head = { epoch: row.epoch, revision: row.revision, floors, now: Date.now(), marks: [] }
      if (names.length === 0 || isSameStamp(head, unlessAt)) return { head }
      const query = 'SELECT * FROM marks WHERE name IN (SELECT value FROM json_each(?))'
      const marks = rows<Mark & { name: string }>(query, JSON.stringify(names))
      return { head, marks: new Map(marks.map(({ name, ...mark }) => [name, mark])) }
    },
    create(epoch: string, secret: string): boolean {
      if (readHead()) return false
      rows('INSERT INTO head VALUES (?, 0, 0, 0, ?)', epoch, secret)
      return true
    },
    mark(names: readonly string[]): Stamp | undefined {
      const [stamp] = rows<Stamp>('UPDATE head SET revision = revision + 1 RETURNING epoch, revision')
      const query = 'INSERT OR REPLACE INTO marks SELECT value, ?, ? FROM json_each(?)'
      if (stamp) rows(query, stamp.revision, Date.now(), JSON.stringify(names))
      return stamp
    },
    prune: (revision: number): number => pruneKind('entity', revision) + pruneKind('key', revision),
    /** Gives the epoch that ended. */
    reset(): string | undefined {
      const epoch = readHead()?.epoch
      rows('DELETE FROM head; DELETE FROM marks; DELETE FROM records')
      return epoch
    },
    secret: (): ScopeSecret | undefined => rows<ScopeSecret>('SELECT epoch, secret FROM head')[0],
    rewrap: (expected: string, next: string): boolean =>
      rows('UPDATE head SET secret = ? WHERE secret = ? RETURNING 1', next, expected).length > 0,

    get: (name: string) => get(name),
    swap(
      name: string,
      expected: Uint8Array | undefined,
      next: Uint8Array | undefined,
      lifetime: number | undefined,
    ): boolean {
      if (!readHead() || !isExpected(get(name), expected)) return false
      rows('DELETE FROM records WHERE name = ?', name)
      if (!next) return true
      const expires = lifetime === undefined ? null : Date.now() + lifetime
      for (let part = 0; part === 0 || part * PART_BYTES < next.length; part++) {
        const bytes = new Uint8Array(next.subarray(part * PART_BYTES, (part + 1) * PART_BYTES))
        rows('INSERT INTO records VALUES (?, ?, ?, ?)', name, part, expires, bytes.buffer)
      }
      return true
    },
    list(prefix: string, after: string): StoredRecord[] {
      const now = Date.now()
      const query = `SELECT name FROM records WHERE name >= ? AND name < ? AND name <> ? AND part = 0 AND ${UNEXPIRED} ORDER BY name LIMIT ?`
      const page: StoredRecord[] = []
      let size = 0
      for (const { name } of rows<{ name: string }>(
        query,
        after || prefix,
        prefix + AFTER_NAMES,
        after,
        now,
        PAGE.items,
      )) {
        const bytes = get(name, now) as Uint8Array
        page.push({ name, bytes })
        size += bytes.length
        if (size >= PAGE.bytes) break
      }
      return page
    },
    /** Frees expired records. */
    sweep: (): void => void rows('DELETE FROM records WHERE expires <= ?', Date.now()),
    nextExpiry: (): number | undefined =>
      rows<{ expires: number }>('SELECT expires FROM records WHERE expires IS NOT NULL ORDER BY expires LIMIT 1')[0]
        ?.expires,

    register: (scope: string, epoch: string): void => void rows('INSERT INTO scopes VALUES (?, ?)', scope, epoch),
    unregister: (scope: string, epoch: string): void =>
      void rows('DELETE FROM scopes WHERE scope = ? AND epoch = ?', scope, epoch),
    scopes: (after: string): { name: string }[] =>
      rows('SELECT DISTINCT scope AS name FROM scopes WHERE scope > ? ORDER BY scope LIMIT ?', after, 4 * PAGE.items),
  }
}
