// Copies of a captured value that is copied again and again.
import { copy, isObject } from './copy.ts'
import { capturedKind, type Members, MOST_INLINE_MEMBERS } from './kinds.ts'
import { isOwnText } from './text.ts'

type Key = string | number
type Clone = (source: Members) => object

/**
 * How to copy a value, laid out flat. For each container: how to clone it; what to clone; a count of texts, then the key
 * and text of each; a count of containers, then the key and plan of each.
 */
export type Plan = readonly unknown[]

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

export function planOf(captured: unknown): Plan {
  const plan: unknown[] = []
  addToPlan(captured, plan)
  return plan.slice()
}

const cloneArray: Clone = (source) => (source as unknown as unknown[]).slice()

function addToPlan(value: unknown, plan: unknown[]): void {
  const kind = isObject(value) ? capturedKind(value) : undefined
  if (kind !== 'array' && kind !== 'object') return void plan.push(copy, value, 0, 0)
  const source = value as Members
  const keys: Key[] = kind === 'object' ? Object.keys(source) : [...(value as unknown[]).keys()]
  const hasBlank = plan.length < BLANKS_WITHIN && keys.length <= MOST_INLINE_MEMBERS
  const texts = hasBlank && kind === 'object' ? keys.filter((key) => isOwnText(source[key])) : []
  const containers = keys.filter((key) => isObject(source[key]))
  const clone = kind === 'object' ? spreadFor(keys as string[]) : cloneArray
  plan.push(clone, hasBlank ? blankOf(source, keys, [...texts, ...containers]) : source, texts.length)
  for (const key of texts) plan.push(key, source[key])
  plan.push(containers.length)
  for (const key of containers) {
    plan.push(key)
    addToPlan(source[key], plan)
  }
}

/** Copying a small value is mostly waiting for memory, so the first parts of a plan have blanks. */
const BLANKS_WITHIN = 96

/** A stand-in that lies next to the plan and points nowhere else, since V8 reads each member that it clones. */
function blankOf(source: Members, keys: Key[], leftOut: Key[]): object {
  // Only JSON.parse makes an object with all its members in one piece of memory.
  const blank = Array.isArray(source) ? [] : JSON.parse(`{${keys.map((key) => `${JSON.stringify(key)}:null`)}}`)
  for (const key of keys) blank[key] = leftOut.includes(key) ? null : source[key]
  return Array.isArray(blank) ? blank.slice() : blank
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
  for (let left = plan[at++] as number; left > 0; left--) (target as Members)[plan[at++] as string] = plan[at++]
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
