import { checkOption, checkOptions } from '../base/options.ts'
import { type Comparisons, checkCounts, estimateStaleRate, exactly, type Interval, proportion } from './intervals.ts'

/** What is known of a call site. Money is in dollars. Leave out what is unknown. */
export interface Terms {
  /** h: a rate, or counts. */
  readonly hitRate: number | { readonly hits: number; readonly calls: number }
  /** The price of one call. With the wait, it makes C. */
  readonly callCost?: number | undefined
  /** The wait that a hit saves, in milliseconds. */
  readonly latency?: number | undefined
  /** What a second of waiting is worth. */
  readonly usdPerSecond?: number | undefined
  /** s: the share of hits that are stale, as a rate, as comparisons, or as an estimate with its interval. */
  readonly staleRate?: number | Comparisons | Interval | undefined
  /** L: the cost of one stale answer. */
  readonly staleCost?: number | undefined
  /** k: the cache's own cost for each call, hit or miss. Zero unless given. */
  readonly overhead?: number | undefined
}

export type Verdict = 'cache' | 'do_not_cache' | 'not_enough_data'

/** In words. */
export const VERDICTS: Record<Verdict, string> = {
  cache: 'cache',
  do_not_cache: 'do not cache',
  not_enough_data: 'not enough data',
}

export type Term = 'hitRate' | 'callCost' | 'staleRate' | 'staleCost' | 'overhead'

/** Plain JSON: `null` stands for a figure that is unknown or has no bound. */
export interface Assessment {
  readonly verdict: Verdict
  /** The term that settled the verdict or, without one, the term to find out next. */
  readonly decidedBy: Term
  /** The verdict's reason in a sentence. */
  readonly reason: string
  /** `h·C − h·s·L − k` for each call, with its 95% interval. */
  readonly netSaving: { readonly value: number | null; readonly low: number | null; readonly high: number | null }
  readonly breakEven: {
    /** The h above which caching pays; `null` if it is unknown, or if no h does. */
    readonly hitRate: number | null
    /** The `s·L` below which caching pays, `C − k/h`; `null` if it is unknown, or if none does. */
    readonly staleLoss: number | null
  }
  readonly hitRate: Interval
  /** C, the wait included. */
  readonly callCost: number | null
  readonly staleRate: Interval | null
  readonly staleCost: number | null
  readonly overhead: number
}

type Known = Pick<Assessment, 'hitRate' | 'callCost' | 'staleRate' | 'staleCost' | 'overhead'>
type Decision = Pick<Assessment, 'verdict' | 'decidedBy' | 'reason'>

const AMOUNTS = ['callCost', 'latency', 'usdPerSecond', 'staleCost', 'overhead'] as const
const ANY_SHARE: Interval = { value: Number.NaN, low: 0, high: 1 }
const ANY_AMOUNT: Interval = { value: Number.NaN, low: 0, high: Number.POSITIVE_INFINITY }

/**
 * Whether a call site is worth caching: it is when `h·C > h·s·L + k`. A verdict is given only when the whole interval
 * of the net saving lies on one side of zero, whatever the unknown terms may be.
 */
export function assess(terms: Terms): Assessment {
  const known = readTerms(terms)
  const { hitRate: h, overhead: k } = known
  const cost = known.callCost === null ? ANY_AMOUNT : exactly(known.callCost)
  const loss = staleLoss(known)
  const margin = { value: cost.value - loss.value, low: cost.low - loss.high, high: cost.high - loss.low }
  const gain = product(h, margin)
  const net = { value: gain.value - k, low: gain.low - k, high: gain.high - k }
  const room = cost.value - (k === 0 ? 0 : k / h.value)
  const breakEven = {
    hitRate: margin.value > k ? k / margin.value : null,
    staleLoss: h.value > 0 && room > 0 ? room : null,
  }
  return {
    ...decide(known, net, margin, breakEven.staleLoss),
    netSaving: { value: finite(net.value), low: finite(net.low), high: finite(net.high) },
    breakEven,
    ...known,
  }
}

function readTerms(terms: Terms): Known {
  checkOptions(terms, ['hitRate', 'staleRate', ...AMOUNTS], 'assess()')
  for (const name of AMOUNTS) {
    const amount = terms[name]
    checkOption(amount === undefined || (Number.isFinite(amount) && amount >= 0), name, 'a number, zero or more')
  }
  const { callCost, latency, usdPerSecond, staleCost, overhead = 0 } = terms
  const wait = latency === undefined || usdPerSecond === undefined ? undefined : (latency / 1000) * usdPerSecond
  return {
    hitRate: readHitRate(terms.hitRate),
    callCost: callCost === undefined && !wait ? null : (callCost ?? 0) + (wait ?? 0),
    staleRate: readStaleRate(terms.staleRate),
    staleCost: staleCost ?? null,
    overhead,
  }
}

function readHitRate(hitRate: Terms['hitRate']): Interval {
  if (typeof hitRate !== 'object') return readShare(hitRate, 'hitRate', '{ hits, calls }')
  checkOptions(hitRate, ['hits', 'calls'], 'hitRate')
  checkCounts(hitRate.hits, hitRate.calls, 'hitRate.hits', 'hitRate.calls')
  return proportion(hitRate.hits, hitRate.calls)
}

function readStaleRate(staleRate: Terms['staleRate']): Interval | null {
  if (staleRate === undefined) return null
  if (typeof staleRate !== 'object') return readShare(staleRate, 'staleRate', '{ compared, differed }')
  if (staleRate !== null && 'value' in staleRate) {
    checkOptions(staleRate, ['value', 'low', 'high'], 'staleRate')
    const { value, low, high } = staleRate
    const isOrdered =
      [value, low, high].every(Number.isFinite) && low >= 0 && low <= value && value <= high && high <= 1
    checkOption(isOrdered, 'staleRate', 'an interval with 0 ≤ low ≤ value ≤ high ≤ 1')
    return { value, low, high }
  }
  const estimate = estimateStaleRate(staleRate)
  return staleRate.compared > 0 ? estimate : null
}

function readShare(share: number, name: string, counts: string): Interval {
  checkOption(Number.isFinite(share) && share >= 0 && share <= 1, name, `a fraction from 0 to 1, or ${counts}`)
  return exactly(share)
}

/** `s·L`. NaN stands for an unknown value. */
function staleLoss({ staleRate, staleCost }: Known): Interval {
  const s = staleRate ?? ANY_SHARE
  if (s.high === 0) return exactly(0)
  if (staleCost === null) return ANY_AMOUNT
  return { value: times(s.value, staleCost), low: s.low * staleCost, high: s.high * staleCost }
}

/** Independent errors add in quadrature. Where a factor is unknown, only the worst case can be told. */
function product(h: Interval, margin: Interval): Interval {
  const value = times(h.value, margin.value)
  const corners = [h.low, h.high].flatMap((rate) => [times(rate, margin.low), times(rate, margin.high)])
  const worst = { value, low: Math.min(...corners), high: Math.max(...corners) }
  if (Number.isNaN(margin.value)) return worst
  const byRate = [h.low * margin.value - value, h.high * margin.value - value]
  return {
    value,
    low: Math.max(worst.low, value - Math.hypot(Math.min(...byRate), h.high * (margin.value - margin.low))),
    high: Math.min(worst.high, value + Math.hypot(Math.max(...byRate), h.high * (margin.high - margin.value))),
  }
}

function decide(known: Known, net: Interval, margin: Interval, room: number | null): Decision {
  if (net.low > 0) {
    return {
      verdict: 'cache',
      decidedBy: 'callCost',
      reason: 'The calls saved outweigh stale answers and the cache’s own cost.',
    }
  }
  if (net.high <= 0) return { verdict: 'do_not_cache', ...whyItLoses(known, margin) }
  return { verdict: 'not_enough_data', ...whatIsMissing(known, margin, room) }
}

function whyItLoses({ hitRate, callCost, overhead }: Known, margin: Interval): Omit<Decision, 'verdict'> {
  if (hitRate.high === 0) return { decidedBy: 'hitRate', reason: 'Nothing repeats.' }
  if (callCost === 0) return { decidedBy: 'callCost', reason: 'A call costs nothing, so a hit saves nothing.' }
  if (callCost !== null && callCost <= overhead) {
    return { decidedBy: 'overhead', reason: 'The cache costs as much as the call.' }
  }
  const paysIfNeverStale = hitRate.value * (callCost ?? 0) > overhead
  if (paysIfNeverStale || margin.high <= 0) {
    return { decidedBy: 'staleRate', reason: 'Stale answers cost more than the hits save.' }
  }
  return { decidedBy: 'hitRate', reason: 'Hits are too rare to pay for the cache.' }
}

function whatIsMissing(known: Known, margin: Interval, room: number | null): Omit<Decision, 'verdict'> {
  const { hitRate: h, callCost, staleRate, staleCost } = known
  const tooFewCalls = { decidedBy: 'hitRate', reason: 'Too few calls or hits to tell.' } as const
  if (callCost === null) return { decidedBy: 'callCost', reason: 'The cost of a call is unknown.' }
  if (room === null) return tooFewCalls
  if (Number.isNaN(margin.value)) {
    const limit = `It pays if stale answers cost under $${Number(room.toPrecision(3))} a hit (s·L)`
    return staleCost === null
      ? { decidedBy: 'staleCost', reason: `${limit}; ${staleRate ? 'L is' : 's and L are'} unknown.` }
      : { decidedBy: 'staleRate', reason: `${limit}; s is unknown.` }
  }
  const staleIsLessSure = h.value * (margin.high - margin.low) > (h.high - h.low) * Math.abs(margin.value)
  return staleIsLessSure
    ? { decidedBy: 'staleRate', reason: 'Too few comparisons to tell s well enough.' }
    : tooFewCalls
}

/** Zero times an unknown or unbounded factor is zero. */
const times = (a: number, b: number) => (a === 0 || b === 0 ? 0 : a * b)
const finite = (amount: number) => (Number.isFinite(amount) ? amount : null)
