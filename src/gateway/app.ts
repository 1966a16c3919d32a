/** The gateway as a Hono app: composition only. */
import { Hono } from 'hono'
import type { Cache } from '../cache.ts'
import { responseOf } from '../llm/fetch/responses.ts'
import { prometheus } from '../telemetry/prometheus.ts'
import { bearerOf, createApi, failureOf } from './api/index.ts'
import { readBody } from './body.ts'
import { checkHost } from './browsers.ts'
import { dashboard } from './dashboard/index.ts'
import { isSameSecret, Tokens } from './identity/tokens.ts'
import { logEvent } from './log.ts'
import { type GatewayOptions, settingsOf } from './options.ts'
import { ProviderProxy } from './proxy/index.ts'
import { Refusal } from './refusal.ts'

export interface Gateway {
  /** Answers any request: for a Worker's `fetch`, a server's adapter, or `mount` in a Hono app. */
  fetch(request: Request): Promise<Response>
  readonly tokens: Pick<Tokens, 'create' | 'list' | 'revoke'>
  /** Rejects if the store cannot be used. Without it, the first request finds that out. */
  ready(): Promise<void>
}

const proxies = new WeakMap<object, ProviderProxy>()

/** For a server that can hand over a request without making a `Request` of it. */
export const proxyOf = (gateway: object) => proxies.get(gateway)

/** The cache's `authorize` is asked about callers of the form `{ tenant }`, once they are identified. */
export function createGateway(cache: Cache, options: GatewayOptions = {}): Gateway {
  const settings = settingsOf(options)
  const { operatorToken, hosts, log } = settings
  const tokens = new Tokens(cache)
  const proxy = new ProviderProxy(cache, tokens, settings)
  const api = createApi(cache, { operatorToken, hosts, log }, proxy)
  const metrics = prometheus()
  if (operatorToken !== undefined) cache.on(metrics.listener)
  if (log) cache.on((event) => logEvent(log, event))

  const app = new Hono().onError((error) => failureOf(error, log))
  for (const { name } of proxy.upstreams) app.all(`/${name}/*`, ({ req }) => throughProxy(proxy, req.raw))
  app.get('/healthz', (c) => c.json({ ok: true }))
  app.get('/metrics', (c) => {
    checkHost(new URL(c.req.url).host, hosts ?? [])
    const bearer = bearerOf(c.req.header('authorization'))
    if (bearer === undefined || operatorToken === undefined || !isSameSecret(bearer, operatorToken)) {
      throw new Refusal(401, 'operator_only', "The metrics name tenants, so they need the operator's token.")
    }
    return c.body(metrics.text(), 200, { 'content-type': metrics.contentType, 'cache-control': 'no-store' })
  })
  app.route('/', api)
  app.route('/', dashboard())
  app.notFound(() => failureOf(proxy.targets.unknownRoute()))

  const gateway = { fetch: async (request: Request) => app.fetch(request), tokens, ready: () => proxy.ready() }
  proxies.set(gateway, proxy)
  return gateway
}

async function throughProxy(proxy: ProviderProxy, request: Request): Promise<Response> {
  const { host, pathname, search } = new URL(request.url)
  const reply = await proxy.handle({
    method: request.method,
    target: pathname + search,
    host,
    headers: Object.fromEntries(request.headers),
    signal: request.signal,
    readBody: (limits) => readBody(request, limits),
  })
  // A server takes only a real `Response`, which `responseOf` does not make for whole bodies.
  const { status, headers, body } = reply
  return body instanceof Uint8Array && body.length > 0
    ? new Response(body, { status, headers })
    : responseOf(body instanceof Uint8Array ? { ...reply, body: undefined } : reply, request.url)
}
