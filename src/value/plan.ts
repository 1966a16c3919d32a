// Copies of a captured value that is copied again and again.
import { copy, isObject } from './copy.ts'
import { capturedKind, type Members, MOST_INLINE_MEMBERS } from './kinds.ts'
import { isOwnText } from './text.ts'

type Key = string | number
type Clone = (source: Members) => object

/**
 * How to copy a value, laid out flat. For each container: how to clone it; what to clone; a count of scalars to set, then
 * the key and value of each; a count of containers, then the key and plan of each.
 */
export type Plan = readonly unknown[]

/**
 * Stand-ins for the first containers of a value, in order. Each has the members that like values have in common, and
 * `null` for the rest. Copying a small value is mostly waiting for memory, and what many plans share is at hand.
 */
export type Blanks = Members[]
const MOST_BLANKS = 12

/** A value that is copied once or twice costs no plan. */
export function copier<T>(captured: T): () => T {
  if (!isObject(captured)) return () => captured
  let plan: Plan | undefined
  let copies = 0
  return () => {
    if (plan === undefined && ++copies > 2) plan = planOf(captured)
    return plan ? (follow(plan) as T) : copy(captured)
  }
}

const cloneArray: Clone = (source) => (source as unknown as unknown[]).slice()
const keysOf = (container: object): Key[] => (Array.isArray(container) ? [...container.keys()] : Object.keys(container))

/** Uses the `blanks` that fit the value, and replaces the others. */
export function planOf(captured: unknown, blanks: Blanks = []): Plan {
  const plan: unknown[] = []
  let blanked = 0
  function add(value: unknown): void {
    const kind = isObject(value) ? capturedKind(value) : undefined
    if (kind !== 'array' && kind !== 'object') return void plan.push(copy, value, 0, 0)
    const source = value as Members
    const keys = keysOf(source)
    const isBlanked = blanked < MOST_BLANKS && keys.length <= MOST_INLINE_MEMBERS
    const original = isBlanked ? blankFor(source, keys, blanks[blanked]) : source
    if (isBlanked) blanks[blanked++] = original
    const scalars = isBlanked
      ? keys.filter((key) => !isObject(source[key]) && original[key] === null && source[key] !== null)
      : []
    const containers = keys.filter((key) => isObject(source[key]))
    plan.push(kind === 'object' ? spreadFor(keys as string[]) : cloneArray, original, scalars.length)
    for (const key of scalars) plan.push(key, source[key])
    plan.push(containers.length)
    for (const key of containers) {
      plan.push(key)
      add(source[key])
    }
  }
  add(captured)
  // Without the spare room that pushing leaves.
  return plan.slice()
}

function blankFor(source: Members, keys: Key[], earlier: Members | undefined): Members {
  const theirs = earlier && Array.isArray(earlier) === Array.isArray(source) ? keysOf(earlier) : undefined
  const like = theirs?.length === keys.length && theirs.every((key, i) => key === keys[i]) ? earlier : undefined
  const isCommon = (key: Key) => Object.is((like ?? source)[key], source[key])
  if (like && keys.every((key) => like[key] === null || isCommon(key))) return like
  // V8 reads each member that it clones, so a blank points to nothing of one value's own.
  const memberAt = (key: Key) =>
    isCommon(key) && !isObject(source[key]) && !isOwnText(source[key]) ? source[key] : null
  if (Array.isArray(source)) return keys.map(memberAt) as unknown as Members
  // Only JSON.parse makes an object with all its members in one piece of memory.
  const blank = JSON.parse(`{${keys.map((key) => `${JSON.stringify(key)}:null`)}}`)
  for (const key of keys) blank[key] = memberAt(key)
  return blank
}

/** The place in the plan being followed. No user code runs meanwhile. */
let at = 0

export function follow(plan: Plan): unknown {
  at = 0
  return nextCopy(plan)
}

function nextCopy(plan: Plan): object {
  const target = (plan[at] as Clone)(plan[at + 1] as Members)
  at += 2
  for (let left = plan[at++] as number; left > 0; left--) (target as Members)[plan[at++] as Key] = plan[at++]
  for (let left = plan[at++] as number; left > 0; left--) {
    const key = plan[at++] as Key
    if (typeof key === 'number') (target as unknown[])[key] = nextCopy(plan)
    else (target as Members)[key] = nextCopy(plan)
  }
  return target
}

// V8 spreads an object about four times faster at a place in the source that has met four shapes at most. So shapes
// are dealt out over many places. These must be separate literals: closures of one function count as one place.
// biome-ignore format: a table
const SPREADS: Clone[] = [
  (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }),
  (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }),
  (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }),
  (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }), (o) => ({ ...o }),
]
const SHAPES_PER_SPREAD = 3
const spreadAnyShape: Clone = (source) => ({ ...source })
/** By a digest of the keys, which may be users' data. Shapes that collide only share a place. */
const spreadByShape = new Map<number, Clone>()

function spreadFor(keys: string[]): Clone {
  if (keys.length > MOST_INLINE_MEMBERS) return spreadAnyShape
  let shape = 0
  for (const key of keys) shape = (shape * 31 + key.length * 131 + (key.charCodeAt(key.length >> 1) || 0)) | 0
  if (!spreadByShape.has(shape) && spreadByShape.size < SPREADS.length * SHAPES_PER_SPREAD) {
    spreadByShape.set(shape, SPREADS[spreadByShape.size % SPREADS.length] as Clone)
  }
  return spreadByShape.get(shape) ?? spreadAnyShape
}
