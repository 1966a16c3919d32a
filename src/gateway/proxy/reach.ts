/** What a token may reach of the account that all tenants share: calls that need nothing stored there. */
import { bodyText } from '../../llm/fetch/question.ts'
import { isObject, isSet, type JsonObject, parseJson, without } from '../../llm/providers/json.ts'
import { fits } from '../options.ts'
import { Refusal } from '../refusal.ts'
import type { Visit } from './visit.ts'

const BASE = String.raw`(/(api|openai|v\d\w*))*`
const NAME = String.raw`[\w.@-]+`
const CALLS = [
  `(/deployments/${NAME})?/(chat/completions|completions|responses|embeddings|moderations|images/generations)`,
  '/messages(/count_tokens)?',
  `/models/${NAME}(:|%3A)(generateContent|streamGenerateContent|embedContent|batchEmbedContents|countTokens)`,
]
const OPEN = new RegExp(`^(POST ${BASE}(${CALLS.join('|')})|GET ${BASE}/models(/${NAME})?)$`)

/** Google's APIs take a body's fields, and another method, from the query too. */
const PLAIN_PARAMETER = /^(alt|beta|api-version|limit|(after|before)_id|page(Size|Token))=/

/** Names that refer to something stored, without their underscores, since Gemini takes two spellings. */
const REFERENCE = new RegExp(
  `^(${[
    'previousresponseid|conversation|thread|resumption|continuationtoken|cachedcontent',
    '(file|vectorstore|container|skill|connector)ids?|fileuri|filesearchstorenames|ragresources|datasources',
  ].join('|')})$`,
  'i',
)

/** Members that hold the client's own data or schemas, where any name may stand. */
const FREE_FORM = /^(properties|\$defs|metadata|args|response)$/

const isAllowed = ({ method, target }: Visit) =>
  target.upstream.allow.some((rule) => fits(rule, `${method} ${target.path}`))

export function checkRoute(visit: Visit): void {
  const { path, query, credentials } = visit.target
  const isPlain = query.every((pair) => PLAIN_PARAMETER.test(pair) || credentials.includes(pair))
  if ((isPlain && OPEN.test(`${visit.method} ${path}`)) || isAllowed(visit)) return
  const message = "A token reaches model calls only. The operator can add this route to the upstream's `allow`."
  throw new Refusal(403, 'route_not_allowed', message)
}

/** It parses the body, so it is left until a request has to go upstream. */
export function checkStateless(visit: Visit): void {
  const { upstream, route } = visit.target
  if (upstream.serverState || visit.body === undefined || (route === undefined && isAllowed(visit))) return
  const body = parseJson(bodyText(visit.body))
  if (!isObject(body)) throw new Refusal(400, 'invalid_json', 'The body is not a JSON object.')
  if (!refers(body, 0) && !isStoredPrompt(body) && route?.passReason(without(body, WARMING)) !== 'server_state') return
  throw new Refusal(
    403,
    'server_state_not_allowed',
    "The request uses what the provider stores for the account, which may be another tenant's. Send the content " +
      "itself, or have the operator set the upstream's `serverState`.",
  )
}

/** With these a request only warms the prompt cache, which names nothing. */
const WARMING = ['max_tokens', 'prompt_cache_options']

const isStoredPrompt = ({ prompt }: JsonObject) => isObject(prompt)

const DEEPEST = 100

function refers(value: unknown, depth: number): boolean {
  if (typeof value !== 'object' || value === null) return false
  if (depth > DEEPEST) return true
  if (Array.isArray(value)) return value.some((item) => refers(item, depth + 1))
  const { type, id, encrypted_content, container } = value as JsonObject
  // OpenAI fills these in from the response that made them.
  const isFilledIn = type === 'reasoning' ? !encrypted_content : type === 'image_generation_call'
  if ((isFilledIn && isSet(id)) || typeof container === 'string') return true
  return Object.entries(value).some(([name, member]) => {
    if (!isSet(member) || FREE_FORM.test(name) || (name === 'input' && type === 'tool_use')) return false
    return REFERENCE.test(name.replaceAll('_', '')) || refers(member, depth + 1)
  })
}
