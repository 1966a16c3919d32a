// A captured value laid out flat, in the order in which a candidate is read. Comparing with it asks nothing of the
// captured objects, which halves the cost of `equal` on a request that is written the same way every time.
import { equal } from './equal.ts'
import { capturedKind, hasOnlyItems, hasSymbolKey, type Members, ORDERED_KEY } from './kinds.ts'
import { detach } from './text.ts'

export type Tape = readonly unknown[]

const { hasOwnProperty: hasOwn } = Object.prototype

// A string or other scalar stands for itself. No captured value holds a symbol, so these cannot be taken for one.
/** Then the number of members, and each key with its member. */
const OBJECT = Symbol('object')
/** Then the length, and the items. */
const ARRAY = Symbol('array')
/** An array of small objects, such as messages: as ARRAY, with no OBJECT before each item. */
const ROWS = Symbol('rows')
/** Then a value of a rarer kind, which is left to `equal`. */
const OTHER = Symbol('other')
/** Matches nothing, which leaves the whole value to `equal`. */
const NEVER = Symbol('never')
const UNLIKE = -1

/** Within these bounds, merging the rows and looking for symbol keys once costs half of looking in each. */
const MERGEABLE = { fewestRows: 4, mostRows: 4096, mostKeys: 4 }

/** Shorter text is not worth moving, and longer text is a run of memory by itself. */
const MOVED_TEXT = { shortest: 256, longest: 65_536 }

/** Text that `neighbour` has in the same place, such as a system prompt, is from then on held once for both. */
export function tapeOf(captured: unknown, neighbour: Tape = []): Tape {
  const recorder = new Recorder(neighbour)
  recorder.record(captured)
  // Without the spare room that pushing leaves.
  return recorder.tape.slice()
}

const kindOfPart = (value: unknown) => (typeof value === 'object' && value !== null ? capturedKind(value) : undefined)

class Recorder {
  readonly tape: unknown[] = []
  private readonly neighbour: Tape

  constructor(neighbour: Tape) {
    this.neighbour = neighbour
  }

  record(value: unknown, key?: string): void {
    const { tape } = this
    const kind = kindOfPart(value)
    if (kind === undefined) tape.push(value)
    else if (kind === 'object') {
      tape.push(OBJECT)
      this.members(value as Members)
    } else if (kind === 'array' && typeof (value as unknown[])[0] !== 'number') this.items(value as unknown[])
    // `equal` would ignore its order.
    else if (kind === 'bare' && key === ORDERED_KEY) tape.push(NEVER)
    else tape.push(OTHER, value)
  }

  private items(items: unknown[]): void {
    const asRows = areRows(items)
    this.tape.push(asRows ? ROWS : ARRAY, items.length)
    for (let i = 0; i < items.length; i++) {
      if (asRows) this.members(items[i] as Members)
      else this.record(this.settled(items, i))
    }
  }

  private members(object: Members): void {
    const names = Object.keys(object)
    this.tape.push(names.length)
    for (const name of names) {
      this.tape.push(name)
      this.record(this.settled(object, name), name)
    }
  }

  /**
   * Swaps long text for the same text elsewhere in memory. The collector leaves a value's texts back to front. Fresh
   * copies lie in the order of reading, which takes a third off the comparison of a long conversation.
   */
  private settled(container: object, key: string | number): unknown {
    const part: unknown = Reflect.get(container, key)
    if (typeof part !== 'string' || part.length < MOVED_TEXT.shortest) return part
    const theirs = this.neighbour[this.tape.length]
    const text = theirs === part ? theirs : part.length > MOVED_TEXT.longest ? part : detach(part)
    return Reflect.set(container, key, text) ? text : part
  }
}

function areRows(items: unknown[]): boolean {
  if (items.length < MERGEABLE.fewestRows || items.length > MERGEABLE.mostRows) return false
  if (!items.every((item) => kindOfPart(item) === 'object')) return false
  const names = new Set(items.flatMap((item) => Object.keys(item as Members)))
  // Merging would take `__proto__` for the prototype.
  return names.size <= MERGEABLE.mostKeys && !names.has('__proto__')
}

/** `true` implies `equal`. `false` does not deny it: keys may be in another order, or objects from another realm. */
export function matches(candidate: unknown, tape: Tape): boolean {
  try {
    return read(candidate, tape, 0) === tape.length
  } catch {
    return false
  }
}

/** Gives the position after the value, or UNLIKE. */
function read(candidate: unknown, tape: Tape, start: number): number {
  const expected = tape[start]
  if (typeof expected === 'string') return typeof candidate === 'string' && candidate === expected ? start + 1 : UNLIKE
  if (typeof expected !== 'symbol') return Object.is(candidate, expected) ? start + 1 : UNLIKE
  return readContainer(candidate, expected, tape, start + 1)
}

function readContainer(candidate: unknown, tag: symbol, tape: Tape, start: number): number {
  if (tag === OBJECT) {
    const end = readMembers(candidate, tape, start)
    return end === UNLIKE || hasSymbolKey(candidate as Members) ? UNLIKE : end
  }
  if (tag === ROWS || tag === ARRAY) return readItems(candidate, tag === ROWS, tape, start)
  return tag === OTHER && equal(candidate, tape[start]) ? start + 1 : UNLIKE
}

/** Leaves symbol keys to its caller. */
function readMembers(candidate: unknown, tape: Tape, start: number): number {
  if (typeof candidate !== 'object' || candidate === null || Array.isArray(candidate)) return UNLIKE
  if (Object.getPrototypeOf(candidate) !== Object.prototype) return UNLIKE
  let left = tape[start] as number
  let at = start + 1
  for (const key in candidate) {
    // V8 makes this form of the test free inside for-in, and not Object.hasOwn.
    if (left-- === 0 || key !== tape[at] || !hasOwn.call(candidate, key)) return UNLIKE
    at = read((candidate as Members)[key], tape, at + 1)
    if (at === UNLIKE) return UNLIKE
  }
  return left === 0 ? at : UNLIKE
}

function readItems(candidate: unknown, asRows: boolean, tape: Tape, start: number): number {
  if (!Array.isArray(candidate) || candidate.length !== tape[start]) return UNLIKE
  if (Object.getPrototypeOf(candidate) !== Array.prototype) return UNLIKE
  let at = start + 1
  for (let i = 0; i < candidate.length && at !== UNLIKE; i++) {
    at = asRows ? readMembers(candidate[i], tape, at) : read(candidate[i], tape, at)
  }
  if (at === UNLIKE || !hasOnlyItems(candidate)) return UNLIKE
  return asRows && hasSymbolKey(Object.assign({}, ...candidate)) ? UNLIKE : at
}
