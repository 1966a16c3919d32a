import { hashValue } from '../key/encode.ts'

/** 64 bits that are equal for inputs which the cache takes for the same. */
export interface Key {
  readonly high: number
  readonly low: number
}

const LONGEST_SHORT_TEXT = 256

/** Parsed JSON is what `capture` would make of it already. */
export function keyOf(input: unknown): Key {
  if (typeof input === 'string' && input.length <= LONGEST_SHORT_TEXT) return keyOfText(input)
  const hex = hashValue(input)
  return { high: wordOf(hex, 0), low: wordOf(hex, 8) }
}

/** To the cache, texts are the same only if every unit is. For a short one, SHA-256 costs more than parsing its line. */
function keyOfText(text: string): Key {
  let high = Math.imul(text.length + 1, 0x6a09e667)
  let low = 0x3c6ef372
  for (let at = 0; at < text.length; at += 2) {
    const second = at + 1 < text.length ? text.charCodeAt(at + 1) : 0
    low = Math.imul(low ^ text.charCodeAt(at) ^ (second << 16), 0x9e3779b1)
    low ^= low >>> 15
    high = Math.imul(high ^ low, 0x85ebca6b)
    high ^= high >>> 13
  }
  return { high, low }
}

/** Eight hex digits as a number. `parseInt` on a slice takes several times as long. */
function wordOf(hex: string, from: number): number {
  let word = 0
  for (let at = from; at < from + 8; at++) {
    const code = hex.charCodeAt(at)
    word = (word << 4) | ((code & 15) + (code >> 6) * 9)
  }
  return word
}
