/** Which headers cross the gateway, in each direction. */
import { LRUCache } from 'lru-cache'
import type { HeaderMap, Reply } from '../../llm/fetch/types.ts'
import type { Target } from './targets.ts'

const anyOf = (...names: string[]) => new RegExp(`^(${names.join('|')})$`)

const HOP_BY_HOP = 'connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|http2-settings'

/** They describe the client's connection or browser. `fetch` states the length and the encodings that it can undo. */
const NOT_SENT = anyOf(
  HOP_BY_HOP,
  'host|expect|content-length|accept-encoding|cookie|origin|referer|sec-.*',
  'forwarded|x-forwarded-.*|x-real-ip|cdn-loop|cf-(?!aig-|access-client-).*|x-amzn-trace-id',
)

/** All that a token's request may say. Any other header might choose another account, or another method. */
const SENT_FOR_TOKENS = anyOf(
  'accept|content-type|content-encoding|user-agent|cache-control|sameworld-.*|traceparent|tracestate',
  'anthropic-version|anthropic-beta|openai-beta|x-goog-api-client',
)

/** They would give the upstream's policies to the gateway's origin. */
const NOT_RETURNED = anyOf(
  HOP_BY_HOP,
  'access-control-.*|alt-svc|strict-transport-security|clear-site-data|report-to|nel|content-security-policy',
)

const NAMES_THE_ACCOUNT = anyOf('openai-(organization|project)|anthropic-(organization|workspace)-id')

/** Clients send the same few names again and again. */
function remembered(test: (name: string) => boolean): (name: string) => boolean {
  const verdicts = new LRUCache<string, boolean>({ max: 500, memoMethod: test })
  return (name) => verdicts.get(name) ?? verdicts.memo(name)
}

const isSentForKeys = remembered((name) => !NOT_SENT.test(name))
const isSentForTokens = remembered((name) => SENT_FOR_TOKENS.test(name))

const namedIn = (connection: string | null | undefined) => connection?.toLowerCase().split(/\s*,\s*/) ?? []

export function requestHeaders(given: HeaderMap, { upstream, isCached }: Target): Record<string, string> {
  const isSent = upstream.takesTokens ? isSentForTokens : isSentForKeys
  const headers: Record<string, string> = {}
  for (const name in given) if (isSent(name)) headers[name] = given[name] as string
  if (given.connection !== 'keep-alive') for (const name of namedIn(given.connection)) delete headers[name]
  return isCached ? headers : withDirective(headers, 'no-store')
}

export function withDirective(headers: HeaderMap, directive: string): Record<string, string> {
  const before = headers['cache-control']
  return { ...headers, 'cache-control': before ? `${before}, ${directive}` : directive }
}

export function replyHeaders(
  { headers, upstream: response }: Reply,
  { upstream, url }: Target,
): Record<string, string> {
  if (response === undefined) return headers
  const hop = namedIn(response.headers.get('connection'))
  const isReturned = (name: string) =>
    !NOT_RETURNED.test(name) && !hop.includes(name) && !(upstream.takesTokens && NAMES_THE_ACCOUNT.test(name))
  const kept = Object.fromEntries(Object.entries(headers).filter(([name]) => isReturned(name)))
  if (kept.location && URL.canParse(kept.location, url)) kept.location = new URL(kept.location, url).href
  // A downloaded page must not run with the dashboard's origin.
  return { ...kept, 'content-security-policy': 'sandbox', 'x-content-type-options': 'nosniff' }
}
