import { messageOf } from '../../base/errors.ts'
import { asBuffer, boundedLifetime } from '../adapter.ts'
import { batchReads } from '../read-batch.ts'
import { type EntryStore, STORE_FORMAT } from '../types.ts'
import type { Connection } from './connection.ts'
import { scanKeys } from './scan.ts'

/** Small enough that the server fills one reply while this process works on the last. */
const ENTRIES_PER_READ = 32

export function redisEntries(connection: Connection, prefix: string, deadline: number): EntryStore {
  // No hash tag: a large tenant's entries spread over a whole Cluster.
  const keyOf = (scope: string, name: string) => `${prefix}:entry${STORE_FORMAT}:${scope}:${name}`
  const read = batchReads({
    schedule: setImmediate,
    limit: () => connection.keysPerCommand(ENTRIES_PER_READ),
    send: async (keys) =>
      (await connection.use((client) => client.mgetBuffer(keys))).map((bytes) => bytes ?? undefined),
  })

  return {
    name: 'redis',
    deadline,
    close: connection.close,
    visibility: 'immediate',
    get: (scope, name) => read(keyOf(scope, name)),
    async set(scope, name, write) {
      const bytes = asBuffer(write.bytes())
      try {
        // Every entry gets a lifetime, since the volatile-* policies evict nothing else.
        await connection.use((client) => client.set(keyOf(scope, name), bytes, 'PX', boundedLifetime(write.lifetime)))
        return true
      } catch (error) {
        if (messageOf(error).startsWith('OOM')) return false
        throw error
      }
    },
    async delete(scope, name) {
      await connection.use((client) => client.unlink(keyOf(scope, name)))
    },
    async *list(scope, start) {
      for await (const endings of scanKeys(connection, keyOf(scope, start))) {
        const sized = endings.map(async (ending) => {
          const name = start + ending
          return { name, size: Number(await connection.use((client) => client.strlen(keyOf(scope, name)))) }
        })
        yield* await Promise.all(sized)
      }
    },
  }
}
