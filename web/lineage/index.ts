import type { Me, Trail } from '../api.ts'
import { card, note } from '../components/parts.ts'
import { loaded } from '../components/states.ts'
import { type Child, fill, h } from '../dom.ts'
import { inWords, plural } from '../format.ts'
import { ownerOf } from '../route.ts'
import type { Context } from '../view.ts'
import { detailsOf } from './details.ts'
import { edges, nodeButton } from './drawing.ts'
import { type GraphNode, groupsOf, hasText, leadingTo, nodesOf } from './graph.ts'
import { layOut, type Placed } from './layout.ts'

const SEARCHED_FROM = 12

/** `run` is an entry's key or a run's id. */
export function lineage({ api, me, route }: Context, run: string): HTMLElement {
  const content = loaded(async () => explorer(await api.get(`lineage/${run}`, ownerOf(route)), me))
  return card('Lineage', content)
}

function explorer(trail: Trail, me: Me): Child {
  const nodes = nodesOf(trail)
  const [root] = nodes
  if (root === undefined || nodes.length === 1) return note('It called no other task, and named no evidence.')
  const unfolded = new Map<string, number>()
  const [lines, layer] = [h('div'), h('div')]
  const details = h('aside', { class: 'step', 'aria-label': 'Chosen step' })
  const found = h('span', { class: 'muted', role: 'status' })
  const search = h('input', { type: 'search', 'aria-label': 'Find a step', placeholder: 'Find a step' })
  let buttons = new Map<Placed, HTMLElement>()

  function choose(chosen: Placed): void {
    // The graph is one stop for the Tab key. The arrow keys move within it.
    for (const [placed, element] of buttons) {
      element.tabIndex = placed === chosen ? 0 : -1
      element.ariaCurrent = String(placed === chosen)
    }
    fill(lines, edges([...buttons.keys()], chosen))
    const hint = note('Choose a step to see its input, versions and cost.')
    fill(details, chosen.node === root || chosen.node.subject.kind === 'more' ? hint : detailsOf(chosen.node, me))
  }

  function draw(top: GraphNode, focusOn?: GraphNode): void {
    const text = search.value.trim()
    const all = layOut(top, leadingTo(nodes, text), unfolded)
    buttons = new Map(all.map((placed) => [placed, nodeButton(placed, text !== '' && hasText(placed.node, text))]))
    for (const [placed, element] of buttons) {
      element.addEventListener('focus', () => choose(placed))
      element.addEventListener('click', () => press(top, placed))
      element.addEventListener('keydown', (event) => {
        const next = neighbourOf(placed, all, event.key)
        if (next === undefined) return
        event.preventDefault()
        buttons.get(next)?.focus()
      })
    }
    fill(layer, [...buttons.values()])
    fill(found, text !== '' && `${nodes.filter((node) => hasText(node, text)).length} found`)
    const chosen = all.find(({ node }) => node === focusOn) ?? (all[0] as Placed)
    choose(chosen)
    if (focusOn) buttons.get(chosen)?.focus()
  }

  function press(top: GraphNode, placed: Placed): void {
    const { subject } = placed.node
    if (subject.kind === 'more') {
      unfolded.set(subject.fold, (unfolded.get(subject.fold) ?? 0) + 1)
      draw(top, subject.hidden[0])
    } else choose(placed)
  }

  search.addEventListener('input', () => draw(root))
  draw(root)
  const graph = h('div', { class: 'graph', role: 'group', 'aria-label': 'Lineage graph' }, lines, layer)
  return [
    h('div', { class: 'graph-head' }, legendOf(nodes), nodes.length >= SEARCHED_FROM && [found, search]),
    graph,
    details,
    omissionsOf(trail),
  ]
}

function neighbourOf(placed: Placed, all: readonly Placed[], key: string): Placed | undefined {
  const column = all.filter((other) => other.column === placed.column)
  const at = column.indexOf(placed)
  const moves = {
    ArrowLeft: placed.parent,
    ArrowRight: placed.children[0],
    ArrowUp: column[at - 1],
    ArrowDown: column[at + 1],
    Home: all[0],
  }
  return moves[key as keyof typeof moves]
}

function legendOf(nodes: readonly GraphNode[]): HTMLElement {
  const kinds = groupsOf(nodes, ({ subject }) => (subject.kind === 'run' ? subject.step.layer : subject.kind))
  const keys = kinds.map(([kind, { length }]) =>
    h('span', {}, h('span', { class: `swatch ${kind}` }), inWords(kind), h('b', {}, String(length))),
  )
  return h('p', { class: 'legend' }, keys)
}

function omissionsOf({ steps, omitted }: Trail): Child {
  const sources = steps.reduce((sum, step) => sum + (step.omitted?.ownEvidence ?? 0), 0)
  const parts = [omitted?.steps && plural(omitted.steps, 'more run'), sources && plural(sources, 'more source')]
  const left = parts.filter(Boolean).join(' and ')
  return left !== '' && note(`Not drawn: ${left}. The command sameworld lineage lists them all.`)
}
