import type { Calls } from '../calls.ts'
import type { Column } from '../column.ts'

const RADIX = 1 << 16

/** Memory that each step uses in turn, so that a long log needs it only once. */
export const scratchFor = (count: number) => new Int32Array(Math.ceil(count * 1.3) + 1)

/** The rows in order of time, to the millisecond. Ties keep the log's order, and a call without a time follows the last. */
export function inTimeOrder({ count, time }: Calls, scratch: Int32Array): Int32Array {
  const rows = new Int32Array(count)
  for (let row = 0; row < count; row++) rows[row] = row
  if (time.isEmpty) return rows

  let last = time.get(rows.find((row) => time.get(row) !== 0) ?? 0)
  let [earliest, latest, isSorted] = [last, last, true]
  for (let row = 0; row < count; row++) {
    const now = time.get(row) || last
    time.set(row, now)
    isSorted &&= now >= last
    earliest = Math.min(earliest, now)
    latest = Math.max(latest, now)
    last = now
  }
  if (isSorted || sortNearly(rows, time, earliest)) return rows
  // A radix sort, since sorting with a comparator would copy every row onto the heap.
  for (let unit = 1; unit <= latest - earliest; unit *= RADIX) {
    sortBy(rows, RADIX, (row) => ((time.get(row) - earliest) / unit) & (RADIX - 1), scratch)
  }
  return rows
}

/** A log written as calls end is nearly in order, which suits an insertion sort. Gives up if it is not. */
function sortNearly(rows: Int32Array, time: Column, earliest: number): boolean {
  const tickOf = (row: number) => Math.floor(time.get(row) - earliest)
  let moves = 0
  for (let row = 1; row < rows.length; row++) {
    const tick = tickOf(row)
    let at = row
    for (; at > 0 && tickOf(rows[at - 1] as number) > tick; at--) rows[at] = rows[at - 1] as number
    rows[at] = row
    moves += row - at
    if (moves > 4 * row + 1000) return false
  }
  return true
}

/** Regroups `rows` in place, and gives each site's part, still in order of time. */
export function bySite(calls: Calls, rows: Int32Array, scratch: Int32Array): Map<number, Int32Array> {
  const ends = sortBy(rows, calls.sites.names.length, (row) => calls.site.get(row), scratch)
  const parts = Array.from(ends, (end, site) => [site, rows.subarray(ends[site - 1] ?? 0, end)] as const)
  return new Map(parts.filter(([, part]) => part.length > 0))
}

/** A stable counting sort. Gives the place at which each digit's rows end. */
function sortBy(rows: Int32Array, digits: number, digitOf: (row: number) => number, scratch: Int32Array): Int32Array {
  const places = new Int32Array(digits + 1)
  for (let at = 0; at < rows.length; at++) (places[digitOf(rows[at] as number) + 1] as number)++
  for (let digit = 1; digit < digits; digit++) (places[digit] as number) += places[digit - 1] as number
  for (let at = 0; at < rows.length; at++)
    scratch[(places[digitOf(rows[at] as number)] as number)++] = rows[at] as number
  rows.set(scratch.subarray(0, rows.length))
  return places.subarray(0, digits)
}
