import { Buffer } from 'node:buffer'
import {
  capturedKind,
  hasExtras,
  hasOnlyItems,
  hasSymbolKey,
  kindOf,
  type Members,
  ORDERED_KEY,
  type Wrapper,
} from './kinds.ts'

const { hasOwnProperty: hasOwn } = Object.prototype

/**
 * Whether capturing `candidate` as an input would succeed and give the key of `captured`. The walk follows
 * `captured`, so it ends whatever the candidate is.
 */
export function equal(candidate: unknown, captured: unknown): boolean {
  try {
    return same(candidate, captured, false)
  } catch {
    // A getter or proxy threw, so capturing would fail too.
    return false
  }
}

function same(candidate: unknown, captured: unknown, ordered: boolean): boolean {
  if (typeof captured === 'string') return typeof candidate === 'string' && candidate === captured
  if (typeof captured !== 'object' || captured === null) return Object.is(candidate, captured)
  if (typeof candidate !== 'object' || candidate === null) return false
  const kind = kindOf(candidate)
  if (kind !== capturedKind(captured)) return false
  if (kind === 'array')
    return sameItems(candidate as unknown[], captured as unknown[]) && hasOnlyItems(candidate as unknown[])
  if (typeof kind === 'string') return sameMembers(candidate as Members, captured as Members, ordered)
  return sameContent(candidate, captured, kind)
}

function sameMembers(candidate: Members, captured: Members, ordered: boolean): boolean {
  const keys = Object.keys(captured)
  let count = 0
  for (const key in candidate) {
    // V8 makes this form of the test free inside for-in, and not Object.hasOwn.
    if (!hasOwn.call(candidate, key)) continue
    if (key !== keys[count++] && (ordered || !hasOwn.call(captured, key))) return false
    if (!same(candidate[key], captured[key], key === ORDERED_KEY)) return false
  }
  return count === keys.length && !hasSymbolKey(candidate)
}

/** From the end, where conversations differ. */
function sameItems(candidate: unknown[], captured: unknown[]): boolean {
  if (candidate.length !== captured.length) return false
  for (let i = captured.length - 1; i >= 0; i--) if (!same(candidate[i], captured[i], false)) return false
  return true
}

function sameContent(candidate: object, captured: object, wrapper: Wrapper): boolean {
  if (hasExtras(candidate, wrapper)) return false
  const a = wrapper.unwrap(candidate)
  const b = wrapper.unwrap(captured)
  if (Array.isArray(a) && Array.isArray(b)) return sameItems(a, b)
  return wrapper.holds === 'bytes' ? Buffer.compare(a as Uint8Array, b as Uint8Array) === 0 : Object.is(a, b)
}
