// Reads a logged call as `cachedFetch` would have read it, where it is a request to a provider.
import { createPrices } from '../llm/prices.ts'
import { type ReadRequest, type Route, readAnswer, readRequest, routeOf, type Usage } from '../llm/providers/index.ts'
import { isObject, type JsonObject, objectsOf, textOf } from '../llm/providers/json.ts'
import { providerNamedIn } from '../llm/providers/routes.ts'
import { answerHash, isEventStream } from './fingerprints.ts'
import type { Call, Outcome, Receipt } from './layouts/call.ts'
import { unwrapJson } from './layouts/names.ts'
import { isPlaceholder } from './layouts/placeholders.ts'

const PATHS = {
  chat: '/v1/chat/completions',
  completions: '/v1/completions',
  responses: '/v1/responses',
  embeddings: '/v1/embeddings',
  messages: '/v1/messages',
  generate: '/v1beta/models/gemini:generateContent',
}
const ROUTES = Object.fromEntries(Object.entries(PATHS).map(([api, path]) => [api, routeOf(path)]))

export const prices = createPrices()

export function providerRequest({ input, url }: Call): ReadRequest | undefined {
  if (!isObject(input)) return undefined
  const request = url === undefined ? 'unknown_route' : readRequest(url, input)
  const path = request === 'unknown_route' ? pathByShape(input) : undefined
  const read = path ? readRequest(path, input) : request
  return typeof read === 'string' ? undefined : read
}

function pathByShape(body: JsonObject): string | undefined {
  if (Array.isArray(body.messages)) {
    const isAnthropic = body.system !== undefined || (body.tools && objectsOf(body.tools)[0]?.input_schema)
    return isAnthropic ? PATHS.messages : PATHS.chat
  }
  if (Array.isArray(body.contents)) return PATHS.generate
  if (typeof body.model !== 'string') return undefined
  if (body.prompt !== undefined) return PATHS.completions
  if (body.input === undefined) return undefined
  return body.model.includes('embed') ? PATHS.embeddings : PATHS.responses
}

/** A proxy may answer in another format than it was asked in. */
function routeByShape(answer: JsonObject): Route | undefined {
  if (answer.choices !== undefined) return ROUTES.chat
  if (answer.type === 'message') return ROUTES.messages
  if (answer.object === 'response') return ROUTES.responses
  return answer.candidates === undefined ? undefined : ROUTES.generate
}

export function judge(outcome: Outcome, { route, expected, model }: Receipt) {
  if (outcome.response === undefined && outcome.inputTokens === undefined) {
    return { failed: outcome.failed === true, answer: 0, cost: outcome.cost, inputTokens: undefined }
  }
  const response = unwrapJson(outcome.response)
  const isStream = typeof response === 'string' && isEventStream(response)
  const format =
    outcome.verbatim || isStream
      ? route
      : isObject(response)
        ? (routeByShape(response) ?? embeddings(route))
        : undefined
  const verdict = format && response !== undefined ? readAnswer(format, response, expected) : undefined
  // Loggers abridge answers, so only one kept as it came can show that it was cut.
  const isAbridged = !outcome.verbatim && (verdict?.flaw === 'cut_short' || verdict?.flaw === 'malformed')
  const hasError = isObject(response) && Boolean(response.error)
  const usage = verdict?.usage ?? usageOf(outcome)
  const priced = model ?? verdict?.model
  const listed =
    outcome.cost === undefined && usage && priced
      ? prices.cost(providerNamedIn(priced), bareName(priced), usage)
      : undefined
  return {
    failed: outcome.failed === true || hasError || (verdict?.flaw !== undefined && !isAbridged),
    answer: isRedacted(response) ? 0 : answerHash(response),
    cost: outcome.cost ?? (listed && listed * (outcome.priceShare ?? 1)),
    inputTokens: usage?.inputTokens,
  }
}

const embeddings = (route: Route | undefined) => (route?.api === 'embeddings' ? route : undefined)

function isRedacted(response: unknown): boolean {
  const first = isObject(response) && Array.isArray(response.choices) ? response.choices[0] : undefined
  const said = isObject(first) && isObject(first.message) ? textOf(first.message.content) : response
  return typeof said === 'string' && isPlaceholder(said)
}

function usageOf({ inputTokens, outputTokens = 0 }: Outcome): Usage | undefined {
  if (inputTokens === undefined) return undefined
  return { inputTokens, outputTokens, readTokens: 0, writtenTokens: 0, writtenLongTokens: 0 }
}

/** Proxies put the seller in front: `openai/gpt-4o`. */
export const bareName = (model: string) => model.slice(model.lastIndexOf('/') + 1)
