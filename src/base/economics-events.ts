/** In these events `tenant` is unset for a shared task, whose counts are all tenants' together. */
interface SiteEvent {
  readonly tenant: string | undefined
  readonly task: string
}

/** A task's hit rate has fallen, by more than chance explains. */
export interface DriftEvent extends SiteEvent {
  readonly type: 'drift'
  readonly before: number
  readonly now: number
}

/** Caching a task has stopped paying, or its stale answers have turned out to cost more than its hits save. */
export interface NotPayingEvent extends SiteEvent {
  readonly type: 'not_paying'
  readonly decidedBy: 'hitRate' | 'callCost' | 'staleRate' | 'staleCost' | 'overhead'
  readonly reason: string
  /** In US dollars for each call. */
  readonly netSaving: number | null
}

/** A stored answer was set against a fresh one, by an audit or in `observe` mode. */
export interface AuditEvent extends SiteEvent {
  readonly type: 'audit'
  readonly key: string
  /**
   * `same`: they agree. Otherwise a second fresh answer decides: it agrees with the first (`stale`), with the stored one
   * (`chance`) or with neither (`varies`). `differs` when none was computed. `failed` is no evidence either way.
   */
  readonly finding: 'same' | 'stale' | 'chance' | 'varies' | 'differs' | 'failed'
  /** Whether a difference was, or would have been, followed by a second fresh answer. */
  readonly paired: boolean
  /** Whether the entry was withdrawn, in every process. */
  readonly dropped: boolean
  /** What the extra computations reported, nested runs left out. */
  readonly spentUsd: number
}

export type EconomicsEvent = DriftEvent | NotPayingEvent | AuditEvent
