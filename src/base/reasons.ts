/** Why nothing stored could be served. */
export type MissReason =
  | 'cold'
  | 'evicted'
  | 'expired'
  | 'invalidated'
  | 'version_changed'
  | 'nested_changed'
  | 'nested_unknown'
  | 'live_changed'
  | 'clock_lost'
  | 'marks_pruned'
  | 'corrupt'
  | 'refresh'

/** Why the cache was not asked, or could not be. */
export type BypassReason = 'mode_off' | 'observe' | 'store_unavailable' | 'clock_lost' | 'passed_through'

/** Why a computed result was not stored. */
export type UnstoredReason =
  | 'absent'
  | 'incomplete'
  | 'upstream_unavailable'
  | 'denied'
  | 'threw'
  | 'timeout'
  | 'aborted'
  | 'untyped_empty'
  | 'unstorable'
  | 'too_large'
  | 'invalid_output'
  | 'foreign_chunk'
  | 'nested_failed'
  | 'nested_stale'
  | 'nested_unstored'
  | 'nested_unsettled'
  | 'nested_decision'

/** Why the cache itself withheld an answer. */
export type RefusalReason = 'unauthorized' | 'recheck_refused' | 'world_changed' | 'ledger_unavailable'

export type Reason = MissReason | BypassReason | UnstoredReason | RefusalReason | 'in_flight'

/** One thing that differs from the last entry for a task and input. */
export interface Change {
  readonly reason: Reason
  /** In plain words, such as `order:42 was invalidated at 2027-01-02T10:32:00.000Z`. */
  readonly message: string
  /** The version, entity or task that changed. */
  readonly name?: string
  /** The nested task in which it changed. */
  readonly task?: string
  readonly at?: number
}
