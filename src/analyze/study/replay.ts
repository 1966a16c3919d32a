// Replays calls through an imagined cache. A call is known by its place in order of time.

import { Bits } from '../bits.ts'
import { type Columns, PASSED_THROUGH, STORABLE } from '../calls.ts'

export const NONE = -1

export interface Traffic {
  readonly calls: Columns
  /** For each call, the last one before it with the same key and tenant. */
  readonly previous: Int32Array
  /** A number for each call, which the steps of a study use in turn. */
  readonly scratch: Int32Array
}

export function countDistinct({ previous }: Traffic): number {
  let distinct = 0
  for (let at = 0; at < previous.length; at++) if (previous[at] === NONE) distinct++
  return distinct
}

/** When a call ended. */
export const endOf = ({ time, duration }: Columns, at: number) => (time?.[at] ?? 0) + (duration?.[at] ?? 0)

export interface Replay {
  readonly hits: number
  /** For each call, the one that computed its answer: itself on a miss, or NONE if it missed and stored nothing. */
  readonly source: Int32Array
}

export const isHit = (source: Int32Array, at: number) => source[at] !== at && source[at] !== NONE

/** An entry lives for `lifetime` from the end of the call that computed it. The result holds until `scratch` is reused. */
export function replay({ calls, previous, scratch: source }: Traffic, lifetime = Number.POSITIVE_INFINITY): Replay {
  const { state, time } = calls
  const expires = time !== undefined && lifetime !== Number.POSITIVE_INFINITY
  let hits = 0
  for (let at = 0; at < previous.length; at++) {
    const before = previous[at] as number
    const fate = state?.[at] ?? STORABLE
    let from = before === NONE || fate === PASSED_THROUGH ? NONE : (source[before] as number)
    if (from !== NONE && expires && (time[at] as number) >= endOf(calls, from) + lifetime) from = NONE
    if (from !== NONE) hits++
    source[at] = from === NONE && fate === STORABLE ? at : from
  }
  return { hits, source }
}

/** What `replay` would count at each lifetime. It follows one key at a time, and so looks at each call only once. */
export function lifetimeHits({ calls, previous, scratch }: Traffic, lifetimes: readonly number[]): number[] {
  const { state, time } = calls
  if (lifetimes.length === 0 || !time) return []
  const next = scratch.fill(NONE)
  for (let at = 0; at < previous.length; at++) if (previous[at] !== NONE) next[previous[at] as number] = at
  const hits = new Int32Array(lifetimes.length)
  const expiries = new Float64Array(lifetimes.length)
  for (let first = 0; first < previous.length; first++) {
    if (previous[first] !== NONE || next[first] === NONE) continue
    expiries.fill(Number.NEGATIVE_INFINITY)
    for (let at = first; at !== NONE; at = next[at] as number) {
      const now = time[at] as number
      const stores = (state?.[at] ?? STORABLE) === STORABLE
      const end = endOf(calls, at)
      for (let cache = 0; cache < expiries.length; cache++) {
        if (now < (expiries[cache] as number)) (hits[cache] as number)++
        else if (stores) expiries[cache] = end + (lifetimes[cache] as number)
      }
    }
  }
  return [...hits]
}

/**
 * The hits of an LRU cache of each capacity. Such a cache holds exactly the keys whose latest call lies at or after some
 * place, its tail, so one mark for each call and one tail for each capacity stand for all the caches.
 */
export function lruHits(
  previous: Int32Array,
  isKept: (at: number) => boolean,
  capacities: readonly number[],
): number[] {
  const isLatest = new Bits(previous.length)
  const sizes = Float64Array.from(capacities)
  const tails = new Int32Array(capacities.length)
  const hits = new Int32Array(capacities.length)
  let keys = 0
  for (let at = 0; at < previous.length; at++) {
    if (!isKept(at)) continue
    const earlier = previous[at] as number
    const before = earlier !== NONE && isLatest.has(earlier) ? earlier : NONE
    if (before === NONE) keys++
    else isLatest.flip(before)
    isLatest.flip(at)
    for (let cache = 0; cache < sizes.length; cache++) {
      let tail = tails[cache] as number
      if (before >= tail) (hits[cache] as number)++
      else if (keys > (sizes[cache] as number)) {
        while (!isLatest.has(tail)) tail++
        tails[cache] = tail + 1
      }
    }
  }
  return [...hits]
}

/** Powers of ten, and more steps between where they are few, up to the size that holds every key. */
export function usualCapacities(distinct: number): number[] {
  const steps = distinct > 100_000 ? [1] : [1, 3]
  const all = Array.from({ length: 9 }, (_, power) => steps.map((step) => step * 10 ** (power + 1))).flat()
  return all.slice(0, all.findIndex((capacity) => capacity >= distinct) + 1)
}
