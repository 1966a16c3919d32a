/**
 * A token count without a tokenizer. Each kind of character costs something where a run of it starts, and something
 * for each character. The costs are a least-squares fit to OpenAI's o200k encoding.
 */
const KINDS: readonly (readonly [start: number, each: number, ...ranges: number[]])[] = [
  [0.3, 0.7, 0, 0xffff], // anything not listed below
  [0.5, 0.23, 0x21, 0x7e], // punctuation
  [0.28, 0.13, 0x61, 0x7a], // lower case
  [0.41, 0.35, 0x41, 0x5a], // upper case
  [1.41, 0.19, 0x30, 0x39], // digits
  [0.05, 0.02, 0x20, 0x20, 0x09, 0x09], // blanks
  [0.68, 0, 0x0a, 0x0a, 0x0d, 0x0d], // line ends
  [0.72, 0.34, 0xa0, 0x36f, 0x1e00, 0x1eff], // accented Latin
  [0, 0.24, 0x370, 0x52f], // Greek, Cyrillic
  [0.3, 0.33, 0x530, 0xe7f], // Hebrew, Arabic, the scripts of India, Thai
  [0.1, 0.57, 0x3040, 0x30ff], // kana
  [0.32, 0.75, 0x4e00, 0x9fff], // Han
  [0.35, 0.54, 0xac00, 0xd7af], // Hangul
  [0.02, 1, 0xd800, 0xdfff], // halves of emoji and rare characters
]

const kindOf = new Uint8Array(0x10000)
/** Indexed by the kind before, times 16, plus this kind. */
const costOf = new Float64Array(256)
KINDS.forEach(([start, each, ...ranges], kind) => {
  for (let at = 0; at < ranges.length; at += 2) kindOf.fill(kind, ranges[at], (ranges[at + 1] as number) + 1)
  for (let before = 0; before < 16; before++) costOf[before * 16 + kind] = before === kind ? each : start + each
})

const NO_KIND = 15
const WINDOWS = 32
const WINDOW = 64

/** Long text is sampled, so the cost of an estimate is bounded. */
export function estimateTokens(text: string): number {
  if (text.length <= WINDOWS * WINDOW) return scan(text, 0, text.length)
  const stride = text.length / WINDOWS
  let sampled = 0
  for (let window = 0; window < WINDOWS; window++) {
    // Windows sit unevenly in their strides, or they could all fall on one column of a table.
    const start = Math.floor(window * stride + ((window * 0.618) % 1) * (stride - WINDOW))
    sampled += scan(text, start, start + WINDOW)
  }
  return (sampled * stride) / WINDOW
}

const SLOTS = 8192
const knownHashes = new Float64Array(SLOTS).fill(Number.NaN)
const knownTokens = new Float64Array(SLOTS)

/** The same estimate, from a small table where `hash` has named this text before. Most of a prompt has been seen. */
export function recallTokens(text: string, hash: number): number {
  if (text.length < WINDOW) return estimateTokens(text)
  const slot = hash & (SLOTS - 1)
  if (knownHashes[slot] !== hash) {
    knownHashes[slot] = hash
    knownTokens[slot] = estimateTokens(text)
  }
  return knownTokens[slot] as number
}

function scan(text: string, start: number, end: number): number {
  let before = start === 0 ? NO_KIND : (kindOf[text.charCodeAt(start - 1)] as number)
  let tokens = 0
  for (let at = start; at < end; at++) {
    const kind = kindOf[text.charCodeAt(at)] as number
    tokens += costOf[before * 16 + kind] as number
    before = kind
  }
  return tokens
}
