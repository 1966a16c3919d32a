import { DAY, HOUR, MINUTE } from '../base/time.ts'
import { type Counts, sparse, sumCounts } from './counts.ts'

export interface StoredWindow {
  /** The time of its first count. The window is the multiple of `span` that holds it. */
  readonly first: number
  readonly span: number
  readonly counts: Partial<Counts>
}

export const LONGEST_KEPT = 360 * DAY

/** Windows widen as they age, so a site has about 150 at most. Each span divides the next. */
const WIDENINGS = [
  { span: 30 * DAY, after: 30 * DAY },
  { span: DAY, after: 2 * DAY },
  { span: HOUR, after: HOUR },
]

export const startOf = ({ first, span }: Pick<StoredWindow, 'first' | 'span'>) => first - (first % span)

/** Oldest first, without overlap, and without anything older than `retention`. */
export function arrange(windows: readonly StoredWindow[], now: number, retention: number): StoredWindow[] {
  const arranged: StoredWindow[] = []
  for (const window of windows.toSorted((a, b) => a.first - b.first)) {
    if (now - window.first >= retention) continue
    const span = Math.max(window.span, spanAt(window.first, now, retention))
    const last = arranged.at(-1)
    const wider = Math.max(span, last?.span ?? 0)
    if (last && startOf({ first: last.first, span: wider }) + wider > window.first) {
      const counts = sparse(sumCounts([last.counts, window.counts]))
      arranged[arranged.length - 1] = { first: last.first, span: wider, counts }
    } else arranged.push({ ...window, span })
  }
  return arranged
}

function spanAt(first: number, now: number, retention: number): number {
  // A window goes whole when its first count is past the retention, so it must be short beside it.
  const fitting = WIDENINGS.find(({ span, after }) => {
    return span * 4 <= retention && startOf({ first, span }) + span + after <= now
  })
  return fitting?.span ?? MINUTE
}
