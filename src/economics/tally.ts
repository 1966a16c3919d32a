/** What each event adds to its site's counts. */
import type { AuditEvent } from '../base/economics-events.ts'
import type { LookupEvent } from '../base/events.ts'
import type { PrefixEvent } from '../base/provider-events.ts'
import { addReason, type Counts } from './counts.ts'

/** `times` is for hits alone. */
export function countLookup(counts: Counts, event: LookupEvent, times = 1): void {
  const { cache, durationMs, computeMs, costUsd } = event
  const usd = (costUsd ?? 0) * times
  counts.calls += times
  counts.spentUsd += event.spentUsd
  if (!event.nested) counts.spentMs += durationMs * times
  if (cache === 'hit') {
    counts.hits += times
    counts.hitWaitMs += durationMs * times
  } else countOtherThanHit(counts, event)

  const isAnswer = event.state === 'found' || event.state === 'absent'
  if (!isAnswer || computeMs === undefined) return
  counts.answerMs += computeMs * times
  counts.answerUsd += usd
  if (costUsd === undefined) counts.unpriced += times
  else counts.priced += times

  if (event.wouldHit) counts.wouldSaveUsd += event.spentUsd
  else if (cache === 'miss' || cache === 'bypass') return
  else {
    counts.savedUsd += usd
    if (computeMs > durationMs) counts.savedMs += (computeMs - durationMs) * times
  }
  counts.reusedMs += computeMs * times
  counts.reusedUsd += usd
  if (costUsd !== undefined) counts.reusedPriced += times
}

function countOtherThanHit(counts: Counts, { cache, reason, changes, wouldHit, durationMs }: LookupEvent): void {
  if (cache === 'joined' || cache === 'stale') counts[cache]++
  else if (reason === 'passed_through') {
    counts.passedThrough++
    addReason(counts.passReasons, changes?.[0]?.name ?? 'other')
  } else if (wouldHit !== undefined) {
    counts.observed++
    counts.missWaitMs += durationMs
    if (wouldHit) counts.wouldHit++
    else addReason(counts.missReasons, changes?.[0]?.reason ?? 'cold')
  } else {
    counts[cache === 'miss' ? 'misses' : 'bypassed']++
    if (cache === 'miss') counts.missWaitMs += durationMs
    addReason(counts.missReasons, reason ?? 'other')
  }
}

export function countBackground(counts: Counts, spentUsd: number): void {
  counts.spentUsd += spentUsd
  counts.backgroundUsd += spentUsd
}

/**
 * A second fresh answer is computed only when the first differs from the stored one, yet the count of fresh pairs that
 * differ is unbiased. The pairs that go unseen are those where the first agrees with the stored answer and the second
 * would not. They are exactly as likely as the reverse, `chance`, which therefore counts twice.
 */
const FRESH_DIFFERENCES = { same: 0, stale: 0, differs: 0, varies: 1, chance: 2 }

export function countAudit(counts: Counts, { finding, paired, dropped, spentUsd }: AuditEvent): void {
  countBackground(counts, spentUsd)
  if (finding === 'failed') {
    counts.auditsFailed++
    return
  }
  counts.compared++
  if (finding !== 'same') counts.differed++
  if (paired) counts.freshPairs++
  if (dropped) counts.dropped++
  counts.freshDiffered += FRESH_DIFFERENCES[finding]
}

export function countPrefix(counts: Counts, event: PrefixEvent): void {
  counts.prefixCalls++
  counts.prefixInputTokens += event.inputTokens
  counts.prefixReadTokens += event.readTokens
  counts.prefixWrittenTokens += event.writtenTokens
  if (event.savedUsd === undefined) counts.prefixUnpriced++
  else counts.prefixSavedUsd += event.savedUsd
}

/** A call with no key may be a stranger's, whom `authorize` refused. One that outlived its clock is an erased tenant's. */
export function isTheTenants({ key, reason, changes }: LookupEvent): boolean {
  if (reason === 'clock_lost') return changes?.[0]?.reason === 'clock_lost'
  return key !== undefined || reason === 'passed_through'
}
