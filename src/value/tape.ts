// A captured value laid out flat, in the order in which a candidate is read. Comparing with it asks nothing of the
// captured objects, which halves the cost of `equal` on a request that is written the same way every time.
import { equal } from './equal.ts'
import { capturedKind, hasOnlyItems, hasSymbolKey, type Members, ORDERED_KEY } from './kinds.ts'

export type Tape = readonly unknown[]

const { hasOwnProperty: hasOwn } = Object.prototype

// A string or other scalar stands for itself. No captured value holds a symbol, so these cannot be taken for one.
/** Then each key and its member, then END. */
const OBJECT = Symbol('object')
const END = Symbol('end')
/** Then the length, and the items from the last, where conversations differ. */
const ARRAY = Symbol('array')
/** Then a value of a rarer kind, which is left to `equal`. */
const OTHER = Symbol('other')
const UNLIKE = -1

export function tapeOf(captured: unknown): Tape {
  const tape: unknown[] = []
  record(captured, tape)
  // Without the spare room that pushing leaves.
  return tape.slice()
}

function record(value: unknown, tape: unknown[], key?: string): void {
  const kind = typeof value === 'object' && value !== null ? capturedKind(value) : undefined
  if (kind === undefined) tape.push(value)
  else if (kind === 'object') {
    tape.push(OBJECT)
    for (const [name, member] of Object.entries(value as Members)) {
      tape.push(name)
      record(member, tape, name)
    }
    tape.push(END)
  } else if (kind === 'array' && typeof (value as unknown[])[0] !== 'number') {
    const items = value as unknown[]
    tape.push(ARRAY, items.length)
    for (let i = items.length - 1; i >= 0; i--) record(items[i], tape)
  } else if (kind === 'bare' && key === ORDERED_KEY) {
    // `equal` would ignore its order. END matches nothing, which leaves the whole value to `equal`.
    tape.push(END)
  } else tape.push(OTHER, value)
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
  if (typeof candidate !== 'object' || candidate === null) return UNLIKE
  if (expected === OBJECT) return readMembers(candidate as Members, tape, start + 1)
  if (expected === ARRAY) return readItems(candidate, tape, start + 1)
  return expected === OTHER && equal(candidate, tape[start + 1]) ? start + 2 : UNLIKE
}

function readMembers(candidate: Members, tape: Tape, start: number): number {
  if (Object.getPrototypeOf(candidate) !== Object.prototype || Array.isArray(candidate)) return UNLIKE
  let at = start
  for (const key in candidate) {
    const expected = tape[at]
    if (typeof expected !== 'string' || key !== expected || !hasOwn.call(candidate, key)) return UNLIKE
    at = read(candidate[key], tape, at + 1)
    if (at === UNLIKE) return UNLIKE
  }
  return tape[at] === END && !hasSymbolKey(candidate) ? at + 1 : UNLIKE
}

function readItems(candidate: object, tape: Tape, start: number): number {
  if (!Array.isArray(candidate) || candidate.length !== tape[start]) return UNLIKE
  if (Object.getPrototypeOf(candidate) !== Array.prototype) return UNLIKE
  let at = start + 1
  for (let i = candidate.length - 1; i >= 0 && at !== UNLIKE; i--) at = read(candidate[i], tape, at)
  return at !== UNLIKE && hasOnlyItems(candidate) ? at : UNLIKE
}
