import { equal } from '../value/equal.ts'
import { matches, type Tape, tapeOf } from '../value/tape.ts'
import { answerOf, ask, type Probe, probeBetween, reach } from './probe.ts'

const MAX_BRANCHES = 16
/** A tape costs as much as it saves in a few comparisons, and many items are found once or never. */
const FINDS_BEFORE_TAPE = 2

/** Where a node hangs, so that removing an item need not read its input, which has long left the processor's cache. */
interface Hung {
  parent?: Branch | undefined
  answer?: unknown
}

interface Indexed extends Hung {
  /** Captured. While it is in the index it stays equal to itself, though its tape may move its texts. */
  readonly input: unknown
  readonly inputHash: string
  /** These, and where it hangs, are the index's to set. */
  finds?: number
  tape?: Tape | undefined
}

type Node = Branch | Indexed

/** Has two children at least, by their answers to the probe. */
export class Branch implements Hung {
  readonly probe: Probe
  readonly children = new Map<unknown, Node>()
  parent: Branch | undefined
  answer: unknown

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
  private root: Node | undefined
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
    return node !== undefined && this.holds(node, candidate) ? (node as T) : undefined
  }

  byHash(inputHash: string): T | undefined {
    return this.hashes.get(inputHash)
  }

  /** Replaces an item that has the same hash. */
  add(item: T): void {
    const previous = this.hashes.get(item.inputHash)
    if (previous) this.remove(previous)
    this.hashes.set(item.inputHash, item)
    this.insert(item)
  }

  /** Does nothing if the item has been replaced or removed. */
  remove(item: T): void {
    if (this.hashes.get(item.inputHash) !== item) return
    this.hashes.delete(item.inputHash)
    this.unhang(item)
    if (this.newestTape === item.tape) this.newestTape = undefined
  }

  private holds(item: Indexed, candidate: unknown): boolean {
    if (item.tape !== undefined && matches(candidate, item.tape)) return true
    if (!equal(candidate, item.input)) return false
    item.finds = (item.finds ?? 0) + 1
    if (item.finds === FINDS_BEFORE_TAPE + 1) item.tape = this.newestTape = tapeOf(item.input, this.newestTape)
    return true
  }

  private insert(item: Indexed): void {
    let node = this.root
    let parent: Branch | undefined
    let answer: unknown
    let depth = 0
    for (; node instanceof Branch; node = node.children.get(answer), depth++) {
      parent = node
      answer = ask(node.probe, item.input)
    }
    if (node === undefined) this.hang(item, parent, answer)
    else if (depth < MAX_BRANCHES) this.fork(node, item)
  }

  /** Puts a branch in the place of `held`, if a probe tells the two apart. */
  private fork(held: Indexed, item: Indexed): void {
    const probe = probeBetween(held.input, item.input)
    if (!probe) return
    const [theirs, ours] = [ask(probe, held.input), ask(probe, item.input)]
    if (Object.is(theirs, ours)) return
    const branch = new Branch(withPathOf(held.parent?.probe, probe))
    this.hang(branch, held.parent, held.answer)
    this.hang(held, branch, theirs)
    this.hang(item, branch, ours)
  }

  private hang(node: Node, parent: Branch | undefined, answer: unknown): void {
    node.parent = parent
    node.answer = answer
    if (parent) parent.children.set(answer, node)
    else this.root = node
  }

  private unhang(item: Indexed): void {
    const { parent, answer } = item
    if (this.root === item) this.root = undefined
    if (parent === undefined) return
    item.parent = item.answer = undefined
    parent.children.delete(answer)
    if (parent.children.size === 1)
      this.hang(parent.children.values().next().value as Node, parent.parent, parent.answer)
  }
}

/** One array for one path, so that `find` can tell that it is there already. */
function withPathOf(above: Probe | undefined, probe: Probe): Probe {
  const samePlace = above?.path.length === probe.path.length && above.path.every((step, i) => step === probe.path[i])
  return samePlace ? { ...probe, path: above.path } : probe
}
