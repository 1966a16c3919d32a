/** The proxy routes, on plain objects: who is asking, then the cached fetch. */
import { Buffer } from 'node:buffer'
import { type Cache, engineOf } from '../../cache.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Explanation } from '../../engine/explain.ts'
import { leavable } from '../../llm/fetch/bodies.ts'
import type { Reply } from '../../llm/fetch/types.ts'
import { type Route, routeOf } from '../../llm/providers/index.ts'
import type { ProxyLink, RequestToExplain } from '../api/operation.ts'
import type { BodyLimits } from '../body.ts'
import { checkHost, checkSameSite } from '../browsers.ts'
import { secretOf } from '../identity/claims.ts'
import type { Tokens } from '../identity/tokens.ts'
import { failureFields, levelOf } from '../log.ts'
import type { Settings } from '../options.ts'
import { Refusal, refusalOf } from '../refusal.ts'
import { replyHeaders } from './headers.ts'
import { HeldKeys } from './held-keys.ts'
import { OwnKeys } from './own-keys.ts'
import { senderOf } from './send.ts'
import { Targets } from './targets.ts'
import { carriersOf } from './upstreams.ts'
import { type Incoming, Visit } from './visit.ts'

const METHODS = ['POST', 'GET', 'HEAD', 'PUT', 'PATCH', 'DELETE']

/** A path of each provider, for the shape of its errors. */
const SAMPLE_PATHS = { openai: '/completions', anthropic: '/v1/messages', gemini: '/any:generateContent' }

const hasEntry = ({ cache, reason }: Explanation) => cache === 'hit' || reason === 'invalidated' || reason === 'expired'

export class ProviderProxy implements ProxyLink {
  readonly targets: Targets
  readonly upstreams: ProxyLink['upstreams']
  readonly limits: BodyLimits
  readonly #engine: Engine
  readonly #settings: Settings
  readonly #hosts: readonly string[]
  readonly #ownKeys: OwnKeys
  readonly #heldKeys: HeldKeys

  constructor(cache: Cache, tokens: Tokens, settings: Settings) {
    const send = senderOf(settings)
    this.#engine = engineOf(cache)
    this.#settings = settings
    this.#hosts = settings.hosts ?? []
    this.#ownKeys = new OwnKeys(this.#engine, send, settings.operatorToken)
    this.#heldKeys = new HeldKeys(tokens, send)
    this.targets = new Targets(cache, settings)
    this.limits = { maxBytes: settings.maxBodyBytes, timeout: settings.bodyTimeout }
    this.upstreams = [...this.targets.upstreams.values()].map(({ name, provider, takesTokens }) => {
      return { name, provider, holdsKey: takesTokens }
    })
    if (this.upstreams.some(({ holdsKey }) => holdsKey)) tokens.checkAuthority()
  }

  async ready(): Promise<void> {
    if (this.#engine.mode !== 'off') await secretOf(this.#engine)
  }

  /** It never rejects. A body that fails must be cut off, so that the client does not take it for whole. */
  async handle(incoming: Incoming): Promise<Reply> {
    const began = performance.now()
    let visit: Visit | undefined
    let refusal: Refusal | undefined
    let reply: Reply
    try {
      const { method, host, headers } = incoming
      checkHost(host, this.#hosts)
      checkSameSite(headers, host)
      if (!METHODS.includes(method)) throw new Refusal(405, 'invalid_method', `Use one of ${METHODS.join(', ')}.`)
      visit = new Visit(incoming, this.targets.find(incoming.target))
      const { takesTokens } = visit.target.upstream
      if (takesTokens) await this.#heldKeys.admit(visit)
      else this.#ownKeys.admit(visit.keys)
      const body = method === 'GET' || method === 'HEAD' ? undefined : await incoming.readBody(this.limits)
      if (body?.length) visit.body = body
      const answer = await (takesTokens ? this.#heldKeys : this.#ownKeys).answer(visit)
      reply = { status: answer.status, headers: replyHeaders(answer, visit.target), body: answer.body }
    } catch (error) {
      refusal = incoming.signal.aborted ? new Refusal(499, 'client_left', 'The client left.') : refusalOf(error)
      reply = this.#replyOf(refusal, incoming)
    }
    return this.#logged(reply, incoming, visit, refusal, began)
  }

  async tenantOfKey(key: string, named: string | undefined): Promise<string | undefined> {
    const upstreams = [...this.targets.upstreams.values()]
    const candidates = upstreams.filter(({ name, takesTokens }) => !takesTokens && (named ?? name) === name)
    return this.#ownKeys.tenantOf(key, candidates, named !== undefined)
  }

  async explain(
    { path, headers: given, body }: RequestToExplain,
    tenant: string,
    key?: string,
  ): Promise<Explanation[]> {
    const target = this.targets.find(path)
    const visit = new Visit({ method: 'POST', headers: given, signal: new AbortController().signal }, target)
    const needsKey = key !== undefined && !target.upstream.takesTokens && visit.keys.length === 0
    const explain = (carrier: object) =>
      target.core.explain(
        { method: 'POST', url: target.url, headers: { ...visit.headers, ...carrier }, body },
        { tenant },
      )
    // The header that carries the key is part of an entry's key.
    const ways = await Promise.all((needsKey ? carriersOf(target.upstream, key) : [{}]).map(explain))
    const found = (way: Explanation[]) => way.filter(hasEntry).length
    return ways.reduce((best, way) => (found(way) > found(best) ? way : best))
  }

  #replyOf({ status, code, message, headers }: Refusal, { target }: Incoming): Reply {
    const provider = this.targets.upstreamAt(target)?.provider ?? 'openai'
    const route = (routeOf(target) ?? routeOf(SAMPLE_PATHS[provider])) as Route
    return {
      status,
      headers: { ...headers, 'cache-status': `sameworld; detail=${code}` },
      body: Buffer.from(JSON.stringify(route.errorBody(status, code, `sameworld: ${message}`))),
    }
  }

  /** A stream is logged when it ends. */
  #logged(reply: Reply, incoming: Incoming, visit: Visit | undefined, refusal: Refusal | undefined, began: number) {
    const { log } = this.#settings
    if (log === undefined) return reply
    const { status, headers, body } = reply
    const write = (more?: object) =>
      log({
        time: Date.now(),
        level: levelOf(status),
        event: 'request',
        method: incoming.method,
        upstream: visit?.target.upstream.name,
        api: visit?.target.route?.api,
        tenant: visit?.tenant,
        status,
        cache: headers['cache-status'],
        key: headers['sameworld-key'],
        ms: Math.round(performance.now() - began),
        ...more,
      })
    if (body !== undefined && !(body instanceof Uint8Array)) {
      return {
        status,
        headers,
        body: watched(body, incoming.signal, (error) => write(error && { level: 'warn', error })),
      }
    }
    write(refusal && failureFields(refusal))
    return reply
  }
}

function watched(
  body: AsyncIterable<Uint8Array>,
  client: AbortSignal,
  onEnd: (error?: 'client_left' | 'upstream_cut') => void,
) {
  const chunks = body[Symbol.asyncIterator]()
  let hasEnded = false
  const end: typeof onEnd = (error) => {
    if (!hasEnded) onEnd(error)
    hasEnded = true
  }
  async function next() {
    const step = await chunks.next().catch((error) => {
      end(client.aborted ? 'client_left' : 'upstream_cut')
      throw error
    })
    if (step.done) end()
    return step
  }
  return leavable({ next }, () => {
    end('client_left')
    return chunks.return?.()
  })
}
