// Four bytes at a time from an encoded copy is several times quicker than a character at a time.
const WORTH_ENCODING = 32
const PIECE = 8192
const encoder = new TextEncoder()
const words = new Int32Array(PIECE)
const bytes = new Uint8Array(words.buffer)

/**
 * Names everything fed to it so far in 53 bits. It is not cryptographic: a
 * collision can misplace a marker, and can never choose an answer.
 */
export class RollingHash {
  #low = 0x243f6a88
  #high = 0x13198a2e

  add(text: string): this {
    if (text.length < WORTH_ENCODING) {
      for (let at = 0; at < text.length; at++) words[at] = text.charCodeAt(at)
      return this.#addWords(text.length, text.length)
    }
    for (let at = 0; at < text.length; at += PIECE) {
      const { written } = encoder.encodeInto(text.slice(at, at + PIECE), bytes)
      bytes[written] = bytes[written + 1] = bytes[written + 2] = 0
      this.#addWords((written + 3) >> 2, text.length)
    }
    return this
  }

  #addWords(count: number, length: number): this {
    let low = Math.imul(this.#low ^ length, 0x9e3779b1) + 1
    let high = this.#high
    for (let at = 0; at < count; at++) {
      low = Math.imul(low ^ (words[at] as number), 0x85ebca6b)
      low ^= low >>> 15
      high = Math.imul(high ^ low, 0xc2b2ae35)
      high ^= high >>> 13
    }
    this.#low = low | 0
    this.#high = high
    return this
  }

  get value(): number {
    return (this.#high >>> 11) * 2 ** 32 + (this.#low >>> 0)
  }
}

/** Names the sequence of one hash and then another. */
export function chain(before: number, next: number): number {
  const high = Math.imul(((before / 2 ** 32) | 0) ^ Math.imul(next | 0, 0x9e3779b1), 0xc2b2ae35)
  const low = Math.imul((before | 0) ^ Math.imul((next / 2 ** 32) | 0, 0x27d4eb2f), 0x85ebca6b) + (high ^ (high >>> 15))
  return ((high ^ Math.imul(low ^ (low >>> 16), 0x165667b1)) >>> 11) * 2 ** 32 + ((low ^ (low >>> 13)) >>> 0)
}
