const BEYOND_LATIN = /[\u0100-\uffff]/

/** Whether one byte holds each character. V8 answers without reading a string that it already keeps that way. */
export function isLatin(text: string): boolean {
  return !BEYOND_LATIN.test(text)
}

/** V8 copies shorter strings itself. */
const SHORTEST_SLICE = 13
/** From here on V8 compares a slice, which it hands to memcmp, faster than a string in one piece. */
const FASTER_AS_SLICE = 1024

/** The same text in memory of its own: a slice would keep the whole of its parent alive. */
export function detach(text: string): string {
  if (text.length < SHORTEST_SLICE) return text
  return text.length < FASTER_AS_SLICE ? [text.slice(0, 1), text.slice(1)].join('') : ` ${text}`.slice(1)
}
