import { capturedKind, type Members, MOST_INLINE_MEMBERS } from './kinds.ts'

type Clone = (source: Members) => object

const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null

/** A deep copy of a captured value. */
export function copy<T>(captured: T): T {
  return isObject(captured) ? (copyObject(captured) as T) : captured
}

function copyObject(source: object): object {
  if (Array.isArray(source)) return copyItems(source)
  const kind = capturedKind(source)
  if (typeof kind === 'object') {
    const content = kind.unwrap(source)
    return kind.wrap(Array.isArray(content) ? copyItems(content) : content)
  }
  // Spreading makes every key an own property, so that assigning to `__proto__` afterwards is safe.
  const target: Members = kind === 'object' ? { ...source } : Object.assign(Object.create(null), source)
  for (const key in source) {
    const member = (source as Members)[key]
    if (isObject(member) && Object.hasOwn(source, key)) target[key] = copyObject(member)
  }
  return target
}

function copyItems(source: unknown[]): unknown[] {
  const items = source.slice()
  for (let i = 0; i < items.length; i++) {
    const item = items[i]
    if (isObject(item)) items[i] = copyObject(item)
  }
  return items
}

/** How to copy one container: a shallow clone, in which the containers that it holds are then replaced. */
interface Plan {
  readonly key: string | number
  readonly source: Members
  readonly clone: Clone
  readonly firstChild: Plan | undefined
  readonly nextSibling: Plan | undefined
}

/** For a captured value that is copied again and again. A value that is copied once costs no plan. */
export function copier<T>(captured: T): () => T {
  if (!isObject(captured)) return () => captured
  let plan: Plan | undefined
  let copies = 0
  return () => {
    if (plan === undefined && ++copies > 2) plan = planOf(0, captured, undefined)
    return plan ? (follow(plan) as T) : copy(captured)
  }
}

function follow(plan: Plan): object {
  const target = plan.clone(plan.source)
  for (let child = plan.firstChild; child; child = child.nextSibling) {
    if (typeof child.key === 'number') (target as unknown[])[child.key] = follow(child)
    else (target as Members)[child.key] = follow(child)
  }
  return target
}

const cloneArray: Clone = (source) => (source as unknown as unknown[]).slice()

function planOf(key: Plan['key'], value: object, nextSibling: Plan | undefined): Plan {
  const source = value as Members
  const kind = capturedKind(value)
  let clone: Clone = copyObject
  let firstChild: Plan | undefined
  if (kind === 'array' || kind === 'object') {
    const keys = kind === 'object' ? Object.keys(value) : undefined
    clone = keys ? spreadFor(keys) : cloneArray
    for (const step of keys ?? (value as unknown[]).keys()) {
      const member = source[step]
      if (isObject(member)) firstChild = planOf(step, member, firstChild)
    }
  }
  return { key, source, clone, firstChild, nextSibling }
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

/** Freezes a captured value in place. Bytes, Dates, and the membership of a Map or Set cannot be frozen. */
export function freeze<T>(captured: T): T {
  if (!isObject(captured)) return captured
  const kind = capturedKind(captured)
  if (typeof kind === 'string') Object.values(Object.freeze(captured)).forEach(freeze)
  else if (kind.holds === 'list') (kind.unwrap(captured) as unknown[]).forEach(freeze)
  return captured
}
