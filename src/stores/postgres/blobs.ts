/** The two roles that hold plain bytes by name: entries and artifacts. */
import { AFTER_NAMES, boundedLifetime, byName, PAGE } from '../adapter.ts'
import { batchReads } from '../read-batch.ts'
import type { ArtifactStore, EntryStore, Listed } from '../types.ts'
import type { Database } from './database.ts'
import { UNEXPIRED } from './schema.ts'

/** Small enough that the server fills one reply while this process works on the last. */
const ENTRIES_PER_READ = 32

/** Selects the `bytes` column in the form that `bytesOf` reads, whatever `bytea_output` is. */
export const BYTES = "encode(bytes, 'hex')"
export const bytesOf = (text: string | null | undefined) =>
  typeof text === 'string' ? Buffer.from(text, 'hex') : undefined

export function postgresEntries(database: Database): EntryStore {
  const { schema } = database
  const read = batchReads({
    schedule: setImmediate,
    limit: () => ENTRIES_PER_READ,
    async send(keys) {
      const text = `
        SELECT (
          SELECT ${BYTES} FROM ${schema}.entries
          WHERE scope = split_part(key, ':', 1) AND name = split_part(key, ':', 2) AND ${UNEXPIRED}
        ) FROM unnest($1::text[]) WITH ORDINALITY AS asked (key, place) ORDER BY place`
      return (await database.rows(text, [keys])).map(([bytes]) => bytesOf(bytes))
    },
  })
  return {
    ...table(database, 'entries'),
    visibility: 'immediate',
    get: (scope, name) => read(`${scope}:${name}`),
    async set(scope, name, write) {
      const lifetime = write.lifetime === undefined ? null : boundedLifetime(write.lifetime)
      await database.rows(`SELECT ${schema}.set_entry($1, $2, $3, $4)`, [scope, name, write.bytes(), lifetime])
      return true
    },
  }
}

export function postgresArtifacts(database: Database): ArtifactStore {
  const { schema } = database
  return {
    ...table(database, 'artifacts'),
    durable: true,
    async get(scope, name) {
      const text = `SELECT ${BYTES} FROM ${schema}.artifacts WHERE scope = $1 AND name = $2`
      return bytesOf(await database.value(text, [scope, name]))
    },
    put: async (scope, name, bytes) =>
      (await database.value(`SELECT ${schema}.put_artifact($1, $2, $3)`, [scope, name, bytes])) === 't',
  }
}

function table(database: Database, name: 'entries' | 'artifacts') {
  const rows = `${database.schema}.${name} WHERE scope = $1`
  return {
    name: 'postgres',
    deadline: database.deadline,
    close: database.close,
    async delete(scope: string, name: string): Promise<void> {
      await database.rows(`DELETE FROM ${rows} AND name = $2`, [scope, name])
    },
    list(scope: string, prefix: string): AsyncIterable<Listed> {
      const text = `SELECT name, length(bytes) FROM ${rows} AND name >= $2 AND name < $3 AND name > $4 ORDER BY name LIMIT ${PAGE.items}`
      return byName(async (last) => {
        const page = await database.rows(text, [scope, prefix, prefix + AFTER_NAMES, last])
        return page.map(([name, size]) => ({ name: String(name), size: Number(size) }))
      })
    },
  }
}
