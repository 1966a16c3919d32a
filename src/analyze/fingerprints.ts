import { crc32 } from 'node:zlib'
import { createParser } from 'eventsource-parser'
import { type JsonObject, parseJson } from '../llm/providers/json.ts'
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
