// Rows are moved in place, so that a long log needs no second copy and the studies read straight through.

import { Bits } from '../bits.ts'
import type { Columns } from '../calls.ts'
import type { Numbers } from '../column.ts'
import { NONE, type Traffic } from './replay.ts'

const RADIX = 1 << 16

/** To the millisecond. Ties keep the log's order, and a call without a time follows the last. */
export function putInTimeOrder(calls: Columns, ...keys: Int32Array[]): void {
  const { time } = calls
  if (!time) return
  let last = time.find((each) => each !== 0) ?? 0
  let [earliest, latest, isSorted] = [last, last, true]
  for (let row = 0; row < time.length; row++) {
    const now = (time[row] as number) || last
    time[row] = now
    isSorted &&= now >= last
    earliest = Math.min(earliest, now)
    latest = Math.max(latest, now)
    last = now
  }
  if (isSorted) return

  let rows = new Int32Array(time.length)
  if (!sortNearly(rows, time, earliest)) {
    // A radix sort, since sorting with a comparator would copy every row onto the heap.
    let sorted = new Int32Array(rows.length)
    for (let row = 0; row < rows.length; row++) rows[row] = row
    for (let unit = 1; unit <= latest - earliest; unit *= RADIX) {
      const digitOf = (at: number) => (((time[rows[at] as number] as number) - earliest) / unit) & (RADIX - 1)
      const places = startsOf(rows.length, RADIX, digitOf)
      for (let at = 0; at < rows.length; at++) sorted[(places[digitOf(at)] as number)++] = rows[at] as number
      ;[rows, sorted] = [sorted, rows]
    }
  }
  for (const column of [...keys, ...Object.values(calls)]) if (column) gather(column, rows)
}

/** A log written as calls end is nearly in order, which suits an insertion sort. Gives up if it is not. */
function sortNearly(rows: Int32Array, time: Numbers, earliest: number): boolean {
  const tickOf = (row: number) => Math.floor((time[row] as number) - earliest)
  let moves = 0
  for (let row = 1; row < rows.length; row++) {
    const tick = tickOf(row)
    let at = row
    for (; at > 0 && tickOf(rows[at - 1] as number) > tick; at--) rows[at] = rows[at - 1] as number
    rows[at] = row
    moves += row - at
    if (moves > 16 * row + 1000) return false
  }
  return true
}

/** Regroups the calls, and gives each site's part, still in order of time. */
export function bySite(traffic: Traffic, sites: number): [site: number, Traffic][] {
  const { calls, previous, scratch } = traffic
  const { site } = calls
  if (!site || hasOneSite(calls)) return [[site?.[0] ?? 0, traffic]]
  const starts = startsOf(site.length, sites, (at) => site[at] as number)
  const counts = new Int32Array(sites)
  // First each call's place within its site, for the links; then the row that belongs at each place.
  for (let at = 0; at < site.length; at++) {
    scratch[at] = (counts[site[at] as number] as number)++
    if (previous[at] !== NONE) previous[at] = scratch[previous[at] as number] as number
  }
  const places = starts.slice()
  for (let at = 0; at < site.length; at++) scratch[(places[site[at] as number] as number)++] = at
  for (const column of [previous, ...Object.values(calls)]) if (column) gather(column, scratch)

  return [...counts.keys()]
    .filter((id) => counts[id] !== 0)
    .map((id) => {
      const part = <T extends Numbers>(column: T) => column.subarray(starts[id], starts[id + 1]) as T
      const parts = Object.entries(calls).map(([name, column]) => [name, column && part(column)])
      return [id, { calls: Object.fromEntries(parts), previous: part(previous), scratch: part(scratch) }]
    })
}

export const hasOneSite = ({ site }: Columns) => !site || site.every((each) => each === site[0])

/** Where the rows of each digit begin, once sorted. */
function startsOf(count: number, digits: number, digitOf: (at: number) => number): Int32Array {
  const starts = new Int32Array(digits + 1)
  for (let at = 0; at < count; at++) (starts[digitOf(at) + 1] as number)++
  for (let digit = 1; digit <= digits; digit++) (starts[digit] as number) += starts[digit - 1] as number
  return starts
}

/** Puts the value of row `rows[at]` at `at`, by following the cycles of the permutation. */
function gather(column: Numbers, rows: Int32Array): void {
  const done = new Bits(rows.length)
  for (let first = 0; first < rows.length; first++) {
    if (done.has(first) || rows[first] === first) continue
    const held = column[first] as number
    let at = first
    for (let from = rows[at] as number; from !== first; from = rows[at] as number) {
      column[at] = column[from] as number
      done.flip(from)
      at = from
    }
    column[at] = held
  }
}
