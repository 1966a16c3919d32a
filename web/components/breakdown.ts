/** Counts as labelled bars: how calls ended, and why they missed. */
import type { MissReason, Reason } from '../../src/base/reasons.ts'
import type { Figures } from '../../src/economics/sites.ts'
import { type Child, h, styled } from '../dom.ts'
import { count, inWords, percent } from '../format.ts'
import { card, muted, name, note } from './parts.ts'

const MISSES: Record<MissReason, string> & Partial<Record<Reason, string>> = {
  cold: 'First time asked',
  evicted: 'Evicted from the store',
  expired: 'Expired',
  invalidated: 'Invalidated',
  version_changed: 'A version changed',
  nested_changed: 'A nested task changed',
  nested_unknown: 'A nested task is not defined',
  live_changed: 'Policy, environment or approval changed',
  clock_lost: 'The record of invalidations was lost',
  marks_pruned: 'Older than the invalidations on record',
  corrupt: 'The entry was damaged',
  refresh: 'The caller asked for a refresh',
  incomplete: 'The answer was incomplete',
  threw: 'The computation threw',
  untyped_empty: 'The result was empty, with no reason',
  unstorable: 'The value cannot be copied',
}

export const reasonInWords = (reason: string) =>
  Object.hasOwn(MISSES, reason) ? MISSES[reason as MissReason] : inWords(reason)

interface Share {
  readonly label: string
  readonly calls: number
  readonly tint: 'hit' | 'spent'
}

function bars(shares: readonly Share[]): HTMLElement {
  const total = shares.reduce((sum, { calls }) => sum + calls, 0)
  const rowOf = ({ label, calls, tint }: Share) =>
    h(
      'li',
      {},
      name(label),
      h('b', {}, count(calls)),
      muted(percent(calls / total)),
      h('span', { class: `meter ${tint}` }, styled(h('span'), { width: `${(100 * calls) / total}%` })),
    )
  return h('ul', { class: 'bars' }, shares.filter(({ calls }) => calls > 0).map(rowOf))
}

function reasons(counts: Record<string, number>): Child {
  const shares = Object.entries(counts).map(
    ([reason, calls]): Share => ({ label: reasonInWords(reason), calls, tint: 'spent' }),
  )
  return shares.length > 0 && bars(shares.sort((a, b) => b.calls - a.calls))
}

export function outcomes(totals: Figures): HTMLElement {
  return card(
    'How calls were answered',
    bars([
      { label: 'Hit', calls: totals.hits, tint: 'hit' },
      { label: 'Joined a call under way', calls: totals.joined, tint: 'hit' },
      { label: 'Served stale while refreshing', calls: totals.stale, tint: 'hit' },
      { label: 'Missed', calls: totals.misses, tint: 'spent' },
      { label: 'Observed', calls: totals.observed, tint: 'spent' },
      { label: 'Bypassed the cache', calls: totals.bypassed, tint: 'spent' },
      { label: 'Passed through, as never cached', calls: totals.passedThrough, tint: 'spent' },
    ]),
    totals.passedThrough > 0 && [h('h3', {}, 'Why calls were passed through'), reasons(totals.passReasons)],
  )
}

export const missReasons = (totals: Figures) =>
  card('Why calls missed', reasons(totals.missReasons) || note('No call missed in this period.'))
