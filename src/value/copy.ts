import { capturedKind, type Members } from './kinds.ts'

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null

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

/** Freezes a captured value in place. Bytes, Dates, and the membership of a Map or Set cannot be frozen. */
export function freeze<T>(captured: T): T {
  if (!isObject(captured)) return captured
  const kind = capturedKind(captured)
  if (typeof kind === 'string') Object.values(Object.freeze(captured)).forEach(freeze)
  else if (kind.holds === 'list') (kind.unwrap(captured) as unknown[]).forEach(freeze)
  return captured
}
