import { crc32 } from 'node:zlib'
import { isObject } from '../llm/providers/json.ts'
import { MAX_DEPTH } from '../value/capture.ts'

/** For each UTF-16 unit, a number that it shares with its other cases and accents; -1 until first needed. */
const weights = new Int32Array(0x10000).fill(-1)

function weigh(code: number): number {
  const character = String.fromCharCode(code)
  // Space, accents and the later parts of a Hangul syllable come and go under normalisation.
  const isBlank = /[\s\p{M}\p{Cs}\u1160-\u11ff]/u.test(character)
  const base = character.toUpperCase().toLowerCase().normalize('NFD').charCodeAt(0)
  const weight = isBlank ? 0 : crc32(String(base)) >>> 1
  weights[code] = weight
  return weight
}

const remembered: { text: string; sum: number }[] = []
let longTexts = 0
const units = new Uint16Array(4096)
const unitBytes = Buffer.from(units.buffer)

/**
 * A hash that no normaliser changes, so that a sample by it holds all the spellings of an input or none.
 * NaN for an input too deep to be keyed.
 */
export function familyOf(input: unknown): number {
  longTexts = 0
  const sum = weightOf(input, 0)
  return Number.isNaN(sum) ? sum : Math.imul(sum ^ (sum >>> 15), 0x2c1b3c6d) >>> 0
}

function weightOf(value: unknown, depth: number): number {
  if (typeof value === 'string') return value.length < 100 ? weightOfText(value) : weightOfLongText(value)
  if (typeof value === 'number') return Math.imul(value | 0, 0x9e3779b1)
  if (depth >= MAX_DEPTH) return Number.NaN
  let sum = 0
  if (Array.isArray(value)) for (const item of value) sum += weightOf(item, depth + 1)
  else if (isObject(value)) for (const name in value) sum += weightOf(value[name], depth + 1)
  return Number.isNaN(sum) ? sum : sum | 0
}

/** A system prompt is the same from one request to the next, and comparing is quicker than weighing. */
function weightOfLongText(text: string): number {
  const place = longTexts++ % 8
  const last = remembered[place]
  if (last?.text === text) return last.sum
  const sum = weightOfUnits(text)
  remembered[place] = { text, sum }
  return sum
}

/** Reads the text's units from a buffer, which is several times quicker than from the string. */
function weightOfUnits(text: string): number {
  let sum = 0
  for (let from = 0; from < text.length; from += units.length) {
    const count = unitBytes.write(text.slice(from, from + units.length), 'utf16le') / 2
    sum = (sum + (sumOf(units, count, weights) ?? weightOfText(text.slice(from, from + count)))) | 0
  }
  return sum
}

/** `undefined` if a unit has no weight yet. */
function sumOf(codes: Uint16Array, count: number, table: Int32Array): number | undefined {
  let sum = 0
  let unknown = 0
  for (let at = 0; at < count; at++) {
    const weight = table[codes[at] as number] as number
    sum = (sum + weight) | 0
    unknown |= weight
  }
  return unknown < 0 ? undefined : sum
}

function weightOfText(text: string): number {
  let sum = 0
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at)
    const weight = weights[code] as number
    sum = (sum + (weight < 0 ? weigh(code) : weight)) | 0
  }
  return sum
}
