import { type Comparisons, estimateStaleRate, type Interval } from '../../economics/index.ts'
import { isHit, NONE, type Traffic } from './replay.ts'

/** Two answers this close in time are taken to differ only by chance. */
const FRESH_WITHIN = 60_000

export interface Pairs {
  count: number
  differed: number
}

/** Each repeat's logged answer, set against the one just before it. */
export interface Neighbours {
  readonly sameUser: Pairs
  readonly otherUser: Pairs
  readonly fresh: Pairs
}

export function compareNeighbours({ calls, rows, previous }: Traffic, timed: boolean): Neighbours {
  const { answer, user, time } = calls
  const [sameUser, otherUser, fresh] = [0, 0, 0].map(() => ({ count: 0, differed: 0 })) as [Pairs, Pairs, Pairs]
  // Times that give only the day or the hour do not show which calls were close.
  const isPrecise = timed && rows.some((row) => time.get(row) % 3_600_000 >= 1 && time.get(row) % 1_800_000 >= 1)
  for (let at = 0; at < rows.length && !answer.isEmpty; at++) {
    if (previous[at] === NONE) continue
    const [row, before] = [rows[at] as number, rows[previous[at] as number] as number]
    if (answer.get(row) === 0 || answer.get(before) === 0) continue
    const differs = answer.get(row) !== answer.get(before)
    const isSameUser = user.get(row) === user.get(before)
    tally(isSameUser ? sameUser : otherUser, differs)
    if (isSameUser && isPrecise && time.get(row) - time.get(before) <= FRESH_WITHIN) tally(fresh, differs)
  }
  return { sameUser, otherUser, fresh }
}

/**
 * Logs have few fresh pairs. But a user's successive answers, however far apart, differ at least as often as chance
 * makes them, so they too set a floor under s. They can never lower its ceiling.
 */
export function staleRateOf(comparisons: Comparisons, successive: Pairs): Interval {
  const { value, low, high } = estimateStaleRate(comparisons)
  const floor = estimateStaleRate({
    ...comparisons,
    freshPairs: successive.count,
    freshDiffered: successive.differed,
  }).low
  const least = Math.max(low, floor)
  return { value: Math.max(value, least), low: least, high: Math.max(high, least) }
}

function tally(pairs: Pairs, differs: boolean): void {
  pairs.count++
  if (differs) pairs.differed++
}

/**
 * Sets each hit's logged answer against the one that it would have been served. Uses up `source`.
 *
 * The hits of one entry are not independent: one change makes all the later ones stale. The counts are therefore divided
 * by the design effect (Kish 1965), so that the interval of s is as wide as the entries warrant.
 */
export function compareWithServed(
  { calls, rows, previous }: Traffic,
  source: Int32Array,
  fresh: Pairs,
): Comparisons | null {
  const { answer } = calls
  // Sums over entries of compared (c) and differed (d) hits, and of their products.
  const sum = { c: 0, d: 0, cc: 0, cd: 0, dd: 0, entries: 0 }
  for (let last = rows.length - 1; last >= 0 && !answer.isEmpty; last--) {
    if (!isHit(source, last)) continue
    const filler = source[last] as number
    const served = answer.get(rows[filler] as number)
    let [c, d] = [0, 0]
    for (let at = last; at !== filler; at = previous[at] as number) {
      source[at] = NONE
      const logged = answer.get(rows[at] as number)
      if (served === 0 || logged === 0) continue
      c++
      if (logged !== served) d++
    }
    sum.c += c
    sum.d += d
    sum.cc += c * c
    sum.cd += c * d
    sum.dd += d * d
    if (c > 0) sum.entries++
  }
  if (sum.c === 0) return null
  const rate = sum.d / sum.c
  const spread = sum.dd - 2 * rate * sum.cd + rate * rate * sum.cc
  // Where the spread cannot be measured, each entry counts as one comparison.
  const isMeasurable = sum.entries >= 10 && sum.d > 0 && sum.d < sum.c
  const effect = isMeasurable ? Math.max(1, spread / (sum.c * rate * (1 - rate))) : sum.c / sum.entries
  return { compared: sum.c / effect, differed: sum.d / effect, freshPairs: fresh.count, freshDiffered: fresh.differed }
}
