// The stored form of a value: a header, an outline in JSON, then blocks of raw bytes.
//
//   format (1 byte) | outline has tags (1 byte) | outline's length (4 bytes, little-endian) | outline | blocks
//
// Whatever JSON would change, or is slow at, stands in the outline as [MARK, tag, detail]. Blocks follow in the order
// of their tags. Plain JSON has no tags, and decodes with one JSON.parse.

import { Buffer } from 'node:buffer'
import { SameworldError } from '../base/errors.ts'
import { parseExactly } from '../base/parse-json.ts'
import { Blocks, LONG_TEXT } from './blocks.ts'
import { type Content, capturedKind, type Members, wrapperNamed } from './kinds.ts'

const FORMAT = 1
const HEADER = 6
const MARK = '$'

export function encode(captured: unknown): Uint8Array {
  const writer = new Writer()
  const outline = writer.outline(captured)
  const json = JSON.stringify(outline)
  const length = Buffer.byteLength(json)
  const bytes = Buffer.allocUnsafe(HEADER + length + writer.blocks.byteLength)
  bytes[0] = FORMAT
  bytes[1] = Object.is(outline, captured) ? 0 : 1
  bytes.writeUInt32LE(length, 2)
  bytes.write(json, HEADER)
  writer.blocks.writeTo(bytes, HEADER + length)
  return bytes
}

export function decode(bytes: Uint8Array): unknown {
  try {
    return new Reader(bytes).read()
  } catch {
    // No cause: JSON.parse quotes the text that it fails on.
    throw new SameworldError('corrupt_record', 'A stored value is damaged, or of another format. Compute it again.')
  }
}

class Writer {
  readonly blocks = new Blocks()

  /** The value itself where it is plain JSON; otherwise a copy with tags. */
  outline(value: unknown): unknown {
    switch (typeof value) {
      case 'string':
        return value.length < LONG_TEXT ? value : this.block(() => this.blocks.addText(value))
      case 'number':
        if (Object.is(value, -0)) return [MARK, 'number', '-0']
        return Number.isFinite(value) ? value : [MARK, 'number', String(value)]
      case 'bigint':
        return [MARK, 'bigint', value.toString(16)]
      case 'undefined':
        return [MARK, 'undefined']
      case 'object':
        return value === null ? null : this.object(value)
      default:
        return value
    }
  }

  private block(add: () => string): unknown[] {
    const before = this.blocks.byteLength
    return [MARK, add(), this.blocks.byteLength - before]
  }

  private object(value: object): unknown {
    const kind = capturedKind(value)
    if (kind === 'array') return this.array(value as unknown[])
    if (kind === 'object') return this.members(value as Members)
    if (kind === 'bare') return [MARK, 'bare', this.members(value as Members)]
    const content = kind.unwrap(value)
    if (kind.holds !== 'bytes') return [MARK, kind.name, this.outline(content)]
    const bytes = content as Uint8Array
    this.blocks.addBytes(bytes)
    return [MARK, kind.name, bytes.length]
  }

  private array(items: unknown[]): unknown[] {
    if (this.blocks.addNumbers(items)) return [MARK, 'numbers', items.length * 8]
    let outline = items
    for (let i = 0; i < items.length; i++) {
      const item = this.outline(items[i])
      if (item === items[i]) continue
      if (outline === items) outline = [...items]
      outline[i] = item
    }
    return items[0] === MARK ? [MARK, 'array', outline] : outline
  }

  private members(members: Members): Members {
    let outline = members
    for (const key of Object.keys(members)) {
      const member = members[key]
      const written = this.outline(member)
      if (written === member) continue
      if (outline === members) outline = { ...members }
      outline[key] = written
    }
    return outline
  }
}

function check(holds: unknown): asserts holds {
  if (!holds) throw new RangeError('Malformed value')
}

class Reader {
  private readonly bytes: Buffer
  private offset = HEADER

  constructor(bytes: Uint8Array) {
    this.bytes = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
  }

  read(): unknown {
    const tagged = this.bytes[1]
    check(this.bytes[0] === FORMAT && (tagged === 0 || tagged === 1))
    const outline: unknown = parseExactly(this.text('utf8', this.bytes.readUInt32LE(2)))
    const value = tagged ? this.revive(outline) : outline
    check(this.offset === this.bytes.length)
    return value
  }

  /** Passes over the next block, and gives its start. */
  private skip(length: unknown): number {
    const start = this.offset
    check(typeof length === 'number' && Number.isInteger(length) && length >= 0 && start + length <= this.bytes.length)
    this.offset += length
    return start
  }

  private text(encoding: BufferEncoding, length: unknown): string {
    check(encoding !== 'utf16le' || Number(length) % 2 === 0)
    return this.bytes.toString(encoding, this.skip(length), this.offset)
  }

  private block(length: unknown): Uint8Array {
    return this.bytes.subarray(this.skip(length), this.offset)
  }

  private revive(outline: unknown): unknown {
    if (typeof outline !== 'object' || outline === null) return outline
    if (Array.isArray(outline)) return outline[0] === MARK ? this.tagged(outline[1], outline[2]) : this.items(outline)
    const members = outline as Members
    // Every key is an own property already, so assigning to `__proto__` is safe.
    for (const key of Object.keys(members)) {
      const member = members[key]
      if (typeof member === 'object') members[key] = this.revive(member)
    }
    return members
  }

  private items(items: unknown[]): unknown[] {
    for (let i = 0; i < items.length; i++) if (typeof items[i] === 'object') items[i] = this.revive(items[i])
    return items
  }

  private tagged(tag: string, detail: unknown): unknown {
    switch (tag) {
      case 'latin1':
      case 'utf16le':
        return this.text(tag, detail)
      case 'undefined':
        return undefined
      case 'number':
        check(detail === '-0' || detail === 'NaN' || detail === 'Infinity' || detail === '-Infinity')
        return Number(detail)
      case 'bigint':
        check(typeof detail === 'string')
        return detail.startsWith('-') ? -BigInt(`0x${detail.slice(1)}`) : BigInt(`0x${detail}`)
      case 'numbers':
        return numbersOf(this.block(detail))
      case 'array':
        check(Array.isArray(detail))
        return this.items(detail)
      case 'bare':
        check(typeof detail === 'object' && !Array.isArray(detail))
        return Object.setPrototypeOf(this.revive(detail), null)
      default:
        return this.builtIn(tag, detail)
    }
  }

  private builtIn(name: string, detail: unknown): object {
    const wrapper = wrapperNamed(name)
    check(wrapper)
    if (wrapper.holds === 'bytes') return wrapper.wrap(this.block(detail))
    const content = this.revive(detail)
    check(wrapper.holds === (Array.isArray(content) ? 'list' : typeof content))
    check(name !== 'Map' || (content as unknown[]).length % 2 === 0)
    return wrapper.wrap(content as Content)
  }
}

function numbersOf(bytes: Uint8Array): number[] {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
  const numbers = new Array<number>(bytes.length / 8)
  for (let i = 0; i < numbers.length; i++) numbers[i] = view.getFloat64(i * 8, true)
  return numbers
}
