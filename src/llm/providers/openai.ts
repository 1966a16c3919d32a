// OpenAI, and the servers that copy its formats: Azure, Ollama, vLLM, OpenRouter.
import { followChoices } from './choices.ts'
import { judgeEmbeddings } from './embeddings.ts'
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
  someObject,
  textOf,
  without,
} from './json.ts'
import { followOutputs } from './outputs.ts'
import type { Judge, PassReason, Progress, Route, Schemas, Usage } from './types.ts'

const NEUTRAL = ['user', 'safety_identifier', 'metadata', 'prompt_cache_key', 'prompt_cache_retention', 'service_tier']
const SERVER_STATE = ['previous_response_id', 'conversation', 'background']
// After OpenAI's own come those of OpenRouter, Azure, xAI and Qwen.
const SEARCH_FIELDS = ['web_search_options', 'plugins', 'data_sources', 'search_parameters', 'enable_search']
const SEARCH_MODEL = /-search-(preview|api)|deep-research|:online|(^|\/)(sonar|compound)\b/
const CLIENT_TOOLS = ['function', 'custom', 'computer', 'computer_use_preview', 'local_shell', 'apply_patch']
const LINK_FIELDS = ['image_url', 'video_url', 'audio_url', 'file_url', 'document_url']
const STOP_REASONS = ['stop', 'tool_calls', 'function_call']

function runsOnClient(tool: JsonObject): boolean {
  if (tool.type === 'namespace') return objectsOf(tool.tools).every(runsOnClient)
  if (tool.type === 'tool_search') return tool.execution === 'client'
  if (tool.type === 'shell') return !isSet(tool.environment) || objectOf(tool.environment).type === 'local'
  return CLIENT_TOOLS.includes(tool.type as string)
}

const hasHostedTool = ({ type, tools }: JsonObject) =>
  type !== 'mcp_list_tools' && someObject(tools, (tool) => !runsOnClient(tool))

function isLink(given: unknown): boolean {
  const link = isObject(given) ? given.url : given
  return typeof link === 'string' && !link.startsWith('data:')
}

const isUrl = (data: unknown) => typeof data === 'string' && /^\w{1,16}:\/\//.test(data)

function isRemote(part: JsonObject): boolean {
  const file = isObject(part.file) ? part.file : part
  return (
    isSet(file.file_id) ||
    LINK_FIELDS.some((field) => isLink(part[field])) ||
    isUrl(file.file_data) ||
    isUrl(objectOf(part.input_audio).data)
  )
}

/** `items` are the messages, or the input items of the Responses API. */
function passReason(body: JsonObject, items: JsonObject[]): PassReason | undefined {
  const isReference = (item: JsonObject) =>
    item.type === 'item_reference' || (isSet(item.id) && !hasAny(item, ['type', 'role'])) || isObject(item.audio)
  const prewarms = isSet(objectOf(body.prompt_cache_options).prewarm)
  if (hasAny(body, SERVER_STATE) || prewarms || items.some(isReference)) return 'server_state'

  const searches = hasAny(body, SEARCH_FIELDS) || SEARCH_MODEL.test(textOf(body.model) ?? '')
  if (searches || hasHostedTool(body) || items.some(hasHostedTool)) return 'hosted_tool'

  const holdsRemote = (item: JsonObject) =>
    isRemote(item) || someObject(item.content, isRemote) || someObject(item.output, isRemote)
  return items.some(holdsRemote) ? 'remote_content' : undefined
}

const unmark = (part: JsonObject) => without(part, ['prompt_cache_breakpoint'])
const unmarkItem = (item: JsonObject) => mapList(mapList(item, 'content', unmark), 'output', unmark)

function keyedChat(body: JsonObject): JsonObject {
  const options = body.prompt_cache_options
  const onlyTunes = isObject(options) && Object.keys(without(options, ['mode', 'ttl'])).length === 0
  return mapList(without(body, onlyTunes ? [...NEUTRAL, 'prompt_cache_options'] : NEUTRAL), 'messages', unmarkItem)
}

/** Chat nests a schema one level deeper than Responses does. */
function schemas(body: JsonObject): Schemas {
  const format = objectOf(body.response_format ?? objectOf(body.text).format)
  const isJson = format.type === 'json_schema' || format.type === 'json_object'
  const tools = [...objectsOf(body.tools).map((tool) => objectOf(tool.function ?? tool)), ...objectsOf(body.functions)]
  return {
    answer: isJson ? (objectOf(format.json_schema ?? format).schema ?? {}) : undefined,
    tools: new Map(tools.map((tool) => [tool.name, tool.parameters])),
  }
}

function usageOf(usage: unknown): Usage | undefined {
  if (!isObject(usage)) return undefined
  const details = objectOf(usage.prompt_tokens_details ?? usage.input_tokens_details)
  return {
    inputTokens: countOf(usage.prompt_tokens ?? usage.input_tokens),
    readTokens: countOf(details.cached_tokens),
    writtenTokens: countOf(details.cache_write_tokens),
    writtenLongTokens: countOf(objectOf(details.cache_write_tokens_details).ttl_12h_tokens),
    outputTokens: countOf(usage.completion_tokens ?? usage.output_tokens),
  }
}

function callText(call: unknown): string {
  const { name, arguments: given, input, action } = objectOf(call)
  return joined(name, given, input, action)
}

function judgeChoices(progress: Progress, expected: number): Judge {
  const follow = followChoices(progress, expected, STOP_REASONS)
  const gather = followOutputs(progress)
  function read(chunk: JsonObject) {
    if (isSet(chunk.error) || chunk.object === 'error') progress.flaw = 'upstream_error'
    progress.model = textOf(chunk.model) ?? progress.model
    progress.usage = usageOf(chunk.usage) ?? progress.usage
    for (const choice of objectsOf(chunk.choices)) {
      const message = objectOf(choice.message ?? choice.delta)
      if (isSet(choice.error)) progress.flaw = 'upstream_error'
      if (textOf(message.refusal)) progress.flaw ??= 'refused'
      const calls = [...objectsOf(message.tool_calls), { function: message.function_call }]
      const said = joined(choice.text, message.content, ...calls.map((call) => callText(call.function ?? call.custom)))
      gather(countOf(choice.index), message.content)
      for (const { index, function: call } of calls) {
        if (isObject(call))
          gather(`${countOf(choice.index)}.${countOf(index)}`, joined(call.arguments), textOf(call.name))
      }
      progress.said += said
      follow(choice.index, choice.finish_reason, said !== '')
    }
  }
  return { body: read, event: read }
}

function judgeResponse(progress: Progress): Judge {
  function body(response: JsonObject) {
    progress.model = textOf(response.model)
    progress.usage = usageOf(response.usage)
    progress.finished = true
    const parts = objectsOf(response.output).flatMap((item) => objectsOf(item.content))
    progress.said = joined(...parts.map((part) => part.text), ...objectsOf(response.output).map(callText))
    for (const { type, name, namespace, arguments: given } of objectsOf(response.output)) {
      if (type === 'function_call') progress.outputs.push({ tool: joined(namespace, name), text: joined(given) })
    }
    // Earlier messages are commentary.
    const text = parts.findLast((part) => part.type === 'output_text')?.text
    if (typeof text === 'string') progress.outputs.push({ tool: undefined, text })
    if (response.status === 'failed' || isSet(response.error)) progress.flaw = 'upstream_error'
    else if (response.status !== 'completed') progress.flaw ??= 'stopped_early'
    else if (!Array.isArray(response.output)) progress.flaw ??= 'malformed'
    else if (parts.some((part) => part.type === 'refusal')) progress.flaw ??= 'refused'
  }
  return {
    body,
    event(event) {
      if (event.type === 'error' || isSet(event.error)) progress.flaw = 'upstream_error'
      if (event.type === 'response.failed') progress.flaw = 'upstream_error'
      else if (event.type === 'response.incomplete') progress.flaw ??= 'stopped_early'
      else if (event.type !== 'response.completed') return
      // The events have carried the output, and some servers do not repeat it.
      body({ output: [], ...objectOf(event.response) })
      progress.ended = true
    },
  }
}

const common = {
  provider: 'openai',
  terminal: 'done',
  sampling: (body) => body,
  errorBody: (status, code, message) => ({
    error: { message, type: status >= 500 ? 'server_error' : 'invalid_request_error', param: null, code },
  }),
} satisfies Partial<Route>

/** Azure names the model in the path. */
const pathEnding = (ending: string) => new RegExp(`(?:/deployments/(?<model>[^/]+))?/${ending}/?$`)

const chat: Route = {
  ...common,
  api: 'chat',
  path: pathEnding('chat/completions'),
  needs: ['messages'],
  passReason: (body) => passReason(body, objectsOf(body.messages)),
  schemas,
  keyed: keyedChat,
  judge: judgeChoices,
}

const completions: Route = { ...chat, api: 'completions', path: pathEnding('completions'), needs: ['prompt'] }

const responses: Route = {
  ...common,
  api: 'responses',
  path: pathEnding('responses'),
  needs: ['model', 'prompt'],
  terminal: 'event',
  // `prompt` names a saved prompt, which can be edited.
  passReason: (body) => (isSet(body.prompt) ? 'server_state' : passReason(body, objectsOf(body.input))),
  // The answer echoes the fields that Chat may leave out, and a hit must not show another caller's.
  keyed: (body) => mapList(body, 'input', unmarkItem),
  schemas,
  judge: judgeResponse,
}

const embeddings: Route = {
  ...common,
  api: 'embeddings',
  path: pathEnding('embeddings'),
  needs: ['input'],
  batch: {
    inputField: 'input',
    resultField: 'data',
    // A flat list of numbers is one input, given as tokens.
    inputsOf: ({ input }) => (Array.isArray(input) && typeof input[0] !== 'number' ? input : [input]),
    // Jina's late chunking reads all inputs as one text. Any other list may have an item for each input.
    isJoint: (body) => isSet(body.late_chunking) || Object.values(without(body, ['input'])).some(Array.isArray),
  },
  passReason(body) {
    // Multimodal servers take `{ image: URL }` and the like, in shapes of their own.
    const hasLink = objectsOf(body.input).some((input) => /"\w{1,16}:\/\//.test(JSON.stringify(input)))
    return hasLink ? 'remote_content' : undefined
  },
  keyed: (body) => without(body, ['user']),
  judge: judgeEmbeddings(({ data, usage, model }) => ({
    vectors: objectsOf(data).map((result) => result.embedding),
    tokens: isObject(usage) ? countOf(usage.prompt_tokens ?? usage.total_tokens) : undefined,
    model: textOf(model),
  })),
}

export const openaiRoutes = [chat, completions, responses, embeddings]
