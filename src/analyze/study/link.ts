// Finds for each call the last one before it with the same key. The links take the place of the keys in memory.

import { Bits } from '../bits.ts'
import { type Columns, STORABLE } from '../calls.ts'
import { NONE, type Traffic } from './replay.ts'

/** A longer log is matched in several passes, each over a share of the keys. */
const CALLS_A_PASS = 2_500_000
const MOST_SLOT_BITS = 22

export interface Linked extends Traffic {
  /** For each site, its hits if tenants shared their entries. */
  readonly sharedHits: Int32Array
}

export function link(calls: Columns, high: Int32Array, low: Int32Array, sites: number, tenants: number): Linked {
  const next = linkForward(high, low)
  const previous = high.fill(NONE)
  const { site, state, tenant } = calls
  const sharedHits = new Int32Array(sites)
  // Each tenant's latest call with the key in hand, which is known by its first call.
  const latest = new Int32Array(tenants)
  const latestKey = new Int32Array(tenants).fill(NONE)
  for (let first = 0; first < next.length; first++) {
    if (next[first] === NONE) continue
    let isStored = false
    for (let at = first; at !== NONE; ) {
      const owner = tenant?.[at] ?? 0
      if (latestKey[owner] === first) previous[at] = latest[owner] as number
      latestKey[owner] = first
      latest[owner] = at
      if (isStored) (sharedHits[site?.[first] ?? 0] as number)++
      else isStored = (state?.[at] ?? STORABLE) === STORABLE
      const following = next[at] as number
      next[at] = NONE
      at = following
    }
  }
  return { calls, previous, scratch: next, sharedHits }
}

/** Turns `low` into the place of each call's next match, whatever its tenant. Only a key's latest call needs the key. */
function linkForward(high: Int32Array, low: Int32Array): Int32Array {
  const count = high.length
  const bitsOf = (value: number) => 32 - Math.clz32(value)
  const lastPass = 2 ** bitsOf(Math.floor(count / CALLS_A_PASS)) - 1
  const slotBits = Math.min(MOST_SLOT_BITS, bitsOf(count) + 1)
  // An open-addressed table of each key's latest call.
  const latest = new Int32Array(2 ** slotBits)
  // The bits that a place leaves free hold part of the hash, which spares most probes a look at the keys.
  const placeMask = 2 ** bitsOf(count) - 1
  const hasNext = new Bits(count)
  for (let pass = 0; pass <= lastPass; pass++) {
    latest.fill(NONE)
    for (let at = 0; at < count; at++) {
      const ownHigh = high[at] as number
      if ((ownHigh & lastPass) !== pass) continue
      const ownLow = low[at] as number
      const mark = ownLow & ~placeMask
      let slot = ownHigh >>> (32 - slotBits)
      for (let held = latest[slot] as number; held !== NONE; held = latest[slot] as number) {
        const other = held & placeMask
        if ((held & ~placeMask) === mark && low[other] === ownLow && high[other] === ownHigh) {
          low[other] = at
          hasNext.flip(other)
          break
        }
        slot = (slot + 1) & (latest.length - 1)
      }
      latest[slot] = mark | at
    }
  }
  for (let at = 0; at < count; at++) if (!hasNext.has(at)) low[at] = NONE
  return low
}
