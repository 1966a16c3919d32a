import type { Buffer } from 'node:buffer'
import { isLatin } from './text.ts'

/** From these lengths on, text and lists of numbers cost less as raw bytes than spelt out. Both are stored format. */
export const LONG_TEXT = 512
const LONG_NUMBERS = 32

/** Neither loses a lone surrogate, as UTF-8 would, and both are a plain copy of what V8 holds. */
export type TextEncoding = 'latin1' | 'utf16le'

/** Bulk data, gathered while a value is walked and then written in one run. */
export class Blocks {
  byteLength = 0
  private readonly blocks: (Uint8Array | { text: string; encoding: TextEncoding })[] = []

  addBytes(bytes: Uint8Array): void {
    this.blocks.push(bytes)
    this.byteLength += bytes.length
  }

  addText(text: string): TextEncoding {
    const encoding = isLatin(text) ? 'latin1' : 'utf16le'
    this.blocks.push({ text, encoding })
    this.byteLength += encoding === 'latin1' ? text.length : 2 * text.length
    return encoding
  }

  /** Adds the list only if it is long and all numbers. NaN does not count, since its bytes vary. */
  addNumbers(list: unknown[]): boolean {
    if (list.length < LONG_NUMBERS || typeof list[0] !== 'number') return false
    const numbers = new Float64Array(list.length)
    for (let i = 0; i < list.length; i++) {
      const item = list[i]
      if (typeof item !== 'number' || Number.isNaN(item)) return false
      numbers[i] = item
    }
    this.addBytes(new Uint8Array(numbers.buffer))
    return true
  }

  writeTo(target: Buffer, start: number): void {
    let offset = start
    for (const block of this.blocks) {
      if ('text' in block) offset += target.write(block.text, offset, block.encoding)
      else {
        target.set(block, offset)
        offset += block.length
      }
    }
  }
}
