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

export function compareNeighbours({ calls, previous }: Traffic, timed: boolean): Neighbours {
  const { answer, user, time } = calls
  const [sameUser, otherUser, fresh] = [0, 0, 0].map(() => ({ count: 0, differed: 0 })) as [Pairs, Pairs, Pairs]
  if (!answer) return { sameUser, otherUser, fresh }
  // Times that give only the day or the hour do not show which calls were close.
  const isPrecise = timed && time?.some((each) => each % 1_800_000 >= 1)
  for (let at = 0; at < previous.length; at++) {
    const before = previous[at] as number
    if (before === NONE || answer[at] === 0 || answer[before] === 0) continue
    const differs = answer[at] !== answer[before]
    const isSameUser = user?.[at] === user?.[before]
    tally(isSameUser ? sameUser : otherUser, differs)
    if (isSameUser && isPrecise && (time?.[at] ?? 0) - (time?.[before] ?? 0) <= FRESH_WITHIN) tally(fresh, differs)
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
export function compareWithServed({ calls, previous }: Traffic, source: Int32Array, fresh: Pairs): Comparisons | null {
  const { answer } = calls
  if (!answer) return null
  // Sums over entries of compared (c) and differed (d) hits, and of their products.
  const sum = { c: 0, d: 0, cc: 0, cd: 0, dd: 0, entries: 0 }
  for (let last = source.length - 1; last >= 0; last--) {
    if (!isHit(source, last)) continue
    const filler = source[last] as number
    const served = answer[filler]
    let [c, d] = [0, 0]
    for (let at = last; at !== filler; at = previous[at] as number) {
      source[at] = NONE
      const logged = answer[at]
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
