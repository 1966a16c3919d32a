import { capturedKind, emptyOf, type Members, setMember } from './kinds.ts'

/** A deep copy of a captured value. */
export function copy<T>(captured: T): T {
  return typeof captured === 'object' && captured !== null ? (copyObject(captured) as T) : captured
}

function copyObject(source: object): object {
  if (Array.isArray(source)) return source.map(copy)
  const kind = capturedKind(source)
  if (typeof kind === 'object') {
    const content = kind.unwrap(source)
    return kind.wrap(Array.isArray(content) ? content.map(copy) : content)
  }
  const target = emptyOf(kind as 'object' | 'bare')
  for (const key of Object.keys(source)) setMember(target, key, copy((source as Members)[key]))
  return target
}

/** For a captured value that is copied again and again. */
export function copier<T>(captured: T): () => T {
  return () => copy(captured)
}

/** Freezes a captured value in place. Bytes, and what a Date, Map or Set holds, cannot be frozen. */
export function freeze<T>(captured: T): T {
  if (typeof captured !== 'object' || captured === null) return captured
  const kind = capturedKind(captured)
  if (typeof kind === 'string') Object.values(Object.freeze(captured)).forEach(freeze)
  else if (kind.holds === 'list') (kind.unwrap(captured) as unknown[]).forEach(freeze)
  return captured
}
