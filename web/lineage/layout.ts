/** Places a graph on a grid, left to right. Nodes keep their size however many there are: long runs of siblings fold. */
import { count } from '../format.ts'
import { type GraphNode, groupsOf } from './graph.ts'

export interface Placed {
  readonly node: GraphNode
  readonly children: Placed[]
  /** The deepest of its parents, beside which it stands. */
  parent: Placed | undefined
  column: number
  row: number
}

const FIRST_SHOWN = 3
const UNFOLDED_AT_ONCE = 20

/** `unfolded` counts how often each fold has been opened. */
function folded(parent: GraphNode, kept: ReadonlySet<GraphNode>, unfolded: ReadonlyMap<string, number>): GraphNode[] {
  const groups = groupsOf(
    parent.children.filter((child) => kept.has(child)),
    ({ group }) => group,
  )
  return groups.flatMap(([group, siblings]) => {
    const fold = `${parent.id} ${group}`
    const shown = FIRST_SHOWN + UNFOLDED_AT_ONCE * (unfolded.get(fold) ?? 0)
    // A fold of one would take the room of what it hides.
    if (siblings.length <= shown + 1) return siblings
    const hidden = siblings.slice(shown)
    const subject = { kind: 'more', fold, hidden } as const
    const title = `${count(hidden.length)} more`
    return [...siblings.slice(0, shown), { id: fold, subject, title, detail: group, group, children: [] }]
  })
}

/** In reading order, the root first. */
export function layOut(root: GraphNode, kept: ReadonlySet<GraphNode>, unfolded: ReadonlyMap<string, number>): Placed[] {
  const known = new Map<GraphNode, Placed>()
  const childrenFirst: Placed[] = []
  function visit(node: GraphNode): Placed {
    const seen = known.get(node)
    if (seen) return seen
    const placed: Placed = { node, children: [], parent: undefined, column: 0, row: 0 }
    known.set(node, placed)
    placed.children.push(...folded(node, kept, unfolded).map(visit))
    childrenFirst.push(placed)
    return placed
  }
  const top = visit(root)

  // Every node goes to the right of all its parents, so every edge points one way.
  for (const parent of childrenFirst.reverse()) {
    for (const child of parent.children) {
      if (child.column <= parent.column + 1) Object.assign(child, { column: parent.column + 1, parent })
    }
  }

  const ordered: Placed[] = []
  let rows = 0
  function assignRows(placed: Placed): void {
    placed.row = rows
    ordered.push(placed)
    const own = placed.children.filter(({ parent }) => parent === placed)
    if (own.length === 0) rows++
    own.forEach(assignRows)
  }
  assignRows(top)
  return ordered
}
