import { local } from 'sameworld'
import { cachedFetch } from 'sameworld/fetch'
import { describe, expect, it, vi } from 'vitest'
import { Memo } from '../../src/llm/fetch/memo.ts'
import { acme, CHAT, chat, HIT, setUp } from './support.ts'

const image = (data: string) => chat({}, [{ type: 'image_url', image_url: { url: `data:image/png;base64,${data}` } }])
const tool = (name: string) => chat({ tools: [{ type: 'function', function: { name } }] })
const seeded = (seed: string) => `{"model":"m","messages":[],"seed":${seed}}`
const header = (name: string, value: string) => [chat(), { headers: { [name]: value } }]
const gemini = (key: string) => [{ contents: [] }, { path: `/v1beta/models/m:generateContent?key=${key}` }]

it.each([
  ['reasoning effort', [chat({ reasoning_effort: 'low' })], [chat({ reasoning_effort: 'high' })]],
  ['an unknown field', [chat()], [chat({ brand_new: 1 })]],
  ['the image', [image('AAAA')], [image('BBBB')]],
  ['the tool list', [tool('a')], [tool('b')]],
  ['the last digit of a large seed', [seeded('9007199254740992')], [seeded('9007199254740993')]],
  ['where a list is split', [chat({ stop: ['a', 'b'] })], [chat({ stop: ["a','b"] })]],
  ['the path', [chat()], [chat(), { path: `/other${CHAT}` }]],
  ['the query', [chat()], [chat(), { path: `${CHAT}?api-version=2` }]],
  ['the API key', [chat()], header('authorization', 'Bearer sk-second')],
  ['the key in the query', gemini('one'), gemini('two')],
  ['the project', [chat()], header('OpenAI-Project', 'p')],
  ['a beta header', [chat()], header('anthropic-beta', 'b')],
  ['an unknown header', [chat()], header('x-router-config', 'c')],
  ['the task', header('Sameworld-Task', 'a'), header('Sameworld-Task', 'b')],
  ['a version', header('Sameworld-Versions', 'corpus=1'), header('Sameworld-Versions', 'corpus=2')],
  ['the sample', header('Sameworld-Sample', '0'), header('Sameworld-Sample', '1')],
] as any[])('keeps apart two requests that differ only in %s', async (_, one, other) => {
  const { ask } = await setUp()
  // The later rounds find the body in the memo.
  for (let round = 0; round < 4; round++) {
    expect((await ask(...one)).text).toContain('answer 1')
    expect((await ask(...other)).text).toContain('answer 2')
  }
})

it('hits whatever the order of fields, the neutral ones and the noise in headers', async () => {
  const { ask, upstream } = await setUp({ ignoreHeaders: ['X-Team'] })
  const original = '{ "model" : "gpt-4o",\n"messages":[{"role":"user","content":"h\\u0069"}] }'
  await ask(original)
  const headers = {
    'x-stainless-retry-count': '1',
    'user-agent': 'x',
    traceparent: 't',
    'X-Request-Id': 'r',
    'x-team': 'a',
  }
  const reordered = { user: 'u', messages: [{ content: 'hi', role: 'user' }], model: 'gpt-4o' }
  expect((await ask(reordered, { headers })).status).toBe(HIT)
  expect(upstream.calls.map((call) => call.text)).toEqual([original])
})

it('takes a request in every form that fetch does', async () => {
  const { fetch, upstream } = await setUp()
  const url = upstream.url + CHAT
  const text = JSON.stringify(chat({}, 'größe'))
  const init = (body: any, headers: any = { Authorization: 'k' }): any => ({
    method: 'post',
    headers,
    body,
    duplex: 'half',
  })
  const forms = [
    () => fetch(new Request(url, init(text))),
    () => fetch(new URL(url), init(text, new Headers({ authorization: 'k' }))),
    () => fetch(url, init(Buffer.from(text), [['authorization', 'k']])),
    () => fetch(url, init(new TextEncoder().encode(text).buffer)),
    () => fetch(url, init(new Blob([text]))),
    () => fetch(url, init(new Blob([text]).stream())),
  ]
  for (const send of [...forms, ...forms]) expect(await (await send()).text()).toContain('answer 1')
  expect(upstream.calls).toMatchObject([{ text, headers: { authorization: 'k' } }])

  await fetch(new Request(`${upstream.url}/v1/files`, init('upload', { 'sameworld-task': 't' })))
  expect(upstream.calls[1].text).toBe('upload')
  expect(upstream.calls[1].headers['sameworld-task']).toBeUndefined()
})

describe('callers', () => {
  it('share nothing across tenants, later or at the same time', async () => {
    const { client, upstream } = await setUp()
    const tenants = ['a', 'a:b', '*', 'a}{'].map((tenant) => client({ caller: { tenant } }))
    const texts = () => Promise.all(tenants.map(async ({ ask }) => (await ask()).text))
    const first = await texts()
    expect(new Set(first).size).toBe(4)
    expect([await texts(), await texts()]).toEqual([first, first])
    expect(upstream.calls).toHaveLength(4)
  })

  it('may come from the request, and vary the key', async () => {
    const caller = async (request: Request) => ({
      tenant: request.headers.get('x-org'),
      user: (await request.json()).user,
    })
    const { ask, of } = await setUp({ caller, varyBy: ['user'] })
    const as = async (user: string) => (await ask(chat({ user }), { headers: { 'x-org': 'o' } })).status === HIT
    expect([await as('u1'), await as('u2'), await as('u1')]).toEqual([false, false, true])
    expect(of('lookup')[0].tenant).toBe('o')
  })

  it('are authorized on hits and on requests that pass through', async () => {
    let allowed = true
    const { ask, upstream } = await setUp({}, { authorize: async () => allowed })
    for (let i = 0; i < 3; i++) await ask()
    allowed = false
    const requests = [[chat()], ['not json'], [chat({ n: 2 })], [{ input: 'a' }, { path: '/v1/embeddings' }]]
    for (const request of requests) {
      const { response, status, text } = await ask(...request)
      expect([response.status, status]).toEqual([403, 'sameworld; detail=denied'])
      expect(response.headers.get('x-should-retry')).toBe('false')
      expect(JSON.parse(text).error.code).toBe('denied')
    }
    expect(upstream.calls).toHaveLength(1)
  })

  it('need authorize, unless they are local', async () => {
    const { ask, client } = await setUp({}, { authorize: undefined })
    expect(JSON.parse((await ask()).text).error.code).toBe('authorize_required')
    expect((await client({ caller: local }).ask()).text).toContain('answer 1')
  })
})

it('leaves no credential or prompt in events, explanations or the ledger', async () => {
  const { ask, events, cache, upstream } = await setUp()
  upstream.next({ status: 401, body: 'bad key SECRET' }, { status: 500, body: 'SECRET' })
  const request = { path: '/m:generateContent?key=SECRET&unheard_of=SECRET', headers: { 'x-goog-api-key': 'SECRET' } }
  for (let i = 0; i < 4; i++) await ask({ contents: 'SECRET' }, request)
  await expect(ask(chat(), { headers: { authorization: 'SECRET\nbroken' } })).rejects.toThrow(/SECRET/)
  const ledger = await cache.ledger(acme)
  expect(ledger).toHaveLength(3)
  expect(JSON.stringify([events, ledger])).not.toContain('SECRET')
  expect(upstream.calls[0].path).toContain('key=SECRET')
})

it('does not parse a body again once it has hit, until its tenant is erased', async () => {
  const { ask, cache } = await setUp()
  const body = JSON.stringify(chat())
  const parse = vi.spyOn(JSON, 'parse')
  const parses = async () => {
    parse.mockClear()
    await ask(body, { headers: { 'cache-control': 'only-if-cached' } })
    return parse.mock.calls.filter(([text]) => text === body).length
  }
  await ask(body)
  await parses()
  expect(await parses()).toBe(0)
  await cache.admin.erase('acme')
  expect(await parses()).toBe(1)
  parse.mockRestore()
})

it('remembers bodies within a budget, and for their own tenant alone', () => {
  const memo = new Memo()
  const question: any = { url: CHAT }
  const bodyOf = (n: number) => String(n).padEnd(2 ** 20, 'x')
  for (let n = 0; n < 80; n++) memo.add('a', bodyOf(n), question)
  const kept = Array.from({ length: 80 }, (_, n) => memo.find('a', CHAT, bodyOf(n))).filter(Boolean)
  expect(kept.length).toBeLessThanOrEqual(32)
  expect([memo.find('a', CHAT, bodyOf(79)), memo.find('b', CHAT, bodyOf(79))]).toEqual([question, undefined])
})

it.each([
  [{ caller: undefined }, /needs a caller/],
  [{ caller: { tenant: '' } }, /caller.tenant is empty/],
  [{ tll: '1h' }, /Did you mean 'ttl'/],
  [{ ttl: '60' }, /not a duration/],
  [{ prefix: true }, /prefix must be/],
  [{ entities: 'a' }, /entities must be/],
  [{ versions: { a: undefined } }, /versions must be/],
  [{ varyBy: ['context'] }, /varyBy/],
  [{ prices: { m: { input: '1' } } }, /per million tokens/],
  [{ maxBodyBytes: 0 }, /maxBodyBytes/],
])('refuses the options %j at once', async (options: any, message) => {
  const { cache } = await setUp()
  expect(() => cachedFetch(cache, { caller: acme, ...options })).toThrow(message)
})
