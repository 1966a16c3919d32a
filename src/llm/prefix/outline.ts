import { SameworldError } from '../../base/errors.ts'
import { isObject, type JsonObject, textOf } from '../providers/json.ts'
import { isInstruction, type Part, partsOf } from './parts.ts'
import type { PromptRequest } from './request.ts'
import { chain, RollingHash } from './rolling-hash.ts'
import type { PrefixRules } from './rules.ts'
import { recallTokens } from './tokens.ts'

/** A place at which a prefix can end. */
export interface Point {
  /** Of everything up to here. */
  readonly hash: number
  /** Up to here, estimated. */
  readonly tokens: number
}

export interface Block extends Point {
  readonly part: Part
  /** Of this part alone. */
  readonly ownHash: number
  /** The marker that the request already has here. */
  readonly marker: JsonObject | undefined
}

export interface Outline extends PromptRequest {
  readonly blocks: readonly Block[]
  readonly tokens: number
}

export interface OutlineOptions {
  /** Keeps the prefixes of one scope apart from another's. */
  readonly scope?: string | undefined
  /** Also collects the points inside long texts, for caches that do not need a block to end. */
  readonly steps?: Point[] | undefined
}

export const MARKER_FIELDS = ['cache_control', 'prompt_cache_breakpoint']
const TEXT_TYPES = ['text', 'input_text', 'output_text']
const IMAGE_TYPES = ['image', 'image_url', 'input_image', 'computer_screenshot']
const FILE_TYPES = ['document', 'file', 'input_file', 'input_audio']
const FORMAT_FIELDS = ['response_format', 'format']
const STEP_CHARS = 512
const MESSAGE_TOKENS = 4
const LOW_DETAIL_TOKENS = 85
/** Encoded files differ too much for more than an order of magnitude. */
const FILE_CHARS_PER_TOKEN = 50
const DEEPEST = 500

/** Reduces a request to the hash and size of each of its prefixes. Markers, and a string made a block, change neither. */
export function outlineOf(request: PromptRequest, rules: PrefixRules, options: OutlineOptions = {}): Outline {
  const reader = new Reader(rules, options)
  const blocks = partsOf(request, rules).map((part) => reader.read(part))
  return { ...request, blocks, tokens: blocks.at(-1)?.tokens ?? 0 }
}

class Reader {
  readonly #rules: PrefixRules
  readonly #steps: Point[] | undefined
  #hash = new RollingHash()
  #before: number
  #tokens = 0
  #hasTools = false
  #marker: JsonObject | undefined

  constructor(rules: PrefixRules, { scope = '', steps }: OutlineOptions) {
    this.#rules = rules
    this.#steps = steps
    this.#before = this.#hash.add(scope).value
  }

  read(part: Part): Block {
    this.#marker = undefined
    this.#hash = new RollingHash()
    if (part.role === 'tools' && !this.#hasTools) this.#tokens += this.#rules.toolUseTokens
    this.#hasTools ||= part.role === 'tools'
    if (part.role === 'setting') {
      this.#hash.add(part.path.join('.'))
      this.#value(part.value, FORMAT_FIELDS.includes(part.path.at(-1) as string), 0)
    } else {
      if (part.opens) {
        this.#hash.add(part.role)
        this.#tokens += MESSAGE_TOKENS
        this.#fields(part.opens, true, 0)
      }
      this.#block(part.value, 0)
    }
    const ownHash = this.#hash.value
    this.#before = chain(this.#before, ownHash)
    const block = { hash: this.#before, ownHash, tokens: Math.round(this.#tokens), part, marker: this.#marker }
    this.#steps?.push(block)
    return block
  }

  #block(block: unknown, depth: number): void {
    if (!isObject(block) || depth > DEEPEST) {
      this.#value(block, true, depth)
      return
    }
    const media = mediaTokens(block, this.#rules)
    this.#tokens += media ?? 0
    this.#fields(block, media === undefined, depth)
  }

  /** The order of a block's own fields does not reach the model. Inside a schema or a tool's input it does. */
  #fields(block: JsonObject, counted: boolean, depth: number): void {
    for (const name of Object.keys(block).sort()) {
      const value = block[name]
      if (value == null || (name === 'type' && TEXT_TYPES.includes(value as string))) continue
      // Only here, by position: a schema may well have a property of the same name.
      if (MARKER_FIELDS.includes(name)) {
        this.#marker = isObject(value) ? value : {}
        continue
      }
      if (name !== 'text') this.#hash.add(name)
      if (name === 'content' && Array.isArray(value)) for (const inner of value) this.#block(inner, depth + 1)
      else this.#value(value, counted && !isOpaque(name), depth + 1)
    }
  }

  #value(value: unknown, counted: boolean, depth: number): void {
    if (depth > DEEPEST) {
      throw new SameworldError('input_too_large', `The request is nested over ${DEEPEST} deep, or refers to itself.`)
    }
    if (typeof value !== 'object' || value === null) {
      this.#text(String(value), counted)
      return
    }
    const isList = Array.isArray(value)
    this.#hash.add(isList ? '[' : '{')
    for (const name of Object.keys(value)) {
      const member = (value as JsonObject)[name]
      if (member === undefined) continue
      if (!isList) this.#text(name, counted)
      if (counted) this.#tokens += 1
      this.#value(member, counted, depth + 1)
    }
    this.#hash.add('}')
  }

  #text(text: string, counted: boolean): void {
    const inner: number[] = []
    let at = 0
    for (; counted && this.#steps && at + STEP_CHARS < text.length; at += STEP_CHARS) {
      inner.push(chain(this.#before, this.#hash.add(text.slice(at, at + STEP_CHARS)).value))
    }
    this.#hash.add(text.slice(at))
    if (!counted) return
    const tokens = recallTokens(text, this.#hash.value) * this.#rules.tokenScale
    for (const [nth, hash] of inner.entries()) {
      this.#steps?.push({ hash, tokens: Math.round(this.#tokens + (tokens * (nth + 1) * STEP_CHARS) / text.length) })
    }
    this.#tokens += tokens
  }
}

/** Identifiers and sealed reasoning are long in the body, and are not billed as that text. */
const isOpaque = (name: string) => /(^|_)id$|ignature$|^encrypted_|^data$/.test(name)

function mediaTokens(block: JsonObject, rules: PrefixRules): number | undefined {
  const inline = block.inlineData ?? block.inline_data ?? block.fileData ?? block.file_data
  const holder = [inline, block.source, block.image_url, block.file, block.input_audio].find(isObject) ?? block
  const isImage =
    IMAGE_TYPES.includes(block.type as string) || textOf(holder.mimeType ?? holder.mime_type)?.startsWith('image/')
  if (isImage) return holder.detail === 'low' ? LOW_DETAIL_TOKENS : rules.imageTokens
  if (!isObject(inline) && !FILE_TYPES.includes(block.type as string)) return undefined
  if (holder.type === 'text' || holder.type === 'content') return undefined
  const data = holder.data ?? holder.file_data
  return Math.max(rules.imageTokens, typeof data === 'string' ? data.length / FILE_CHARS_PER_TOKEN : 0)
}

/** Whether OpenAI can put its own marker here: at the end of a user message, of tool results, or of the instructions. */
export function endsTurn(blocks: readonly Block[], index: number): boolean {
  const { part } = blocks[index] as Block
  const next = blocks[index + 1]?.part
  if (next && !next.opens && next.role !== 'setting') return false
  if (part.role === 'tool') return next?.role !== 'tool'
  if (isInstruction(part.role)) return part.markable && part.section === 'system' && next?.section !== 'system'
  return part.role === 'user'
}
