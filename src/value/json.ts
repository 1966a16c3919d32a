import { Buffer, isUtf8 } from 'node:buffer'

const DEEPEST = 64
/** About what the punctuation and a number take. */
const NODE_SIZE = 8

/**
 * A stored value as JSON of about `size` characters at most. What JSON would drop or refuse becomes
 * `{ $type, value }`. Bytes have `size`, and `text` in place of a base64 `value` when they are UTF-8. `omitted` counts
 * the characters, bytes or members that did not fit: `{ $type: 'String', value, omitted }` for text, and
 * `{ $type: 'Omitted', omitted }` as the last item of a list, or as the member `…` of an object.
 */
export function boundedJson(root: unknown, size = Infinity): unknown {
  const deepest = size === Infinity ? Infinity : DEEPEST
  let room = size
  const take = (wanted: number) => {
    const taken = Math.max(0, Math.min(wanted, room))
    room -= taken
    return taken
  }
  const rest = (omitted: number) => ({ $type: 'Omitted', omitted })

  function text(value: string) {
    const kept = take(value.length)
    return kept === value.length
      ? value
      : { $type: 'String', value: value.slice(0, kept), omitted: value.length - kept }
  }

  function bytes($type: string, all: Buffer) {
    const kept = all.subarray(0, take(all.length))
    const isText = $type === 'Uint8Array' || $type === 'Buffer' ? isUtf8(all) : false
    const content = isText ? { text: kept.toString() } : { value: kept.toString('base64') }
    return { $type, size: all.length, ...content, omitted: all.length - kept.length || undefined }
  }

  function list(items: Iterable<unknown>, length: number, depth: number): unknown[] {
    const kept: unknown[] = []
    for (const item of items) {
      if (room <= 0 || depth > deepest) return [...kept, rest(length - kept.length)]
      kept.push(convert(item, depth + 1))
    }
    return kept
  }

  function members(value: object, depth: number): object {
    const all = Object.entries(value)
    const kept: [string, unknown][] = []
    for (const [name, member] of all) {
      if (take(name.length + 1) <= name.length || depth > deepest) break
      kept.push([name, convert(member, depth + 1)])
    }
    if (kept.length < all.length) kept.push(['…', rest(all.length - kept.length)])
    return Object.fromEntries(kept)
  }

  function convert(value: unknown, depth: number): unknown {
    take(NODE_SIZE)
    if (typeof value === 'string') return text(value)
    if (typeof value === 'bigint') return { $type: 'BigInt', value: text(String(value)) }
    if (typeof value === 'number' && !Number.isFinite(value)) return { $type: 'Number', value: String(value) }
    if (typeof value !== 'object' || value === null) return value
    if (Array.isArray(value)) return list(value, value.length, depth)
    const $type: string = Object.getPrototypeOf(value)?.constructor.name ?? 'Object'
    if (value instanceof Map || value instanceof Set) return { $type, value: list(value, value.size, depth) }
    if (value instanceof Date) return { $type, value: value.toJSON() }
    if (value instanceof URL || value instanceof RegExp) return { $type, value: text(String(value)) }
    if (value instanceof ArrayBuffer) return bytes($type, Buffer.from(value))
    if (ArrayBuffer.isView(value)) return bytes($type, Buffer.from(value.buffer, value.byteOffset, value.byteLength))
    return members(value, depth)
  }

  return convert(root, 0)
}
