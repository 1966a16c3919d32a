import { createCache } from 'sameworld'
import { createGateway } from 'sameworld/gateway'
import { expect, it } from 'vitest'
import { configOf, upstreamsIn } from '../../src/gateway/config.ts'
import { chat, gate } from '../fetch/support.ts'
import { CHAT, OPERATOR, setUp } from './support.ts'

const head = (target: string, more = '', host = 'localhost') =>
  `POST ${target} HTTP/1.1\r\nHost: ${host}\r\nAuthorization: Bearer sk-first\r\nConnection: close\r\n${more}\r\n`

it("refuses a large body in each provider's shape, stated or not", async () => {
  const { ask, gateway, provider, url } = await setUp({ maxBodyBytes: 1000 })
  const large = JSON.stringify(chat({}, 'x'.repeat(200_000)))
  const shapes = {
    [CHAT]: { error: { code: 'request_too_large', param: null } },
    '/anthropic/v1/files': { type: 'error', error: { type: 'request_too_large' } },
    '/gemini/v1beta/models/m:generateContent': { error: { code: 413 } },
  }
  for (const [path, shape] of Object.entries(shapes)) {
    const { response, text } = await ask(large, { path })
    expect([response.status, response.headers.get('x-should-retry')]).toEqual([413, 'false'])
    expect(JSON.parse(text)).toMatchObject(shape)
  }
  const unstated = () => ({ method: 'POST', body: new Blob([large]).stream(), duplex: 'half' }) as RequestInit
  expect((await ask('', unstated())).code).toBe(413)
  expect((await gateway.fetch(new Request(url + CHAT, unstated()))).status).toBe(413)
  expect(provider.calls).toEqual([])
})

it('refuses a slow body', async () => {
  const { raw, gateway, url } = await setUp({ bodyTimeout: 50 })
  expect(await raw(`${head(CHAT, 'Content-Length: 100\r\n')}{`)).toMatch(/^HTTP\/1.1 408.*x-should-retry: true/s)
  const never = { method: 'POST', body: new ReadableStream(), duplex: 'half' } as RequestInit
  expect((await gateway.fetch(new Request(url + CHAT, never))).status).toBe(408)
})

it('says when to retry a dead or silent upstream', async () => {
  const { ask, provider } = await setUp({ upstreamTimeout: 1000 })
  provider.respond = () => Promise.reject(new Error('reset'))
  const { response } = await ask()
  expect([response.status, response.headers.get('retry-after')]).toEqual([502, '1'])
  provider.respond = () => gate().opened
  expect((await ask()).code).toBe(504)
})

it('lets no path choose another upstream or route', async () => {
  const { raw, provider } = await setUp()
  const paths = ['/../anthropic/v1/messages', '/v1/%2e%2E/x', '/v1%2Ffiles', '//x/v1', '/v1\\x', '/v1/x;/completions']
  for (const path of paths) expect(await raw(head(`/openai${path}`)), path).toMatch(/^HTTP\/1.1 400/)
  for (const target of [provider.url + CHAT, '/openai@x/v1', '/constructor/v1']) {
    expect(await raw(head(target)), target).toMatch(/^HTTP\/1.1 404/)
  }
  expect(provider.calls).toEqual([])
})

it("gives another site's page nothing", async () => {
  const { raw, ask, provider } = await setUp({ hosts: ['cache.test'] })
  for (const path of [CHAT, '/api/invalidate']) {
    expect(await raw(head(path, '', 'rebound.test'))).toContain('unknown_host')
    for (const headers of [{ origin: 'http://other.test' }, { origin: 'null' }, { 'sec-fetch-site': 'same-site' }]) {
      const { response } = await ask({ all: true }, { path, headers, key: OPERATOR })
      expect([response.status, response.headers.get('access-control-allow-origin')]).toEqual([403, null])
    }
  }
  expect(provider.calls).toEqual([])
  expect(await raw(head('/api/invalidate', '', 'cache.test:80'))).toContain('invalid_token')
})

it.each([
  [{ upstream: {} }, /Unrecognized key: "upstream"/],
  [{ upstreams: { api: 'http://127.0.0.1' } }, /upstream's name/],
  [{ upstreams: { mine: 'localhost:11434' } }, /upstreams.mine.url: Give a URL/],
  [{ acceptFor: '5' }, /acceptFor.*not a duration/],
  [{ routes: [{ path: '/opnai/*' }] }, /under an upstream's name/],
  [{ rules: { ttl: 'soon' } }, /In rules: ttl/],
  [{ routes: [{ path: '/openai/*', ttl: 'soon' }] }, /In route '.openai.\*': ttl/],
  [{ operatorToken: 'short' }, /16 characters/],
])('refuses the options %j', (options: any, message) => {
  expect(() => createGateway(createCache(), options)).toThrow(message)
})

it('names the flag that has a bad URL', () => {
  expect(() => upstreamsIn(configOf('{}', 'f'), { mine: 'localhost:1' }, {})).toThrow('--upstream: mine.url')
})

it('takes no key in a config file, and quotes none', () => {
  expect(() => configOf('{"upstreams":{"openai":{"key":"sk-x"}}}', 'f')).toThrow('Unrecognized key: "key"')
  expect(() => configOf('{"operatorToken": secret}', 'f')).toThrow(/^f is not JSON(?!.*secret)/)
  expect(() => configOf('{\n"log": "off",\n}', 'f')).toThrow('at line 3')
})
