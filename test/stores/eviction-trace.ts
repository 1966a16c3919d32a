// Replays a public trace through a store. The eviction test and benchmark both use it.
import { createHash } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { LRUCache } from 'lru-cache'
import type { Store } from 'sameworld'
import { dataPath } from '../support/needs.ts'

export const TRACE = 'traces/cache2k-web07.txt'

/** Hit rates from cache2k's benchmark results, and the least money to save as a multiple of LRU's. */
export const PUBLISHED = [
  { entries: 75, lru: 0.3114, arc: 0.344, moneyTarget: 1.3 },
  { entries: 300, lru: 0.419, arc: 0.4461, moneyTarget: 1.1 },
  { entries: 1200, lru: 0.5165, arc: 0.5431, moneyTarget: 1.1 },
  { entries: 3000, lru: 0.5854, arc: 0.6046, moneyTarget: 1.1 },
]

type Cost = (key: string) => number
type Open = (maxBytes: number) => Store

const CONTENT = new Uint8Array(3000)
const writeOf = (cost: number) => ({ bytes: () => CONTENT, size: CONTENT.length, cost })
const nameOf = (key: string | number) => `e${String(key).padStart(6, '0')}`

export const readTrace = () => readFileSync(dataPath(TRACE), 'utf8').trim().split('\n')

/** Log-uniform from $0.001 to $1, and unrelated to how often the key is asked for. */
export const spreadCost: Cost = (key) =>
  10 ** ((-3 * createHash('sha256').update(key).digest().readUInt32LE()) / 2 ** 32)

async function heldUnder(open: Open, maxBytes: number, offered: number): Promise<number> {
  const { entries } = open(maxBytes)
  await Promise.all(Array.from({ length: offered }, (_, index) => entries.set('t', nameOf(index), writeOf(1))))
  let held = 0
  for await (const _ of entries.list?.('t', '') ?? []) held++
  await entries.close?.()
  return held
}

/** The budget under which the store holds exactly `capacity` entries, its own overhead included. */
async function budgetFor(open: Open, capacity: number): Promise<number> {
  for (let low = capacity * CONTENT.length, high = 2 * low; high - low > 1; ) {
    const middle = Math.floor((low + high) / 2)
    const held = await heldUnder(open, middle, capacity + 1)
    if (held === capacity) return middle
    if (held < capacity) low = middle
    else high = middle
  }
  throw new Error(`No budget holds exactly ${capacity} entries`)
}

export async function replay(open: Open, trace: string[], capacity: number, costOf: Cost) {
  const { entries } = open(await budgetFor(open, capacity))
  let hits = 0
  let saved = 0
  for (const key of trace) {
    if (await entries.get('t', nameOf(key))) {
      hits++
      saved += costOf(key)
    } else await entries.set('t', nameOf(key), writeOf(costOf(key)))
  }
  await entries.close?.()
  return { hitRate: hits / trace.length, saved }
}

export function replayLru(trace: string[], capacity: number, costOf: Cost) {
  const held = new LRUCache<string, true>({ max: capacity })
  const hits = trace.filter((key) => held.get(key) ?? !held.set(key, true))
  return { hitRate: hits.length / trace.length, saved: hits.reduce((sum, key) => sum + costOf(key), 0) }
}
