/** Nodes are buttons, over one drawing of the edges. */
import { type Child, h, styled, svg } from '../dom.ts'
import type { Placed } from './layout.ts'

const [HEIGHT, GAP_DOWN] = [48, 14]
/** A phone still shows a parent beside its children. */
const [WIDTH, GAP_ACROSS, MARGIN] = innerWidth < 480 ? [130, 30, 8] : [224, 48, 16]

const leftOf = ({ column }: Placed) => MARGIN + column * (WIDTH + GAP_ACROSS)
const topOf = ({ row }: Placed) => MARGIN + row * (HEIGHT + GAP_DOWN)

/** An edge keeps to the gaps between columns and rows, so it never runs behind a node. */
function pathOf(from: Placed, to: Placed): string {
  const [x, y] = [leftOf(from) + WIDTH, topOf(from) + HEIGHT / 2]
  const [endX, endY] = [leftOf(to), topOf(to) + HEIGHT / 2]
  const arrow = `H${endX - 2}m-5 -4l5 4l-5 4`
  if (to.parent === from) return `M${x} ${y}h${GAP_ACROSS / 2}V${endY}${arrow}`
  const detour = to.column > from.column + 1 ? `V${topOf(to) - GAP_DOWN / 2}H${endX - GAP_ACROSS / 3}` : ''
  return `M${x} ${y}h${GAP_ACROSS / 4}${detour}V${endY}${arrow}`
}

export function nodeButton(placed: Placed, isMatch: boolean): HTMLButtonElement {
  const { subject, title, detail } = placed.node
  const kind = subject.kind === 'run' ? `${subject.step.layer} ${subject.step.status}` : subject.kind
  const status = subject.kind === 'run' && subject.step.status !== 'complete' && `${subject.step.status} · `
  const text: Child = [h('b', {}, h('bdi', {}, title)), h('small', {}, status, h('bdi', {}, detail))]
  const element = h('button', { type: 'button', class: `node ${kind}${isMatch ? ' match' : ''}` }, text)
  const box = { left: leftOf(placed), top: topOf(placed), width: WIDTH, height: HEIGHT }
  return styled(element, Object.fromEntries(Object.entries(box).map(([side, pixels]) => [side, `${pixels}px`])))
}

/** The chosen node's edges are drawn last, and so on top. */
export function edges(all: readonly Placed[], chosen: Placed): SVGElement {
  const pairs = all.flatMap((from) => from.children.map((to) => [from, to] as const))
  const path = (isChosen: boolean) => {
    const some = pairs.filter((pair) => pair.includes(chosen) === isChosen)
    return svg('path', { class: isChosen && 'chosen', d: some.map(([from, to]) => pathOf(from, to)).join('') })
  }
  const width = Math.max(...all.map(leftOf)) + WIDTH + MARGIN
  const height = Math.max(...all.map(topOf)) + HEIGHT + MARGIN
  return svg('svg', { width, height, 'aria-hidden': 'true' }, path(false), path(true))
}
