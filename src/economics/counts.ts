/** What happened at a call site over some time. Money is in US dollars. Counts of different times and sites add up. */
export class Counts {
  /** Each call is also in exactly one of the next seven. */
  calls = 0
  hits = 0
  joined = 0
  /** Served after expiry, within `staleFor`. */
  stale = 0
  misses = 0
  /** Computed without the cache, as when its store was down. */
  bypassed = 0
  /** Of a kind that is never cached. They are left out of the hit rate. */
  passedThrough = 0
  /** Made in `observe` mode. */
  observed = 0
  /** Of the observed calls, those that a stored answer would have served. */
  wouldHit = 0

  /** Each dollar and millisecond of these six stands at one site only, so they may be summed over nested tasks. */
  spentUsd = 0
  savedUsd = 0
  wouldSaveUsd = 0
  /** The part of `spentUsd` that no caller waited for: audits, and refreshes behind a stale answer. */
  backgroundUsd = 0
  spentMs = 0
  savedMs = 0

  /** Answers, served or computed, with and without a cost. Costs and times here include nested runs. */
  priced = 0
  unpriced = 0
  answerUsd = 0
  answerMs = 0
  /** The same, for the answers that were reused or would have been. */
  reusedPriced = 0
  reusedUsd = 0
  reusedMs = 0
  /** How long callers waited for hits, and for misses and observed calls. */
  hitWaitMs = 0
  missWaitMs = 0

  /** Stored answers set against fresh ones, and fresh ones against each other. */
  compared = 0
  differed = 0
  freshPairs = 0
  freshDiffered = 0
  auditsFailed = 0
  /** Entries that audits found stale and withdrew. */
  dropped = 0

  /** The provider's own prompt cache, which is no hit of ours. */
  prefixCalls = 0
  prefixUnpriced = 0
  prefixInputTokens = 0
  prefixReadTokens = 0
  prefixWrittenTokens = 0
  prefixSavedUsd = 0

  /** For misses, bypassed calls and observed calls that would have missed. */
  missReasons: Record<string, number> = {}
  passReasons: Record<string, number> = {}
}

const MOST_REASONS = 32

export function addReason(reasons: Record<string, number>, reason: string, count = 1): void {
  const name = Object.hasOwn(reasons, reason) || Object.keys(reasons).length < MOST_REASONS ? reason : 'other'
  reasons[name] = (reasons[name] ?? 0) + count
}

export function sumCounts(parts: Iterable<Partial<Counts>>): Counts {
  const sum = { ...new Counts() }
  for (const part of parts) {
    for (const [name, value] of Object.entries(part)) {
      // Sites and windows come with more than counts.
      if (!Object.hasOwn(sum, name)) continue
      if (typeof value === 'number') sum[name as 'calls'] += value
      else for (const [reason, count] of Object.entries(value)) addReason(sum[name as 'missReasons'], reason, count)
    }
  }
  return sum
}

/** Without its zeros, as it is stored. */
export function sparse(counts: Counts): Partial<Counts> {
  const isSet = (value: number | object) => (typeof value === 'number' ? value !== 0 : Object.keys(value).length > 0)
  return Object.fromEntries(Object.entries(counts).filter(([, value]) => isSet(value)))
}

/** The two counts behind h. */
export function hitCounts(counts: Counts): { hits: number; calls: number } {
  return {
    hits: counts.hits + counts.joined + counts.stale + counts.wouldHit,
    calls: counts.calls - counts.passedThrough,
  }
}
