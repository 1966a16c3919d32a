/** All that the authority holds of one call site, and how new counts change it. */
import type { EconomicsEvent } from '../base/economics-events.ts'
import type { PrefixBreakEvent } from '../base/provider-events.ts'
import { MINUTE } from '../base/time.ts'
import type { TaskEconomics } from '../engine/task.ts'
import { type Counts, hitCounts, sparse, sumCounts } from './counts.ts'
import { assess, type Terms } from './rule.ts'
import { type Block, extend, type Fall, RECENT, total } from './trend.ts'
import { arrange, type StoredWindow } from './windows.ts'

export const SITE_PREFIX = 'm/site/'

export interface PrefixBreak extends Pick<PrefixBreakEvent, 'cause' | 'path' | 'message' | 'lostTokens'> {
  readonly at: number
  readonly lostUsd: number | null
}

export interface Drift extends Fall {
  readonly at: number
}

/** Counts that one process has yet to write. */
export interface Tally {
  readonly at: number
  readonly counts: Counts
  prefixBreaks: readonly PrefixBreak[]
}

export interface SiteRecord {
  readonly tenant: string | undefined
  readonly task: string
  /** These two are the last writer's, for a reader that defines no tasks and has no `retention`. */
  readonly economics: TaskEconomics
  readonly retention: number
  readonly updatedAt: number
  readonly windows: readonly StoredWindow[]
  readonly trend: readonly Block[]
  readonly drifts: readonly Drift[]
  readonly prefixBreaks: readonly PrefixBreak[]
  /** The last firm verdict. Being in the record, a change is reported by one process only. */
  readonly pays: boolean | undefined
}

export type Heading = Pick<SiteRecord, 'tenant' | 'task' | 'retention' | 'updatedAt'> & {
  /** Unset when this process does not know the task. */
  readonly economics: TaskEconomics | undefined
}

const MOST_NOTES = 5
/** With fewer comparisons than this, a `staleRate` that the task states says more than they do. */
const FEWEST_COMPARISONS = 30

/** The latest of each cause and place. */
export function withBreaks(earlier: readonly PrefixBreak[], added: readonly PrefixBreak[]): PrefixBreak[] {
  const kept = earlier.filter((old) => !added.some(({ cause, path }) => cause === old.cause && path === old.path))
  return [...kept, ...added].slice(-MOST_NOTES)
}

/** The record without what has passed its retention by `now`. */
export function retained(record: SiteRecord, now: number): SiteRecord {
  const isKept = ({ at }: { at: number }) => now - at < record.retention
  return {
    ...record,
    windows: arrange(record.windows, now, record.retention),
    trend: record.trend.filter(isKept),
    drifts: record.drifts.filter(isKept),
    prefixBreaks: record.prefixBreaks.filter(isKept),
  }
}

export function addTally(
  stored: SiteRecord | undefined,
  heading: Heading,
  { at, counts, prefixBreaks }: Tally,
): { record: SiteRecord; events: EconomicsEvent[] } {
  const { tenant, task, updatedAt } = heading
  const { blocks, fall } = extend(stored?.trend ?? [], { at, ...hitCounts(counts) })
  const grown: SiteRecord = {
    ...heading,
    economics: heading.economics ?? stored?.economics ?? {},
    windows: [...(stored?.windows ?? []), { first: at, span: MINUTE, counts: sparse(counts) }],
    trend: blocks,
    drifts: [...(stored?.drifts ?? []), ...(fall ? [{ at, ...fall }] : [])].slice(-MOST_NOTES),
    prefixBreaks: withBreaks(stored?.prefixBreaks ?? [], prefixBreaks),
    pays: stored?.pays,
  }
  const record = retained(grown, updatedAt)
  const events: EconomicsEvent[] = fall ? [{ type: 'drift', tenant, task, ...fall }] : []
  const { verdict, decidedBy, reason, netSaving } = assess(termsOf(record))
  if (verdict === 'cache') return { record: { ...record, pays: true }, events }
  // A cache that has never paid may only be cold, unless it is staleness that speaks against it.
  if (verdict === 'not_enough_data' || !(record.pays ?? decidedBy === 'staleRate')) return { record, events }
  events.push({ type: 'not_paying', tenant, task, decidedBy, reason, netSaving: netSaving.value })
  return { record: { ...record, pays: false }, events }
}

/** The rule's terms over the site's last week of traffic, with h counted since it last fell. */
export function termsOf({ windows, trend, economics, updatedAt }: SiteRecord): Terms {
  const counts = sumCounts(windows.filter(({ first }) => updatedAt - first < RECENT).map((window) => window.counts))
  const sinceFall = total(trend)
  const { compared, differed, freshPairs, priced, unpriced } = counts
  const { hits, calls } = hitCounts(counts)
  const freshDiffered = Math.min(counts.freshDiffered, freshPairs)
  const isMeasured = compared >= (economics.staleRate === undefined ? 1 : FEWEST_COMPARISONS)
  const terms = {
    hitRate: { hits: sinceFall.hits, calls: sinceFall.calls },
    // What is saved is the cost of the calls that repeat, which need not be that of the average call.
    callCost: mean(counts.reusedUsd, counts.reusedPriced) ?? mean(counts.answerUsd, priced),
    latency: mean(counts.reusedMs, hits) ?? mean(counts.answerMs, priced + unpriced),
    usdPerSecond: economics.usdPerSecond,
    staleRate: isMeasured ? { compared, differed, freshPairs, freshDiffered } : economics.staleRate,
    staleCost: economics.staleCost,
    overhead: (economics.overhead ?? 0) + (mean(counts.backgroundUsd, calls) ?? 0),
  }
  return Object.fromEntries(Object.entries(terms).filter(([, term]) => term !== undefined)) as unknown as Terms
}

export const mean = (sum: number, count: number) => (count > 0 ? sum / count : undefined)
