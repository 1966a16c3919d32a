import { countOf, hasAny, isObject, type JsonObject, parseJson, textOf } from './json.ts'
import { pathOf, routeOf } from './routes.ts'
import type { PassReason, Route } from './types.ts'

export interface ReadRequest {
  readonly route: Route
  readonly body: JsonObject
  readonly model: string | undefined
  /** How many choices or embeddings a whole answer has. */
  readonly expected: number
  /** Set when the body alone does not fix the answer. */
  readonly pass: PassReason | undefined
  /** Whether it asks for a different answer each time. */
  readonly wantsVariety: boolean
  /** Whether parsing may have lost something. `keyed.body` is then the text itself, where the text was given. */
  readonly lossy: boolean
  /** Plain data that is equal, under the cache's key encoding, for requests that may share an answer. */
  readonly keyed: { readonly url: string; readonly body: JsonObject | string }
}

/** Why a request has no keyed form. */
export type Unreadable = 'unknown_route' | 'not_json' | 'too_deep'

const DEEPEST = 100
const CREDENTIAL_PARAMETER = /^(key|api[-_]?key|subscription-key|access_token|token|code|sig)$/i

/** Reads a request from its URL or path, and its body as text or already parsed. */
export function readRequest(url: string | URL, given: unknown): ReadRequest | Unreadable {
  const route = routeOf(url)
  if (!route) return 'unknown_route'
  const body = typeof given === 'string' ? parseJson(given) : given
  if (!isObject(body)) return 'not_json'
  if (!hasAny(body, route.needs)) return 'unknown_route'
  const loss = lossIn(body, 0, false)
  if (loss === TOO_DEEP) return 'too_deep'

  const { temperature, seed, n } = route.sampling(body)
  // Gemini reads numbers from text too. To llama.cpp and Ollama, a seed of -1 means a random one.
  const isSeeded = typeof seed === 'string' || (typeof seed === 'number' && seed !== -1)
  const choices = Math.max(1, countOf(numberOf(n)))
  const prompts = route.api === 'completions' && Array.isArray(body.prompt) ? body.prompt : []
  const inputs = route.batch?.inputsOf(body).length ?? (typeof prompts[0] === 'number' ? 1 : prompts.length || 1)
  return {
    route,
    body,
    model: textOf(body.model) ?? route.path.exec(pathOf(url))?.groups?.model,
    expected: inputs * choices,
    pass: route.passReason(body),
    wantsVariety: choices > 1 || (numberOf(temperature) > 0 && !isSeeded),
    lossy: loss === LOSSY,
    keyed: { url: splitUrl(url).url, body: loss === LOSSY && typeof given === 'string' ? given : route.keyed(body) },
  }
}

/** Takes the credentials out of a URL or path, so that the rest may be stored. */
export function splitUrl(given: string | URL): { url: string; credentials: string[] } {
  const credentials: string[] = []
  if (!/[?#@]/.test(String(given))) return { url: String(given), credentials }
  const path = pathOf(given).replace(/(?<=^\w+:\/\/)[^/]*@/, (userInfo) => {
    credentials.push(userInfo)
    return ''
  })
  const query = /^[^?#]*\?([^#]*)/.exec(String(given))?.[1]
  const kept: string[] = []
  for (const pair of query?.split('&') ?? []) {
    const [name = ''] = new URLSearchParams(pair).keys()
    ;(CREDENTIAL_PARAMETER.test(name) ? credentials : kept).push(pair)
  }
  return { url: kept.length > 0 ? `${path}?${kept.join('&')}` : path, credentials }
}

const numberOf = (value: unknown) => (typeof value === 'number' || typeof value === 'string' ? Number(value) : 0)

const [INTACT, LOSSY, TOO_DEEP] = [0, 1, 2]

/** `JSON.parse` rounds large integers, and moves integer-like names first, though a schema's order reaches the model. */
function lossIn(value: unknown, depth: number, isOrdered: boolean): number {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER ? LOSSY : INTACT
  if (typeof value !== 'object' || value === null) return INTACT
  if (depth > DEEPEST) return TOO_DEEP
  let loss = INTACT
  if (Array.isArray(value)) {
    for (const item of value) loss = Math.max(loss, lossIn(item, depth + 1, false))
    return loss
  }
  for (const name of Object.keys(value)) {
    if (name === '__proto__' || (isOrdered && /^\d+$/.test(name))) loss = Math.max(loss, LOSSY)
    loss = Math.max(loss, lossIn((value as JsonObject)[name], depth + 1, name === 'properties'))
  }
  return loss
}
