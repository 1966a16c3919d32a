import { equal } from '../value/equal.ts'
import { ask, type Probe, probeBetween } from './probe.ts'

const MAX_BRANCHES = 16

interface Indexed {
  /** Captured, and never changed while it is in the index. */
  readonly input: unknown
  readonly inputHash: string
}

/** Has two children at least, by their answers to the probe. */
class Branch<T> {
  readonly probe: Probe
  readonly children = new Map<unknown, Branch<T> | T>()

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
  private root: Branch<T> | T | undefined

  get size(): number {
    return this.hashes.size
  }

  /** Takes a raw input. `undefined` does not show absence: an item that lies too deep is found by `byHash` alone. */
  find(candidate: unknown): T | undefined {
    let node = this.root
    try {
      while (node instanceof Branch) node = node.children.get(ask(node.probe, candidate))
    } catch {
      // A getter threw. Capturing the input will report it.
      return undefined
    }
    return node !== undefined && equal(candidate, node.input) ? node : undefined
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
  }
}

function withItem<T extends Indexed>(node: Branch<T> | T | undefined, item: T, depth: number): Branch<T> | T {
  if (node === undefined) return item
  if (node instanceof Branch) {
    const answer = ask(node.probe, item.input)
    node.children.set(answer, withItem(node.children.get(answer), item, depth + 1))
    return node
  }
  const probe = depth < MAX_BRANCHES && probeBetween(node.input, item.input)
  if (!probe) return node
  const branch = new Branch<T>(probe)
  branch.children.set(ask(probe, node.input), node).set(ask(probe, item.input), item)
  return branch.children.size === 2 ? branch : node
}

function withoutItem<T extends Indexed>(node: Branch<T> | T | undefined, item: T): Branch<T> | T | undefined {
  if (!(node instanceof Branch)) return node === item ? undefined : node
  const answer = ask(node.probe, item.input)
  const child = withoutItem(node.children.get(answer), item)
  if (child) node.children.set(answer, child)
  else node.children.delete(answer)
  return node.children.size > 1 ? node : node.children.values().next().value
}
