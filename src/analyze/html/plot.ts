import { percent } from '../../base/figures.ts'
import { html, type Markup } from './markup.ts'

export interface Point {
  readonly x: number
  readonly rate: number
  readonly label: string
}

const [WIDTH, HEIGHT] = [340, 190]
const MARGIN = { left: 40, right: 16, top: 10, bottom: 26 }
const CHARACTER_WIDTH = 6.5

/** The least round top for an axis that holds `rate`, in four steps. */
export const topFor = (rate: number) => [0.04, 0.08, 0.2, 0.4, 0.6, 0.8].find((top) => rate <= top) ?? 1

/** A rate from 0 to `top` against `x`. `ceiling` is drawn as a dashed line. */
export function plot(title: string, points: readonly Point[], top: number, ceiling: number): Markup | undefined {
  const [first, last] = [points[0], points.at(-1)]
  if (!first || !last || first.x === last.x) return undefined
  const [left, right, bottom] = [MARGIN.left, WIDTH - MARGIN.right, HEIGHT - MARGIN.bottom]
  const xOf = ({ x }: Point) => Math.round(10 * (left + ((x - first.x) / (last.x - first.x)) * (right - left))) / 10
  const yOf = (rate: number) => Math.round(10 * (bottom - (rate / top) * (bottom - MARGIN.top))) / 10
  const line = points.map((point) => `${xOf(point)},${yOf(point.rate)}`).join(' ')

  const grid = [0, 1, 2, 3, 4].map((step) => {
    const y = yOf((top * step) / 4)
    return html`<line class="grid" x1="${left}" x2="${right}" y1="${y}" y2="${y}"/>
      <text x="${left - 7}" y="${y + 4}" text-anchor="end">${Math.round(25 * top * step)}%</text>`
  })
  // From the right, each label that has room. At the edges they move inwards.
  let free = WIDTH + 8
  const labels = points.toReversed().map((point) => {
    const half = (point.label.length * CHARACTER_WIDTH) / 2
    const x = Math.max(half, Math.min(WIDTH - half, xOf(point)))
    if (x + half + 8 > free) return undefined
    free = x - half
    return html`<text x="${x}" y="${HEIGHT - 7}" text-anchor="middle">${point.label}</text>`
  })
  const dots = points.map(
    (point) =>
      html`<circle cx="${xOf(point)}" cy="${yOf(point.rate)}" r="${points.length > 14 ? 2 : 3}"><title>${point.label}: ${percent(point.rate)}</title></circle>`,
  )
  const spoken = points.map(({ label, rate }) => `${label}: ${percent(rate)}`).join(', ')
  return html`<figure><figcaption>${title}</figcaption>
    <svg viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}. ${spoken}">${grid}
      <polygon points="${left},${bottom} ${line} ${right},${bottom}"/>
      <line class="ceiling" x1="${left}" x2="${right}" y1="${yOf(ceiling)}" y2="${yOf(ceiling)}"/>
      <polyline points="${line}"/>${dots}${labels}
    </svg></figure>`
}
