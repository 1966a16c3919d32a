import { AFTER_NAMES, boundedLifetime, byName, PAGE } from '../adapter.ts'
import { isSameStamp } from '../authority-rules.ts'
import { batchClocks, type ClockAnswer, type ClockQuery, stampText } from '../read-batch.ts'
import type { Authority } from '../types.ts'
import { BYTES, bytesOf } from './blobs.ts'
import type { Database, Row } from './database.ts'
import { groupedMarks } from './marks.ts'
import { UNEXPIRED } from './schema.ts'

const CLOCKS_PER_READ = 128

export function postgresAuthority(database: Database): Authority {
  const { schema, deadline } = database
  // How long a write waits for a lock. Its caller has given up by then.
  const patience = Math.min(Math.ceil(2 * deadline), 2 ** 31 - 1)
  const succeeds = async (text: string, values: unknown[]) => (await database.value(text, values)) === 't'
  // As a subquery it is checked once, before any row, and so also when there are none.
  const onPrimary = `(SELECT ${schema}.require_primary())`

  async function readClocks(queries: ClockQuery[]): Promise<(ClockAnswer | undefined)[]> {
    const rows = await database.rows(`SELECT * FROM ${schema}.read_clocks($1, $2, $3)`, [
      queries.map(({ scope }) => scope),
      queries.map(({ unlessAt }) => stampText(unlessAt)),
      queries.map(({ names }) => [...names].join(' ')),
    ])
    const byPlace = new Map(rows.map((row) => [Number(row[0]), row]))
    return queries.map((query, index) => parseClock(byPlace.get(index + 1), query))
  }

  return {
    name: 'postgres',
    deadline,
    close: database.close,
    lossy: false,
    durable: true,

    clock: batchClocks({ schedule: setImmediate, limit: () => CLOCKS_PER_READ, send: readClocks }),
    create: (scope, secret) => succeeds(`SELECT ${schema}.create_clock($1, $2, $3)`, [scope, secret, patience]),
    mark: groupedMarks(database, patience),
    prune: async (scope, revision) =>
      Number(await database.value(`SELECT ${schema}.prune($1, $2, $3)`, [scope, revision, patience], 'upkeep')),
    async reset(scope) {
      await database.rows(`SELECT ${schema}.reset($1, $2)`, [scope, patience], 'upkeep')
    },
    async *scopes() {
      const text = `SELECT scope FROM ${schema}.clocks WHERE ${onPrimary} AND scope > $1 ORDER BY scope LIMIT ${PAGE.items}`
      const pageAfter = async (last: string) =>
        (await database.rows(text, [last])).map(([scope]) => ({ name: String(scope) }))
      for await (const { name } of byName(pageAfter)) yield name
    },

    async secret(scope) {
      const text = `SELECT epoch, secret FROM ${schema}.clocks WHERE ${onPrimary} AND scope = $1`
      const [[epoch, secret] = []] = await database.rows(text, [scope])
      return epoch ? { epoch, secret: String(secret) } : undefined
    },
    rewrap: (scope, expected, next) =>
      succeeds(`SELECT ${schema}.rewrap($1, $2, $3, $4)`, [scope, expected, next, patience]),

    async get(scope, name) {
      const text = `SELECT ${BYTES} FROM ${schema}.records WHERE ${onPrimary} AND scope = $1 AND name = $2 AND ${UNEXPIRED}`
      return bytesOf(await database.value(text, [scope, name]))
    },
    swap(scope, name, expected, next, { lifetime, durable = false } = {}) {
      const expiry = lifetime === undefined ? null : boundedLifetime(lifetime)
      return succeeds(`SELECT ${schema}.swap($1, $2, $3, $4, $5, $6)`, [scope, name, expected, next, expiry, durable])
    },
    list(scope, prefix) {
      const text = `
        SELECT name, ${BYTES} FROM (
          SELECT name, bytes, sum(length(bytes)) OVER (ORDER BY name) - length(bytes) AS before
          FROM ${schema}.records WHERE scope = $1 AND name >= $2 AND name < $3 AND name > $4 AND ${UNEXPIRED}
          ORDER BY name LIMIT ${PAGE.items}
        ) AS page WHERE ${onPrimary} AND before < ${PAGE.bytes} ORDER BY name`
      return byName(async (last) => {
        const rows = await database.rows(text, [scope, prefix, prefix + AFTER_NAMES, last])
        return rows.map(([name, bytes]) => ({ name: String(name), bytes: bytesOf(bytes) as Uint8Array }))
      })
    },
  }
}

function parseClock(row: Row | undefined, { unlessAt }: ClockQuery): ClockAnswer | undefined {
  if (!row) return undefined
  const [, epoch, revision, entityFloor, keyFloor, now, marks] = row
  const floors = { entity: Number(entityFloor), key: Number(keyFloor) }
  const head = { epoch: String(epoch), revision: Number(revision), floors, now: Number(now), marks: [] }
  if (isSameStamp(head, unlessAt)) return { head }
  const found: [string, number, number][] = JSON.parse(marks ?? '[]')
  return { head, marks: new Map(found.map(([name, revision, at]) => [name, { revision, at }])) }
}
