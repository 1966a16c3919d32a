/** The hit rate and the money, over time. */

import { DAY, HOUR, MINUTE } from '../../src/base/time.ts'
import { type Figures, figuresOf, type SiteWindow } from '../../src/economics/sites.ts'
import { moment, money, percent, plural } from '../format.ts'
import { chart, type Line } from './chart.ts'
import { card, columns } from './parts.ts'
import { isUnpriced } from './savings.ts'
import { empty } from './states.ts'

const SPANS = [MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY]
const MOST_POINTS = 200

/** Recent windows are minutes, which beside hours or days would be a smear of noise. */
function evened(windows: readonly SiteWindow[]): SiteWindow[] {
  const extent = (windows.at(-1)?.end ?? 0) - (windows[0]?.start ?? 0)
  const least = SPANS.find((span) => extent / span <= MOST_POINTS) ?? DAY
  const even = new Map<number, SiteWindow>()
  for (const window of windows) {
    const span = Math.max(least, window.end - window.start)
    const start = window.start - (window.start % span)
    even.set(start, { start, end: start + span, ...figuresOf([even.get(start) ?? {}, window]) })
  }
  return [...even.values()]
}

export function trends(all: readonly SiteWindow[], totals: Figures, signal: AbortSignal): HTMLElement {
  const windows = evened(all)
  // A running total starts at zero, and has its next value when a window ends.
  const ends = [
    windows[0]?.start ?? 0,
    ...windows.map(({ start, end }) => Math.max(start + 1000, Math.min(end, Date.now()))),
  ]

  function summed(label: string, tint: Line['tint'], figure: keyof Figures & `${string}Usd`): Line {
    let sum = 0
    return { label, tint, values: [0, ...windows.map((window) => (sum += window[figure]))] }
  }

  const rates = {
    label: 'Hit rate over time',
    times: windows.map(({ start }) => start),
    lines: [{ label: 'Hit rate', tint: 'hit', values: windows.map(({ hitRate }) => hitRate) }] as const,
    most: 1,
    format: percent,
    describe(index: number) {
      const { start = 0, calls = 0 } = windows[index] ?? {}
      return `${plural(calls, 'call')} from ${moment(start)}`
    },
  }
  const amounts = {
    label: 'Money, running total',
    times: ends,
    lines: [
      summed('Saved', 'hit', 'netSavedUsd'),
      summed('Spent', 'spent', 'spentUsd'),
      ...(totals.prefixCalls > totals.prefixUnpriced ? [summed('Prefix', 'prefix', 'prefixSavedUsd')] : []),
    ],
    format: money,
    describe: (index: number) => `to ${moment(ends[index] ?? 0)}`,
  }
  const unknown = empty('No call has a price', 'So there is no money to draw.')
  return columns(
    card(rates.label, chart(rates, signal)),
    card(amounts.label, isUnpriced(totals) ? unknown : chart(amounts, signal)),
  )
}
