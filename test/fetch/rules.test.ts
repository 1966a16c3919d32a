import { gzipSync } from 'node:zlib'
import { memory } from 'sameworld'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { FetchCore } from '../../src/llm/fetch/core.ts'
import { answer, json } from '../support/upstream.ts'
import { acme, CHAT, chat, gate, HIT, setUp } from './support.ts'

const control = (value: string) => ({ headers: { 'cache-control': value } })

/** Moves the authority's time without touching timers. */
function clock() {
  vi.useFakeTimers({ toFake: ['Date'] })
  onTestFinished(() => void vi.useRealTimers())
  return { pass: (ms: number) => vi.setSystemTime(Date.now() + ms) }
}

describe('passing through', () => {
  it.each([
    ['not_json', '{"messages": [', {}],
    ['not_json', Buffer.from('{"messages":["\xff"]}', 'latin1'), {}],
    ['too_large', JSON.stringify(chat({}, '語'.repeat(400))), {}],
    ['too_deep', `{"messages":${'['.repeat(200)}${']'.repeat(200)}}`, {}],
    ['unknown_route', JSON.stringify(chat()), { path: '/v1/moderations' }],
    ['unknown_route', JSON.stringify(chat()), { method: 'PUT' }],
    ['no_store', JSON.stringify(chat()), control('No-Store')],
    ['hosted_tool', JSON.stringify(chat({ web_search_options: {} })), {}],
  ])('says %s and sends the bytes untouched', async (why, body, init) => {
    const { ask, upstream, of } = await setUp({ maxBodyBytes: 1000 })
    await ask(body, init)
    expect((await ask(body, init)).status).toBe(`sameworld; fwd=bypass; detail=${why}`)
    expect(upstream.calls.map((call) => call.bytes)).toEqual([Buffer.from(body), Buffer.from(body)])
    expect(of('lookup')[1]).toMatchObject({ cache: 'bypass', changes: [{ name: why }] })
  })

  it('warns once of variety, which a setting or a sample caches', async () => {
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {})
    const { ask, client, of } = await setUp()
    const warm = chat({ temperature: 0.7 })
    const twice = async (send: () => any) => [await send(), await send()][1].status
    expect(await twice(() => ask(warm))).toContain('detail=variety')
    expect(of('warning')).toMatchObject([{ code: 'variety', message: expect.stringContaining('cacheVariety') }])
    expect(await twice(() => ask(chat({ temperature: 0.7, seed: 1 })))).toBe(HIT)
    expect(await twice(() => ask(warm, { headers: { 'sameworld-sample': '3' } }))).toBe(HIT)
    expect(await twice(() => client({ cacheVariety: true }).ask(warm))).toBe(HIT)
    expect((await ask(warm)).status).toContain('detail=variety')
    warn.mockRestore()
  })

  it('sends nothing at all in replay mode', async () => {
    const store = memory()
    const recorder = await setUp({}, { store })
    await recorder.ask()
    const { ask } = await setUp({}, { store, mode: 'replay' }, recorder.upstream)
    expect((await ask()).status).toBe(HIT)
    const others = [[chat({}, 'new')], [chat({ n: 2 })], ['x', { path: '/v1/files' }], [chat(), control('no-store')]]
    for (const request of [...others, [chat(), control('no-cache')], [{ input: 'a' }, { path: '/embeddings' }]]) {
      expect((await ask(...request)).status).toBe('sameworld; detail=replay_miss')
    }
    expect(recorder.upstream.calls).toHaveLength(1)
  })

  it.each([
    ['off', 'mode_off'],
    ['observe', 'observe'],
  ])('always asks upstream in %s mode', async (mode, detail) => {
    const { ask } = await setUp({}, { mode })
    await ask()
    const { status, text } = await ask()
    expect([status, text]).toEqual([`sameworld; fwd=bypass; detail=${detail}`, expect.stringContaining('answer 2')])
  })
})

describe('lifetimes and Cache-Control', () => {
  it('keeps an answer for 24 hours, and tells its age', async () => {
    const time = clock()
    const { ask } = await setUp()
    expect((await ask()).status).toBe('sameworld; fwd=miss; detail=cold')
    time.pass(86_399_000)
    const { status, response } = await ask()
    expect([status, response.headers.get('age')]).toEqual([HIT, '86399'])
    time.pass(2000)
    expect((await ask()).status).toBe('sameworld; fwd=stale; detail=expired')
  })

  it('honours max-age, no-cache and only-if-cached', async () => {
    const time = clock()
    const { ask, upstream } = await setUp()
    expect((await ask(chat(), control('only-if-cached'))).response.status).toBe(504)
    expect((await ask(chat({ n: 2 }), control('only-if-cached'))).response.status).toBe(504)
    await ask()
    time.pass(30_000)
    expect((await ask(chat(), control('max-age=60, only-if-cached'))).status).toBe(HIT)
    expect((await ask(chat(), control('max-age=10'))).text).toContain('answer 2')
    expect((await ask(chat(), control('no-cache'))).status).toBe('sameworld; fwd=request; detail=refresh')
    expect((await ask()).text).toContain('answer 3')
    expect(upstream.calls).toHaveLength(3)
  })

  it.each([
    { 'cache-control': 'max-age=soon' },
    { 'sameworld-sample': '-1' },
    { 'sameworld-task': '' },
    { 'sameworld-versions': 'three' },
    { 'sameworld-versions': 'a=1, a=2' },
    { 'sameworld-entities': '100%' },
    { 'sameworld-entity': 'order:1' },
  ])('refuses %j in the provider’s shape', async (headers) => {
    const { ask, upstream } = await setUp()
    const { response, text } = await ask(chat(), { path: '/v1/messages', headers })
    expect(response.status).toBe(400)
    expect(JSON.parse(text)).toMatchObject({ type: 'error', error: { type: 'invalid_request_error' } })
    expect(upstream.calls).toHaveLength(0)
  })
})

describe('invalidation', () => {
  const headers = {
    'Sameworld-Task': 'support',
    'Sameworld-Entities': 'order:42, name:a%2Cb',
    'Sameworld-Versions': 'v=1',
  }

  it('reaches answers by entity, task and key, and our headers stay here', async () => {
    const { ask, cache, upstream } = await setUp({ entities: ['policy'] })
    const key = (await ask(chat(), { headers })).response.headers.get('sameworld-key')
    const targets = [{ entity: 'order:42' }, { entity: 'name:a,b' }, { entity: 'policy' }, { task: 'support' }, { key }]
    for (const target of targets) {
      await cache.invalidate(acme, { entity: 'another' })
      expect((await ask(chat(), { headers })).status).toBe(HIT)
      await cache.invalidate(acme, target as any)
      expect((await ask(chat(), { headers })).status).toBe('sameworld; fwd=stale; detail=invalidated')
    }
    expect(Object.keys(upstream.calls[0].headers).join()).not.toContain('sameworld')
  })

  it('is not lost on an entry that was stored without the entity', async () => {
    const { ask, cache } = await setUp()
    await ask()
    await cache.invalidate(acme, { entity: 'order:42' })
    expect((await ask(chat(), { headers: { 'sameworld-entities': 'order:42' } })).text).toContain('answer 2')
  })

  it.each([false, true])('is not lost on a call under way (stream: %s)', async (stream) => {
    const { ask, cache, upstream } = await setUp()
    const held = gate()
    upstream.next((call) => held.opened.then(() => answer(call)))
    const send = async () => (await ask(chat({ stream }), { headers })).text
    const early = send()
    await upstream.called(1)
    await cache.invalidate(acme, { entity: 'order:42' })
    expect(await send()).toContain('chatcmpl-2')
    held.open()
    expect(await early).toContain('chatcmpl-1')
    expect(await send()).toContain('chatcmpl-2')
  })

  it('is explained without going upstream', async () => {
    const { cache, upstream } = await setUp()
    const core = new FetchCore(cache)
    const request = { method: 'POST', url: upstream.url + CHAT, headers: {}, body: JSON.stringify(chat()) }
    const under = (version: string) => ({ ...request, headers: { 'sameworld-versions': `corpus=${version}` } })
    await core.handle(under('1'), acme)
    expect(await core.explain(under('1'), acme)).toMatchObject([{ cache: 'hit' }])
    expect(await core.explain(under('2'), acme)).toMatchObject([{ reason: 'version_changed' }])
    expect(await core.explain({ ...request, body: '' }, acme)).toMatchObject([{ reason: 'passed_through' }])
    expect(upstream.calls).toHaveLength(1)
  })
})

describe('failures', () => {
  it.each([
    ['an error with status 200', json({ error: { message: 'no' } }), 'upstream_error'],
    ['a page', { body: '<html>' }, 'malformed'],
    ['nothing', { body: '' }, 'malformed'],
    ['a rate limit', json({ error: {} }, 429), 'upstream_error'],
    ['a refused key', json({ error: {} }, 401), 'upstream_error'],
    ['no content', { status: 204, body: '' }, 'upstream_error'],
  ])('are passed on and not kept: %s', async (_, reply: any, detail) => {
    const { ask, upstream } = await setUp()
    upstream.next({ ...reply, headers: { ...reply.headers, 'retry-after': '7', 'x-request-id': 'r1' } })
    const { response, status, text } = await ask()
    expect([response.status, text]).toEqual([reply.status ?? 200, reply.body])
    expect(Object.fromEntries(response.headers)).toMatchObject({ 'retry-after': '7', 'x-request-id': 'r1' })
    expect(status).toContain(`detail=${detail}`)
    expect((await ask()).text).toContain('answer 2')
  })

  it('are shared by concurrent requests, but a denial is not', async () => {
    const { post, upstream } = await setUp()
    upstream.next(json({}, 429, { 'retry-after': '7' }), json({}, 403))
    const pair = () => Promise.all([post(), post()])
    expect((await pair()).map((response) => response.headers.get('retry-after'))).toEqual(['7', '7'])
    expect((await pair()).map((response) => response.status)).toEqual([403, 200])
  })

  it.each([200, 500])('do not strand a request that waited for the whole of another’s %i', async (status) => {
    const { ask, upstream, cache } = await setUp()
    const held = gate()
    upstream.next((call) => held.opened.then(() => ({ ...answer(call), status })))
    const first = ask()
    await upstream.called(1)
    // Once the clock has moved, a waiter may not read along.
    await cache.invalidate(acme, { entity: 'unrelated' })
    const second = ask()
    await new Promise(setImmediate)
    held.open()
    expect((await first).response.status).toBe(status)
    expect((await second).text).toContain(status === 200 ? 'answer 1' : 'answer 2')
  })

  it('reject as fetch does when the upstream cannot be reached', async () => {
    const failure = new TypeError('fetch failed')
    const fetch = () => {
      throw failure
    }
    const { post } = await setUp({ fetch })
    await expect(post()).rejects.toBe(failure)
    await expect(post({ input: 'a' }, { path: '/embeddings' })).rejects.toBe(failure)
  })

  it('of the store leave the upstream’s answer', async () => {
    const store = memory()
    Object.assign(store.authority, { deadline: 20, clock: () => new Promise(() => {}) })
    const { ask } = await setUp({}, { store })
    const { status, text } = await ask()
    expect([status, text]).toEqual([
      'sameworld; fwd=bypass; detail=store_unavailable',
      expect.stringContaining('answer 1'),
    ])
  })
})

describe('a response', () => {
  it('is decoded, and its cookies and ids go to the first caller alone', async () => {
    const { ask, upstream } = await setUp()
    const body = answer({ path: CHAT, body: chat(), number: 1 }).body as string
    const zipped = gzipSync(body)
    const headers = {
      'content-encoding': 'gzip',
      'set-cookie': ['a=1', 'b=2'],
      'x-request-id': 'r1',
      'cache-status': 'edge; fwd=miss',
    }
    upstream.next({
      headers: { ...headers, 'content-type': 'application/json' },
      body: [zipped.subarray(0, 9), zipped.subarray(9)],
    })
    const [miss, hit] = [await ask(), await ask()]
    expect([miss.text, hit.text]).toEqual([body, body])
    expect(miss.status).toBe('edge; fwd=miss, sameworld; fwd=miss; detail=cold')
    expect(miss.response.headers.getSetCookie()).toEqual(['a=1', 'b=2'])
    expect(miss.response.headers.has('content-encoding')).toBe(false)
    expect([...hit.response.headers.keys()]).toEqual(['age', 'cache-status', 'content-type', 'sameworld-key'])
  })

  it('behaves as any other on a hit, and is the caller’s own', async () => {
    const { ask, post, upstream } = await setUp()
    const { text } = await ask()
    const hit = await post()
    expect(hit).toBeInstanceOf(Response)
    expect(hit).toMatchObject({ ok: true, status: 200, url: upstream.url + CHAT, redirected: false, bodyUsed: false })
    expect(await hit.clone().json()).toEqual(JSON.parse(text))
    new Uint8Array(await hit.arrayBuffer()).fill(0)
    expect(hit.bodyUsed).toBe(true)

    const streamed = await post()
    expect(await new Response(streamed.body, streamed).text()).toBe(text)
    expect((await (await post()).blob()).type).toBe('application/json')

    const read = await post()
    await read.json()
    expect(read.bodyUsed).toBe(true)
    await expect(read.text()).rejects.toThrow(TypeError)
    expect(() => read.clone()).toThrow(TypeError)
  })
})

it('gives a miss’s bytes before the store has them, yet ends the body and answers a repeat only after', async () => {
  const store = memory()
  const set = store.entries.set.bind(store.entries)
  const written = gate()
  store.entries.set = (...given) => written.opened.then(() => set(...given))
  const { post, ask } = await setUp({}, { store })
  const reader = ((await post()).body as ReadableStream).getReader()
  expect(Buffer.from((await reader.read()).value).toString()).toContain('answer 1')
  const [end, repeat] = [reader.read(), ask()]
  expect(await Promise.race([end, repeat, new Promise((resolve) => setImmediate(resolve, 'waiting'))])).toBe('waiting')
  written.open()
  expect([(await end).done, (await repeat).status]).toEqual([true, HIT])
})
