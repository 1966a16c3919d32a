// Copies of a captured value that is copied again and again.
import { copy, isObject } from './copy.ts'
import { capturedKind, type Members, MOST_INLINE_MEMBERS } from './kinds.ts'
import { isOwnText } from './text.ts'

type Key = string | number
type Clone = (source: Members) => object

/**
 * How to copy a value, laid out flat. For each container: how to clone it; what to clone; a count of scalars to set, then
 * the key and value of each; a count of containers, then the key and plan of each. For `value = { a: [] }` it is
 * `[spread, value, 0, 1, 'a', slice, value.a, 0, 0]`.
 */
export type Plan = readonly unknown[]

/**
 * What a plan clones for the first containers of its value, in order. Values of one shape share a model, which has the
 * short members that they have in common and `null` for the rest. Copying a small value is mostly waiting for memory, and
 * what many plans share is at hand. A model holds nothing that is not in the value too.
 */
export type Models = Members[]
const MOST_MODELS = 12

/** A value that is copied once or twice costs no plan. */
export function copier<T>(captured: T): () => T {
  if (!isObject(captured)) return () => captured
  let plan: Plan | undefined
  let copies = 0
  return () => {
    if (plan === undefined && ++copies > 2) plan = planOf(captured).plan
    return plan ? (follow(plan) as T) : copy(captured)
  }
}

const cloneArray: Clone = (source) => (source as unknown as unknown[]).slice()
const keysOf = (container: object): Key[] => (Array.isArray(container) ? [...container.keys()] : Object.keys(container))

/** `neighbours` are the models of another value, which may be like this one. */
export function planOf(captured: unknown, neighbours: Models = []): { plan: Plan; models: Models } {
  const plan: unknown[] = []
  const models: Models = []
  function add(value: unknown): void {
    const kind = isObject(value) ? capturedKind(value) : undefined
    if (kind !== 'array' && kind !== 'object') return void plan.push(copy, value, 0, 0)
    const source = value as Members
    const keys = keysOf(source)
    const clone = kind === 'object' ? spreadFor(keys as string[]) : cloneArray
    let model = source
    if (models.length < MOST_MODELS && keys.length <= MOST_INLINE_MEMBERS) {
      const neighbour = neighbours[models.length]
      if (neighbour && hasShapeOf(source, keys, neighbour)) model = sharedModel(source, keys, neighbour, clone)
      models.push(model)
    }
    const scalars = keys.filter((key) => !isObject(source[key]) && !Object.is(model[key], source[key]))
    const containers = keys.filter((key) => isObject(source[key]))
    plan.push(clone, model, scalars.length)
    for (const key of scalars) plan.push(key, source[key])
    plan.push(containers.length)
    for (const key of containers) {
      plan.push(key)
      add(source[key])
    }
  }
  add(captured)
  // Without the spare room that pushing leaves.
  return { plan: plan.slice(), models }
}

function hasShapeOf(source: Members, keys: Key[], other: Members): boolean {
  if (Array.isArray(other) !== Array.isArray(source)) return false
  const otherKeys = keysOf(other)
  return otherKeys.length === keys.length && otherKeys.every((key, i) => key === keys[i])
}

function sharedModel(source: Members, keys: Key[], neighbour: Members, clone: Clone): Members {
  // V8 reads each member that it clones, so long text stays out even where it is the same.
  const uncommon = keys.filter(
    (key) => isOwnText(source[key]) || isObject(source[key]) || !Object.is(neighbour[key], source[key]),
  )
  if (uncommon.every((key) => neighbour[key] === null)) return neighbour
  const model = clone(source) as Members
  for (const key of uncommon) model[key] = null
  return model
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
