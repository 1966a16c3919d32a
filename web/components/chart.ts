import uPlot from 'uplot'
import { fill, h } from '../dom.ts'

export interface Line {
  readonly label: string
  /** A class that sets its colour. */
  readonly tint: 'hit' | 'prefix' | 'spent'
  readonly values: readonly (number | null)[]
}

export interface Plot {
  readonly label: string
  readonly times: readonly number[]
  readonly lines: readonly Line[]
  /** Fixes the top of the scale. */
  readonly most?: number
  format(value: number | null): string
  /** Says which time the point at `index` covers. */
  describe(index: number): string
}

const HEIGHT = 200
const FONT = '12px -apple-system, BlinkMacSystemFont, "Segoe UI", Roboto, Helvetica, Arial, sans-serif'
const CHARACTER_WIDTH = 7
const SECONDS = [60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200]
const DAYS = [1, 2, 7, 14, 30, 60, 120]

function tickOf(seconds: number): string {
  const date = new Date(seconds * 1000)
  return date.getHours() + date.getMinutes() === 0
    ? date.toLocaleDateString('en-US', { month: 'short', day: 'numeric' })
    : date.toLocaleTimeString('en-US', { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' })
}

const withoutCents = (label: string) => label.replace(/\.00$/, '')

/** Lines over time. The pointer or the arrow keys pick a point, whose figures stand above the plot as text. */
export function chart(plot: Plot, signal: AbortSignal): HTMLElement {
  const { label, times, lines, format } = plot
  const last = times.length - 1
  const keys = lines.map((line) => ({ line, swatch: h('span', { class: `swatch ${line.tint}` }), figure: h('b') }))
  const when = h('span', { class: 'when' })
  const legend = keys.map(({ line, swatch, figure }) => h('span', {}, swatch, line.label, figure))
  const area = h('div', { class: 'plot', tabindex: 0, role: 'img', 'aria-label': `${label}. Arrow keys read it.` })
  let picked = last
  let drawn: uPlot | undefined

  function pick(index: number): void {
    picked = index
    fill(when, plot.describe(index))
    for (const { line, figure } of keys) fill(figure, format(line.values[index] ?? null))
  }

  area.addEventListener('keydown', (event) => {
    const index = { ArrowLeft: picked - 1, ArrowRight: picked + 1, Home: 0, End: last }[event.key] ?? -1
    if (drawn === undefined || times[index] === undefined) return
    event.preventDefault()
    drawn.setCursor({ left: drawn.valToPos(times[index] / 1000, 'x'), top: 0 })
    pick(index)
  })

  // It is drawn once it is on the page, where it has a width and colours.
  const resized = new ResizeObserver(() => {
    const size = { width: area.clientWidth, height: HEIGHT }
    if (size.width === 0) return
    if (drawn) return drawn.setSize(size)
    const swatches = keys.map(({ swatch }) => swatch)
    const hooks = { setCursor: [({ cursor }: uPlot) => pick(cursor.idx ?? last)] }
    const data = [times.map((at) => at / 1000), ...lines.map(({ values }) => [...values])] as uPlot.AlignedData
    drawn = new uPlot({ ...size, ...optionsOf(plot, area, swatches), hooks }, data, area)
  })
  resized.observe(area)
  addEventListener('themechange', () => drawn?.redraw(false, true), { signal })
  signal.addEventListener('abort', () => {
    resized.disconnect()
    drawn?.destroy()
  })
  pick(last)
  return h('div', { class: 'chart' }, h('p', { class: 'legend', 'aria-live': 'polite' }, legend, when), area)
}

/** A canvas knows nothing of the theme, so each colour is read from an element whenever it is drawn. */
function optionsOf({ lines, times, most, format }: Plot, area: Element, swatches: Element[]) {
  const axis = { font: FONT, stroke: () => getComputedStyle(area).color, ticks: { show: false } }
  const grid = { width: 1, stroke: () => getComputedStyle(area).borderTopColor }
  const series = swatches.map((swatch, index): uPlot.Series => {
    const stroke = () => getComputedStyle(swatch).color
    const tinted = () => stroke().replace('rgb(', 'rgba(').replace(')', ', 0.1)')
    const points = { show: times.length <= 20, size: 6, fill: stroke }
    return { stroke, width: 2, points, spanGaps: true, ...(index === 0 && { fill: tinted }) }
  })
  const values = lines.flatMap((line) => line.values).filter((value) => value !== null)
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)]
  const range = most === undefined ? uPlot.rangeNum(low, high || 1, 0.05, true) : [0, most]
  return {
    series: [{}, ...series],
    legend: { show: false },
    padding: [10, 16, 0, 0],
    cursor: { y: false, drag: { x: false, y: false } },
    scales: {
      x: { range: (_, from, to) => (to - from < 240 ? [from - 120, to + 120] : [from, to]) },
      y: { range: range as uPlot.Range.MinMax },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 70,
        grid: { show: false },
        incrs: [...SECONDS, ...DAYS.map((days) => days * 86_400)],
        values: (_, ticks) => ticks.map(tickOf),
      },
      {
        ...axis,
        grid,
        space: 36,
        size: (_, labels) => 14 + CHARACTER_WIDTH * Math.max(4, ...(labels ?? []).map((text) => text.length)),
        values: (_, ticks) => ticks.map(format).map(ticks.every(Number.isInteger) ? withoutCents : String),
      },
    ],
  } satisfies Partial<uPlot.Options>
}
