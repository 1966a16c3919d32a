/** Requests that bring a token, and go out under the gateway's own key. All tenants then share one account. */
import { Buffer } from 'node:buffer'
import type { Outgoing, Reply } from '../../llm/fetch/types.ts'
import { badToken, type Tokens } from '../identity/tokens.ts'
import { Refusal } from '../refusal.ts'
import { checkRoute, checkStateless } from './reach.ts'
import { discard, refusesKey, type Send, unreachable } from './send.ts'
import { keyHeaderOf } from './upstreams.ts'
import type { Visit } from './visit.ts'

export class HeldKeys {
  readonly #tokens: Tokens
  readonly #send: Send

  constructor(tokens: Tokens, send: Send) {
    this.#tokens = tokens
    this.#send = send
  }

  /** Needs no body, so a stranger's is never read. */
  async admit(visit: Visit): Promise<void> {
    const [token, another] = visit.keys
    if (token === undefined || another !== undefined) {
      throw new Refusal(401, 'invalid_token', "Send one of the gateway's tokens, and no other key, as the API key.")
    }
    visit.tenant = await this.#tokens.tenantOf(token)
    if (visit.tenant === undefined) throw badToken()
    checkRoute(visit)
  }

  /** The cache sees neither the token nor the key, so a tenant's entries outlast a change of either. */
  answer(visit: Visit): Promise<Reply> {
    return visit.ask(visit.tenant as string, (outgoing) => this.#forward(visit, outgoing))
  }

  async #forward(visit: Visit, outgoing: Outgoing): Promise<Response> {
    const { upstream } = visit.target
    checkStateless(visit)
    const headers = upstream.key ? { ...outgoing.headers, ...keyHeaderOf(upstream, upstream.key) } : outgoing.headers
    const response = await this.#send(visit.method, visit.target.url, { ...outgoing, headers })
    const isRedirect = response.status >= 300 && response.status < 400
    if (!isRedirect && !(await refusesKey(upstream, response))) return withoutKey(response, upstream.key)
    // A refusal quotes the key, and a client would follow a redirect with its token.
    discard(response)
    throw isRedirect
      ? new Refusal(
          500,
          'upstream_redirect',
          "The upstream answered with a redirect. Its URL is the operator's to fix.",
        )
      : new Refusal(
          500,
          'upstream_key_refused',
          "The upstream refused the gateway's key, which is the operator's to fix.",
        )
  }
}

/** A shorter one is a stand-in, such as `none`, and may be part of any word. */
const SHORTEST_SECRET = 7

/** An upstream may quote the key in any error, as in "Rate limit reached for KEY", or in a header. */
async function withoutKey(response: Response, key = ''): Promise<Response> {
  if (key.length < SHORTEST_SECRET) return response
  const all = [...response.headers]
  const headers = all.filter(([, value]) => !value.includes(key))
  const { ok, status } = response
  if (ok) return headers.length === all.length ? response : new Response(response.body, { status, headers })
  const bytes = await response.arrayBuffer().catch((cause) => Promise.reject(unreachable(cause)))
  // Latin-1 keeps every other byte, and a mask of the key's length keeps the stated length.
  const masked = Buffer.from(bytes).toString('latin1').replaceAll(key, '*'.repeat(key.length))
  return new Response(Buffer.from(masked, 'latin1'), { status, headers })
}
