import { randomUUID } from 'node:crypto'
import { asBuffer, boundedLifetime } from '../adapter.ts'
import { isSameStamp } from '../authority-rules.ts'
import { batchClocks, type ClockAnswer, type ClockQuery, stampText } from '../read-batch.ts'
import type { Authority, Mark } from '../types.ts'
import type { Argument, Connection } from './connection.ts'
import { scanKeys } from './scan.ts'
import * as scripts from './scripts.ts'

const CLOCKS_PER_READ = 32

export function redisAuthority(connection: Connection, prefix: string, deadline: number): Authority {
  // The hash tag keeps a scope's keys in one slot of a Cluster.
  const clockStart = `${prefix}:clock:{`
  const clockKey = (scope: string) => `${clockStart}${scope}}`
  const scopeKeys = (scope: string) => [
    clockKey(scope),
    ...['records', 'record-names', 'record-expiries'].map((kind) => `${prefix}:${kind}:{${scope}}`),
  ]
  const run = <Reply>(script: scripts.Script, scope: string, ...values: Argument[]) =>
    connection.run(script, scopeKeys(scope), values) as Promise<Reply>
  const succeeds = async (script: scripts.Script, scope: string, ...values: Argument[]) =>
    Number(await run(script, scope, ...values)) === 1
  const optional = (bytes: Uint8Array | undefined) => (bytes ? [1, asBuffer(bytes)] : [0, ''])

  async function readClocks(queries: ClockQuery[]): Promise<(ClockAnswer | undefined)[]> {
    const keys = queries.map(({ scope }) => clockKey(scope))
    const values: string[] = []
    for (const { unlessAt, names } of queries) {
      values.push(stampText(unlessAt), [...names].join(' '))
    }
    const lines = String(await connection.run(scripts.READ_CLOCKS, keys, values)).split('\n')
    const now = Number(lines[0])
    return queries.map((query, index) => parseClock(lines[index + 1], now, query))
  }

  return {
    name: 'redis',
    deadline,
    close: connection.close,
    lossy: true,
    durable: true,

    clock: batchClocks({
      schedule: setImmediate,
      limit: () => connection.keysPerCommand(CLOCKS_PER_READ),
      send: readClocks,
    }),
    create: (scope, secret) => succeeds(scripts.CREATE, scope, randomUUID(), secret),
    async mark(scope, names) {
      const stamp = await run<Buffer[] | null>(scripts.MARK, scope, names.join(' '))
      return stamp ? { epoch: String(stamp[0]), revision: Number(stamp[1]) } : undefined
    },
    async prune(scope, revision) {
      let pruned = 0
      let cursor = '0'
      do {
        const [next, count] = await run<[Buffer, number]>(scripts.PRUNE, scope, cursor, revision)
        cursor = String(next)
        pruned += Number(count)
      } while (cursor !== '0')
      return pruned
    },
    async reset(scope) {
      await run(scripts.RESET, scope)
    },
    async *scopes() {
      for await (const endings of scanKeys(connection, clockStart)) {
        yield* endings.flatMap((ending) => /^([a-z0-9]+)}$/.exec(ending)?.[1] ?? [])
      }
    },

    async secret(scope) {
      const held = await run<Buffer[] | null>(scripts.READ_SECRET, scope)
      return held ? { epoch: String(held[0]), secret: String(held[1]) } : undefined
    },
    rewrap: (scope, expected, next) => succeeds(scripts.REWRAP, scope, expected, next),

    get: async (scope, name) => (await run<Buffer | null>(scripts.READ_RECORD, scope, name)) ?? undefined,
    swap(scope, name, expected, next, { lifetime } = {}) {
      const expiry = lifetime === undefined ? '' : boundedLifetime(lifetime)
      return succeeds(scripts.SWAP, scope, name, ...optional(expected), ...optional(next), expiry)
    },
    async *list(scope, start) {
      let last = ''
      do {
        const page = await run<Buffer[]>(scripts.LIST_RECORDS, scope, start, last)
        last = String(page[0])
        for (let at = 1; at < page.length; at += 2) yield { name: String(page[at]), bytes: page[at + 1] as Buffer }
      } while (last !== '')
    },
  }
}

/** A line is the epoch, the revision and the two floors, then a name, a revision and a time for each mark. */
function parseClock(line: string | undefined, now: number, { unlessAt }: ClockQuery): ClockAnswer | undefined {
  if (!line) return undefined
  const words = line.split(' ')
  const floors = { entity: Number(words[2]), key: Number(words[3]) }
  const head = { epoch: words[0] as string, revision: Number(words[1]), floors, now, marks: [] }
  if (isSameStamp(head, unlessAt)) return { head }
  const marks = new Map<string, Mark>()
  for (let at = 4; at < words.length; at += 3) {
    marks.set(words[at] as string, { revision: Number(words[at + 1]), at: Number(words[at + 2]) })
  }
  return { head, marks }
}
