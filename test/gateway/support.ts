import { once } from 'node:events'
import { connect } from 'node:net'
import { memory } from 'sameworld'
import { createGateway } from 'sameworld/gateway'
import { onTestFinished } from 'vitest'
import { realHost } from '../../src/base/host.ts'
import { createCacheOn } from '../../src/cache.ts'
import { listen } from '../../src/gateway/node.ts'
import { chat } from '../fetch/support.ts'
import { answer, json, startUpstream } from '../support/upstream.ts'

export const OPERATOR = 'the-operator-of-these-tests'
export const CHAT = '/openai/v1/chat/completions'

/** It accepts the keys in `valid`. `respond` answers whatever is not a list of models. */
export async function startProvider() {
  const valid = new Set(['sk-first', 'sk-second', 'sk-held'])
  const upstream = await startUpstream((call) => {
    const { authorization, 'x-api-key': anthropic, 'x-goog-api-key': gemini } = call.headers
    const key = anthropic ?? gemini ?? authorization?.slice(7) ?? /key=([^&]+)/.exec(call.path)?.[1]
    const isList = call.method === 'GET' && call.path.includes('/models')
    if (isList && provider.isListOpen) return answer(call)
    if (!valid.has(key as string)) return json({ error: { message: `Incorrect API key: ${key}` } }, 401)
    return isList ? answer(call) : provider.respond(call)
  })
  onTestFinished(upstream.close)
  const provider = {
    url: upstream.url,
    calls: upstream.calls,
    posts: () => upstream.calls.filter(({ method }) => method === 'POST'),
    valid,
    isListOpen: false,
    respond: (call): any => answer(call),
  }
  return provider
}

export function clientOf(url: string) {
  const post = (body: unknown = chat(), { path = CHAT, key = 'sk-first', headers = {}, ...init }: any = {}) =>
    fetch(url + path, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...(key && { authorization: `Bearer ${key}` }), ...headers },
      body: typeof body === 'string' ? body : JSON.stringify(body),
      redirect: 'manual',
      ...init,
    })
  async function ask(body?: unknown, init?: any) {
    const response = await post(body, init)
    return {
      response,
      code: response.status,
      status: response.headers.get('cache-status'),
      text: await response.text(),
    }
  }
  async function api(path: string, key = OPERATOR, body?: unknown) {
    const init = { path: `/api/${path}`, key, ...(body === undefined && { method: 'GET', body: undefined }) }
    const { code, text } = await ask(body, init)
    return { code, ...JSON.parse(text) }
  }
  /** Sends the very bytes, and gives all that comes back until the gateway closes the connection. */
  async function raw(text: string) {
    const socket = connect(Number(new URL(url).port), '127.0.0.1')
    const chunks: Buffer[] = []
    socket.on('data', (chunk) => chunks.push(chunk)).write(text)
    await once(socket, 'close')
    return Buffer.concat(chunks).toString()
  }
  return { post, ask, api, raw }
}

/** A gateway whose every upstream is the provider above. `upstream` has options for each of them. */
export async function setUp({ upstream = {}, provider: given, store = memory(), mode, ...options }: any = {}) {
  const provider = given ?? (await startProvider())
  const time = { ahead: 0 }
  const host = { ...realHost, now: () => Date.now() + time.ahead }
  const cache = createCacheOn(host, { store, mode, authorize: () => true })
  const each = { url: provider.url, ...upstream }
  const logs: any[] = []
  const gateway = createGateway(cache, {
    upstreams: { openai: each, anthropic: each, gemini: each },
    operatorToken: OPERATOR,
    log: (record) => void logs.push(record),
    ...options,
  })
  await gateway.ready()
  const server = await listen(gateway, { port: 0, host: '127.0.0.1' })
  onTestFinished(() => server.close(0).then(cache.close))
  return { provider, cache, store, gateway, server, url: server.url, time, logs, ...clientOf(server.url) }
}
