import {
  countOf,
  hasAny,
  isObject,
  isSet,
  type JsonObject,
  joined,
  mapList,
  objectOf,
  objectsOf,
  textOf,
  without,
} from './json.ts'
import { followOutputs } from './outputs.ts'
import type { Judge, PassReason, Progress, Route, Usage } from './types.ts'

const NEUTRAL = ['metadata', 'service_tier', 'cache_control']
const SERVER_STATE = ['container', 'thread', 'resumption', 'fallback_credit_token']
const CLIENT_TOOL = /^(custom|(bash|text_editor|computer|memory|wait|computer_toolset|browser_toolset)_\d{8})$/
const INLINE_SOURCES = ['base64', 'text', 'content']
const STOP_REASONS = ['end_turn', 'stop_sequence', 'tool_use']
const ERROR_TYPES: Record<number, string> = {
  401: 'authentication_error',
  403: 'permission_error',
  404: 'not_found_error',
  413: 'request_too_large',
  429: 'rate_limit_error',
}

/** A message's blocks, with those inside tool results and documents. */
function blocksIn(holder: JsonObject): JsonObject[] {
  const blocks = [...objectsOf(holder.content), ...objectsOf(objectOf(holder.source).content)]
  return blocks.flatMap((block) => [block, ...blocksIn(block)])
}

const isRemote = ({ type, source }: JsonObject) =>
  type === 'container_upload' || (isObject(source) && !INLINE_SOURCES.includes(source.type as string))

function passReason(body: JsonObject): PassReason | undefined {
  // `max_tokens: 0` asks only that the provider's prompt cache be warmed.
  if (hasAny(body, SERVER_STATE) || body.max_tokens === 0) return 'server_state'
  const isHosted = ({ type }: JsonObject) => isSet(type) && !CLIENT_TOOL.test(textOf(type) ?? '')
  if (objectsOf(body.mcp_servers).length > 0 || objectsOf(body.tools).some(isHosted)) return 'hosted_tool'
  return objectsOf(body.messages).flatMap(blocksIn).some(isRemote) ? 'remote_content' : undefined
}

// By position only: a tool's schema or input may have a `cache_control` of its own.
const unmark = (block: JsonObject): JsonObject => mapList(without(block, ['cache_control']), 'content', unmark)

function usageOf(usage: JsonObject): Usage {
  const readTokens = countOf(usage.cache_read_input_tokens)
  const writtenTokens = countOf(usage.cache_creation_input_tokens)
  return {
    inputTokens: countOf(usage.input_tokens) + readTokens + writtenTokens,
    readTokens,
    writtenTokens,
    writtenLongTokens: Math.min(writtenTokens, countOf(objectOf(usage.cache_creation).ephemeral_1h_input_tokens)),
    outputTokens: countOf(usage.output_tokens),
  }
}

const blockText = ({ text, name, input, partial_json }: JsonObject) => joined(text, name, input, partial_json)

function judge(progress: Progress): Judge {
  let reported: JsonObject = {}
  let started = false
  const openBlocks = new Set<unknown>()
  const gather = followOutputs(progress)
  const calls = new Set<unknown>()

  /** A whole block, the start of one, or a delta. */
  function readBlock(block: JsonObject, index: unknown) {
    progress.said += blockText(block)
    if (block.type === 'tool_use') {
      calls.add(index)
      // A stream starts with an empty input, and then spells it out.
      gather(index, joined(block.input).replace(/^\{\}$/, ''), textOf(block.name) ?? '')
    } else if (calls.has(index)) gather(index, block.partial_json)
    else gather('text', block.text)
  }

  function read(message: JsonObject, usage: unknown) {
    progress.model = textOf(message.model) ?? progress.model
    if (isObject(usage)) {
      // Counts in a stream are running totals, and null where they have not changed.
      reported = { ...reported, ...Object.fromEntries(Object.entries(usage).filter(([, count]) => count !== null)) }
      progress.usage = usageOf(reported)
    }
    const reason = textOf(message.stop_reason)
    if (!reason) return
    progress.finished = true
    if (!STOP_REASONS.includes(reason)) progress.flaw ??= reason === 'refusal' ? 'refused' : 'stopped_early'
  }

  return {
    body(message) {
      if (message.type === 'error' || isSet(message.error)) progress.flaw = 'upstream_error'
      else if (!Array.isArray(message.content)) progress.flaw = 'malformed'
      objectsOf(message.content).forEach(readBlock)
      read(message, message.usage)
    },
    event(event) {
      readBlock(objectOf(event.content_block ?? event.delta), event.index)
      if (event.type === 'error' || isSet(event.error)) progress.flaw = 'upstream_error'
      else if (event.type === 'content_block_start') openBlocks.add(event.index)
      else if (event.type === 'content_block_stop') openBlocks.delete(event.index)
      else if (event.type === 'message_delta') read(objectOf(event.delta), event.usage)
      else if (event.type === 'message_start') {
        if (started) progress.flaw ??= 'malformed'
        started = true
        read(objectOf(event.message), objectOf(event.message).usage)
      } else if (event.type === 'message_stop') {
        progress.ended = true
        if (!started || openBlocks.size > 0) progress.flaw ??= 'malformed'
      }
    },
  }
}

export const anthropicRoutes: Route[] = [
  {
    provider: 'anthropic',
    api: 'messages',
    path: /\/v1\/messages\/?$/,
    needs: ['messages'],
    terminal: 'event',
    passReason,
    sampling: ({ temperature }) => ({ temperature }),
    schemas: (body) => ({
      answer: objectOf(objectOf(body.output_config).format ?? body.output_format).schema,
      tools: new Map(objectsOf(body.tools).map((tool) => [tool.name, tool.input_schema])),
    }),
    keyed(body) {
      const head = mapList(mapList(without(body, NEUTRAL), 'tools', unmark), 'system', unmark)
      return mapList(head, 'messages', (message) => mapList(message, 'content', unmark))
    },
    judge,
    errorBody: (status, _code, message) => ({
      type: 'error',
      error: { type: ERROR_TYPES[status] ?? (status >= 500 ? 'api_error' : 'invalid_request_error'), message },
    }),
  },
]
