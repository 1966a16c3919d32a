import { checkOption, checkOptions } from '../base/options.ts'

/** An estimate and its 95% interval. */
export interface Interval {
  readonly value: number
  readonly low: number
  readonly high: number
}

/** Stored answers set against fresh ones, and fresh ones against each other. */
export interface Comparisons {
  readonly compared: number
  readonly differed: number
  /** Pairs of answers computed at the same moment, which can differ only by chance. */
  readonly freshPairs?: number | undefined
  readonly freshDiffered?: number | undefined
}

const Z_95 = 1.959964

export const exactly = (value: number): Interval => ({ value, low: value, high: value })

/**
 * The share `count / total`, by Wilson's score interval with continuity correction (Newcombe 1998, method 4), which
 * keeps its coverage for rare events and few trials. With no trials it spans 0 to 1.
 */
export function proportion(count: number, total: number, z = Z_95): Interval {
  checkCounts(count, total, 'count', 'total')
  if (total === 0) return { value: 0, low: 0, high: 1 }
  const bound = (corrected: number, side: 1 | -1) =>
    (corrected + (z * z) / 2 + side * z * Math.sqrt(corrected * (1 - corrected / total) + (z * z) / 4)) /
    (total + z * z)
  return {
    value: count / total,
    low: count <= 0.5 ? 0 : bound(count - 0.5, -1),
    high: count >= total - 0.5 ? 1 : bound(count + 0.5, 1),
  }
}

/**
 * The share of stored answers that are stale. A stored answer agrees with a fresh one when it is not stale and chance
 * does not part them, so `1 - s` is the ratio of the two rates of agreement. Without fresh pairs, any of the differences
 * may be chance: the estimate counts them all as stale, and the interval reaches down to zero.
 */
export function estimateStaleRate(comparisons: Comparisons): Interval {
  checkOptions(comparisons, ['compared', 'differed', 'freshPairs', 'freshDiffered'], 'staleRate')
  const { compared, differed, freshPairs = 0, freshDiffered = 0 } = comparisons
  checkCounts(differed, compared, 'staleRate.differed', 'staleRate.compared')
  checkCounts(freshDiffered, freshPairs, 'staleRate.freshDiffered', 'staleRate.freshPairs')
  const stored = proportion(compared - differed, compared)
  const fresh = proportion(freshPairs - freshDiffered, freshPairs)
  const valid = ratio(stored, fresh)
  const stale = (share: number) => 1 - Math.min(1, share)
  const [low, high] = [stale(valid.high), stale(valid.low)]
  // When no fresh pair agrees, chance may explain every difference, and the plain share would lie above the interval.
  return { value: Math.min(high, Math.max(low, stale(valid.value))), low, high }
}

/** Combines the two intervals on the log scale (MOVER: Zou and Donner 2008). */
function ratio(a: Interval, b: Interval): Interval {
  if (a.value === 0 || b.value === 0) return { value: a.value, low: a.low / b.high, high: a.high / b.low }
  const value = a.value / b.value
  return {
    value,
    low: value / Math.exp(Math.hypot(Math.log(a.value / a.low), Math.log(b.high / b.value))),
    high: value * Math.exp(Math.hypot(Math.log(a.high / a.value), Math.log(b.value / b.low))),
  }
}

export function checkCounts(part: number, whole: number, partName: string, wholeName: string): void {
  checkOption(Number.isFinite(whole) && whole >= 0, wholeName, 'a count of zero or more')
  checkOption(Number.isFinite(part) && part >= 0 && part <= whole, partName, `a count from zero to ${wholeName}`)
}
