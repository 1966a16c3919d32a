/**
 * Names everything fed to it so far in 53 bits, at any point and with no allocation. It is not cryptographic: a
 * collision can misplace a marker, and can never choose an answer.
 */
export class RollingHash {
  #low = 0x243f6a88
  #high = 0x13198a2e

  add(text: string, start = 0, end = text.length): this {
    let low = Math.imul(this.#low ^ (end - start), 0x9e3779b1)
    let high = this.#high
    for (let at = start; at < end; at += 2) {
      const pair = text.charCodeAt(at) | (at + 1 < end ? text.charCodeAt(at + 1) << 16 : 0)
      low = Math.imul(low ^ pair, 0x85ebca6b)
      low ^= low >>> 15
      high = Math.imul(high ^ low, 0xc2b2ae35)
      high ^= high >>> 13
    }
    this.#low = low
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
