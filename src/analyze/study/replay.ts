// Replays calls through an imagined cache. A call is known by its place in `rows`, which are in order of time.
import { type Calls, PASSED_THROUGH, STORABLE } from '../calls.ts'

export const NONE = -1
const LONER = -2

export interface Traffic {
  readonly calls: Calls
  readonly rows: Int32Array
  /** For each call, the last one before it with the same key. */
  readonly previous: Int32Array
  readonly distinct: number
}

export interface Workspace {
  readonly previous: Int32Array
  readonly scratch: Int32Array
}

/**
 * The result holds until the workspace is linked again. `shared`, if given, is these rows linked without tenants: a call
 * that had no match there needs no search here.
 */
export function link(
  calls: Calls,
  rows: Int32Array,
  scope: 'tenant' | 'shared',
  space: Workspace,
  shared?: Traffic,
): Traffic {
  const { keyHigh, keyLow, tenant } = calls
  const byTenant = scope === 'tenant' && !tenant.isEmpty
  const previous = space.previous.subarray(0, rows.length)
  const searches = shared ? markLoners(previous) : rows.length
  // An open-addressed table of each key's latest call.
  const latest = space.scratch.subarray(0, 3 * searches + 1).fill(NONE)
  const slots = latest.length
  // The bits that a place leaves free hold part of the hash, which spares most probes a look at the columns.
  const placeBits = 32 - Math.clz32(rows.length)
  const placeMask = 2 ** placeBits - 1
  let distinct = 0
  for (let at = 0; at < rows.length; at++) {
    if (shared && previous[at] === LONER) {
      previous[at] = NONE
      distinct++
      continue
    }
    const row = rows[at] as number
    const high = keyHigh.get(row)
    const low = keyLow.get(row)
    const owner = byTenant ? tenant.get(row) : 0
    const mark = low & ~placeMask
    let slot = Math.floor((((high ^ Math.imul(owner, 0x85ebca6b)) >>> 0) / 2 ** 32) * slots)
    let held = latest[slot] as number
    for (; held !== NONE; held = latest[slot] as number) {
      if ((held & ~placeMask) === mark) {
        const other = rows[held & placeMask] as number
        if (keyLow.get(other) === low && keyHigh.get(other) === high && (!byTenant || tenant.get(other) === owner))
          break
      }
      if (++slot === slots) slot = 0
    }
    previous[at] = held === NONE ? NONE : held & placeMask
    latest[slot] = mark | at
    if (held === NONE) distinct++
  }
  return { calls, rows, previous, distinct }
}

/** Marks the calls that have no match before or after them, and counts the others. */
function markLoners(previous: Int32Array): number {
  let others = previous.length
  for (let at = 0; at < previous.length; at++) {
    const before = previous[at] as number
    if (before === NONE) {
      previous[at] = LONER
      others--
    } else if (previous[before] === LONER) {
      previous[before] = NONE
      others++
    }
  }
  return others
}

export interface Replay {
  readonly hits: number
  /** For each call, the one that computed its answer: itself on a miss, or NONE if it missed and stored nothing. */
  readonly source: Int32Array
}

export const isHit = (source: Int32Array, at: number) => source[at] !== at && source[at] !== NONE

/** An entry lives for `lifetime` from the end of the call that computed it. The result holds until `scratch` is reused. */
export function replay({ calls, rows, previous }: Traffic, lifetime: number, scratch: Int32Array): Replay {
  const { state, time, duration } = calls
  const source = scratch.subarray(0, rows.length)
  const allStorable = state.isEmpty
  let hits = 0
  for (let at = 0; at < rows.length; at++) {
    const row = rows[at] as number
    const before = previous[at] as number
    const fate = allStorable ? STORABLE : state.get(row)
    let from = before === NONE || fate === PASSED_THROUGH ? NONE : (source[before] as number)
    if (from !== NONE && lifetime !== Number.POSITIVE_INFINITY) {
      const filler = rows[from] as number
      if (time.get(row) >= time.get(filler) + duration.get(filler) + lifetime) from = NONE
    }
    if (from !== NONE) hits++
    source[at] = from === NONE && fate === STORABLE ? at : from
  }
  return { hits, source }
}

/** What `replay` would count at each lifetime. It follows one key at a time, and so looks at each call only once. */
export function lifetimeHits(
  { calls, rows, previous }: Traffic,
  lifetimes: readonly number[],
  scratch: Int32Array,
): number[] {
  if (lifetimes.length === 0) return []
  const { state, time, duration } = calls
  const next = scratch.subarray(0, rows.length).fill(NONE)
  for (let at = 0; at < rows.length; at++) if (previous[at] !== NONE) next[previous[at] as number] = at
  const hits = new Int32Array(lifetimes.length)
  const expiries = new Float64Array(lifetimes.length)
  for (let first = 0; first < rows.length; first++) {
    if (previous[first] !== NONE || next[first] === NONE) continue
    expiries.fill(Number.NEGATIVE_INFINITY)
    for (let at = first; at !== NONE; at = next[at] as number) {
      const row = rows[at] as number
      const now = time.get(row)
      for (let cache = 0; cache < expiries.length; cache++) {
        if (now < (expiries[cache] as number)) (hits[cache] as number)++
        else if (state.get(row) === STORABLE) expiries[cache] = now + duration.get(row) + (lifetimes[cache] as number)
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
  const isLatest = new Uint8Array(previous.length)
  const sizes = Float64Array.from(capacities)
  const tails = new Int32Array(capacities.length)
  const hits = new Int32Array(capacities.length)
  let keys = 0
  for (let at = 0; at < previous.length; at++) {
    if (!isKept(at)) continue
    const earlier = previous[at] as number
    const before = earlier !== NONE && isLatest[earlier] === 1 ? earlier : NONE
    if (before === NONE) keys++
    else isLatest[before] = 0
    isLatest[at] = 1
    for (let cache = 0; cache < sizes.length; cache++) {
      let tail = tails[cache] as number
      if (before >= tail) (hits[cache] as number)++
      else if (keys > (sizes[cache] as number)) {
        while (isLatest[tail] === 0) tail++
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
