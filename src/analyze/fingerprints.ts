import { crc32 } from 'node:zlib'
import { createParser } from 'eventsource-parser'
import { isObject, type JsonObject, parseJson } from '../llm/providers/json.ts'
import { MAX_DEPTH } from '../value/capture.ts'

/** What a provider makes anew for every answer, or says about it rather than in it. */
const INCIDENTAL = new Set(
  (
    'id call_id item_id tool_call_id toolCallId request_id responseId created created_at completed_at createTime usage ' +
    'usageMetadata usage_metadata response_metadata system_fingerprint service_tier model modelVersion object type role ' +
    'index sequence_number obfuscation signature thoughtSignature encrypted_content logprobs avgLogprobs metadata user'
  ).split(' '),
)
/** Members that mark a provider's answer. In an application's own, an `id` may be the very answer. */
const FROM_PROVIDER = ['choices', 'role', 'candidates', 'usage', 'toolCallId', 'function_call']
const NATIVE_FROM = 48

export const isEventStream = (text: string) => /^\s*(data|event):/.test(text)

/** A 32-bit hash that is never zero. */
export const hashText = (text: string) => mixText(text, 1) | 0 || 1

/** Equal for answers that say the same, however they were chunked. Zero if the answer says nothing. */
export function answerHash(answer: unknown): number {
  if (typeof answer !== 'string' || !isEventStream(answer)) return mix(answer, 0, false, 0) | 0
  let hash = 0
  const onEvent = ({ data }: { data: string }) => {
    // A piece of text may end anywhere, and CRC-32 runs on across the pieces.
    hash = mixPieces(parseJson(data), hash, 0)
  }
  createParser({ onEvent }).feed(`${answer}\n\n`)
  return hash | 0
}

function mixText(text: string, from: number): number {
  if (text.length >= NATIVE_FROM) return crc32(text, from >>> 0)
  let hash = from
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ (hash >>> 15) ^ text.charCodeAt(at), 0x2c1b3c6d) + 1
  return hash
}

function mix(value: unknown, from: number, fromProvider: boolean, depth: number): number {
  if (typeof value === 'string') return mixText(value, from)
  if (value === null || value === undefined || depth > MAX_DEPTH) return from
  if (typeof value !== 'object') return mixText(`${value};`, from)
  let hash = from
  if (Array.isArray(value)) {
    for (const item of value) hash = mix(item, Math.imul(hash, 31), fromProvider, depth + 1)
    return hash
  }
  const members = value as JsonObject
  const skips = fromProvider || FROM_PROVIDER.some((name) => members[name] !== undefined)
  // A sum, so that the order of members does not count.
  for (const name in members) {
    if (skips && INCIDENTAL.has(name)) continue
    const isArguments = name === 'arguments' || name === 'input' || name === 'args'
    const member = mix(members[name], 0, skips && !isArguments, depth + 1)
    if (member !== 0) hash = (hash + mixText(name, member)) | 0
  }
  return hash
}

function mixPieces(value: unknown, from: number, depth: number): number {
  if (typeof value === 'string') return crc32(value, from)
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return from
  const parts = Object.entries(value).filter(([name]) => !INCIDENTAL.has(name))
  return parts.reduce((hash, [, part]) => mixPieces(part, hash, depth + 1), from)
}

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
