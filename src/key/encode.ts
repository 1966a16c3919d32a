// The canonical encoding of a captured value: a header, blocks of bulk data, then an outline in text.
//
//   outline is Latin (1 byte) | the blocks' length (4 bytes, little-endian) | blocks | outline
//
// In the outline every value is a tag, then its length or an end mark, so that it can be read back in one way only.
// The outline gives the length of each block, in order. Changing any of this changes every stored key.
import { Buffer } from 'node:buffer'
import { hash } from 'node:crypto'
import { Blocks, LONG_TEXT } from '../value/blocks.ts'
import { capturedKind, type Members, ORDERED_KEY } from '../value/kinds.ts'

const HEADER = 5
const SCRATCH_BYTES = 256 * 1024
let scratch: Buffer | undefined

/** Text is hashed as UTF-8, which merges lone surrogates: use `hashValue` for text from users. */
export function sha256(data: string | Uint8Array): string {
  return hash('sha256', data, 'hex')
}

export function hashValue(captured: unknown): string {
  return sha256(write(captured, borrow))
}

/** Equal for two captured values exactly when `equal` holds. */
export function canonicalBytes(captured: unknown): Uint8Array {
  return write(captured, Buffer.alloc)
}

function borrow(length: number): Buffer {
  if (length > SCRATCH_BYTES) return Buffer.allocUnsafe(length)
  scratch ??= Buffer.allocUnsafeSlow(SCRATCH_BYTES)
  return scratch.subarray(0, length)
}

function write(captured: unknown, allocate: (length: number) => Buffer): Buffer {
  const blocks = new Blocks()
  const text = outline(captured, false, blocks)
  const bulk = blocks.byteLength
  const encoding = blocks.addText(text)
  const bytes = allocate(HEADER + blocks.byteLength)
  bytes[0] = encoding === 'latin1' ? 1 : 0
  bytes.writeUInt32LE(bulk, 1)
  blocks.writeTo(bytes, HEADER)
  return bytes
}

function outline(value: unknown, ordered: boolean, blocks: Blocks): string {
  switch (typeof value) {
    case 'string':
      if (value.length < LONG_TEXT) return `s${value.length}:${value}`
      return `${blocks.addText(value) === 'latin1' ? 'l' : 'w'}${value.length}:`
    case 'number':
      return Object.is(value, -0) ? 'n-0;' : `n${value};`
    case 'boolean':
      return value ? 't' : 'f'
    case 'bigint':
      return `i${value.toString(16)};`
    case 'undefined':
      return 'u'
    default:
      return value === null ? 'z' : outlineObject(value as object, ordered, blocks)
  }
}

function outlineObject(value: object, ordered: boolean, blocks: Blocks): string {
  const kind = capturedKind(value)
  if (kind === 'array') return outlineItems(value as unknown[], blocks)
  if (typeof kind === 'string') {
    const keys = ordered ? Object.keys(value) : sorted(Object.keys(value))
    let text = `${kind === 'object' ? 'o' : 'b'}${keys.length}:`
    for (const key of keys)
      text += `${key.length}:${key}${outline((value as Members)[key], key === ORDERED_KEY, blocks)}`
    return text
  }
  const content = kind.unwrap(value)
  if (kind.holds !== 'bytes') return `x${kind.name};${outline(content, false, blocks)}`
  const bytes = content as Uint8Array
  blocks.addBytes(bytes)
  return `x${kind.name};${bytes.length}:`
}

function outlineItems(items: unknown[], blocks: Blocks): string {
  if (blocks.addNumbers(items)) return `d${items.length}:`
  let text = `a${items.length}:`
  for (const item of items) text += outline(item, false, blocks)
  return text
}

/** By code unit, in place. For a few keys, insertion is several times faster than `sort`. */
function sorted(keys: string[]): string[] {
  if (keys.length > 12) return keys.sort()
  for (let i = 1; i < keys.length; i++) {
    const key = keys[i] as string
    let at = i
    for (; at > 0 && (keys[at - 1] as string) > key; at--) keys[at] = keys[at - 1] as string
    keys[at] = key
  }
  return keys
}
