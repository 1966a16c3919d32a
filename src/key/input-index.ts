import { equal } from '../value/equal.ts'
import { matches, type Tape, tapeOf } from '../value/tape.ts'
import { answerOf, ask, type Probe, probeBetween, reach } from './probe.ts'

const MAX_BRANCHES = 16
/** A tape costs as much as it saves in a few comparisons, and many items are found once or never. */
const FINDS_BEFORE_TAPE = 2

interface Indexed {
  /** Captured. While it is in the index it stays equal to itself, though its tape may move its texts. */
  readonly input: unknown
  readonly inputHash: string
  /** These two are the index's to set. */
  finds?: number
  tape?: Tape | undefined
}

type Node<T extends Indexed> = Branch<T> | T

/** Has two children at least, by their answers to the probe. */
class Branch<T extends Indexed> {
  readonly probe: Probe
  readonly children = new Map<unknown, Node<T>>()

  constructor(probe: Probe) {
    this.probe = probe
  }
}

/**
 * Finds the item for an input without hashing it: a few probes lead to the only item that it could be, and an exact
 * comparison decides. Probes sit where stored inputs differ, since fixed samples collide on prompts from one template.
 */
export class InputIndex<T extends Indexed> {
  private readonly hashes = new Map<string, T>()
  private root: Node<T> | undefined
  private newestTape: Tape | undefined

  get size(): number {
    return this.hashes.size
  }

  get items(): Iterable<T> {
    return this.hashes.values()
  }

  /** Takes a raw input. `undefined` does not show absence: an item that lies too deep is found by `byHash` alone. */
  find(candidate: unknown): T | undefined {
    let node = this.root
    let path: Probe['path'] | undefined
    let part: unknown
    try {
      while (node instanceof Branch) {
        if (node.probe.path !== path) {
          path = node.probe.path
          part = reach(path, candidate)
        }
        node = node.children.get(answerOf(node.probe, part))
      }
    } catch {
      // A getter threw. Capturing the input will report it.
      return undefined
    }
    return node !== undefined && this.holds(node, candidate) ? node : undefined
  }

  byHash(inputHash: string): T | undefined {
    return this.hashes.get(inputHash)
  }

  /** Replaces an item that has the same hash. */
  add(item: T): void {
    const previous = this.hashes.get(item.inputHash)
    if (previous) this.remove(previous)
    this.hashes.set(item.inputHash, item)
    this.root = withItem(this.root, item, 0)
  }

  /** Does nothing if the item has been replaced or removed. */
  remove(item: T): void {
    if (this.hashes.get(item.inputHash) !== item) return
    this.hashes.delete(item.inputHash)
    this.root = withoutItem(this.root, item)
    if (this.newestTape === item.tape) this.newestTape = undefined
  }

  private holds(item: T, candidate: unknown): boolean {
    if (item.tape !== undefined && matches(candidate, item.tape)) return true
    if (!equal(candidate, item.input)) return false
    item.finds = (item.finds ?? 0) + 1
    if (item.finds === FINDS_BEFORE_TAPE + 1) item.tape = this.newestTape = tapeOf(item.input, this.newestTape)
    return true
  }
}

function withItem<T extends Indexed>(node: Node<T> | undefined, item: T, depth: number, above?: Probe): Node<T> {
  if (node === undefined) return item
  if (node instanceof Branch) {
    const answer = ask(node.probe, item.input)
    node.children.set(answer, withItem(node.children.get(answer), item, depth + 1, node.probe))
    return node
  }
  const probe = depth < MAX_BRANCHES && probeBetween(node.input, item.input)
  if (!probe) return node
  // One array for one path, so that `find` can tell that it is there already.
  const samePlace = above?.path.length === probe.path.length && above.path.every((step, i) => step === probe.path[i])
  const branch = new Branch<T>(samePlace ? { ...probe, path: above.path } : probe)
  branch.children.set(ask(probe, node.input), node).set(ask(probe, item.input), item)
  return branch.children.size === 2 ? branch : node
}

function withoutItem<T extends Indexed>(node: Node<T> | undefined, item: T): Node<T> | undefined {
  if (!(node instanceof Branch)) return node === item ? undefined : node
  const answer = ask(node.probe, item.input)
  const child = withoutItem(node.children.get(answer), item)
  if (child) node.children.set(answer, child)
  else node.children.delete(answer)
  return node.children.size > 1 ? node : node.children.values().next().value
}
