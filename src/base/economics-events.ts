/** A task's hit rate has moved by more than chance explains. */
export interface DriftEvent {
  readonly type: 'drift'
  readonly tenant: string | undefined
  readonly task: string
  readonly before: number
  readonly now: number
}

export type EconomicsEvent = DriftEvent
