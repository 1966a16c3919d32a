const BEYOND_LATIN = /[\u0100-\uffff]/

/** Whether one byte holds each character. V8 answers without reading a string that it already keeps that way. */
export function isLatin(text: string): boolean {
  return !BEYOND_LATIN.test(text)
}

/** V8 copies shorter strings itself. */
const SHORTEST_SLICE = 13

/** Whether a part of a captured value is text that `detach` made for it alone. */
export const isOwnText = (part: unknown): boolean => typeof part === 'string' && part.length >= SHORTEST_SLICE

/**
 * The same text in memory of its own: a slice would keep the whole of its parent alive. Joining gives a string in one
 * piece, which V8 also compares fastest.
 */
export function detach(text: string): string {
  return text.length < SHORTEST_SLICE ? text : [text.slice(0, 1), text.slice(1)].join('')
}
