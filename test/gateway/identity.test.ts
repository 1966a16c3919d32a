import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { chat, gate, HIT } from '../fetch/support.ts'
import { answer, json } from '../support/upstream.ts'
import { CHAT, OPERATOR, setUp } from './support.ts'

const PAST_THE_WINDOW = 5 * 60_000 + 1000

describe.each([false, true])("a client's own key, where the list of models is open: %s", (isListOpen) => {
  async function start(options?: any) {
    const world = await setUp(options)
    world.provider.isListOpen = isListOpen
    return world
  }

  it('is a tenant of its own, whatever else is sent', async () => {
    const { ask, provider, cache } = await start()
    const all = await Promise.all([ask(), ask(), ask()])
    expect(new Set(all.map(({ text }) => text)).size).toBe(1)
    expect((await ask()).status).toBe(HIT)
    expect(provider.posts()).toHaveLength(1)
    const [tenant] = await cache.admin.tenants()
    expect((await ask(chat(), { key: 'sk-second', headers: { 'x-tenant': tenant } })).text).not.toBe(all[0].text)
    expect((await ask(chat(), { key: 'sk-second', headers: { 'sameworld-tenant': tenant } })).code).toBe(400)
    expect(await cache.admin.tenants()).toHaveLength(2)
  })

  it('leaves nothing in the store unless it is accepted', async () => {
    const { ask, cache } = await start()
    expect((await ask(chat(), { key: 'sk-wrong' })).code).toBe(401)
    await ask('', { key: 'sk-wrong', path: '/openai/v1/models', method: 'GET', body: undefined })
    expect((await ask(chat(), { key: '' })).code).toBe(401)
    expect((await cache.admin.stats()).sites).toEqual([])
    expect(await cache.admin.tenants()).toEqual([])
  })

  it('earns no hits once it is revoked and its window ends, though a valid key stands beside it', async () => {
    const { ask, api, provider, time } = await start()
    await ask()
    provider.valid.delete('sk-first')
    expect((await ask()).status).toBe(HIT)
    time.ahead = PAST_THE_WINDOW
    expect((await ask(chat(), { headers: { 'x-api-key': 'sk-second' } })).status).not.toBe(HIT)
    expect((await ask()).code).toBe(401)
    expect((await api('stats', 'sk-first')).code).toBe(401)
  })

  it('is renewed by the list of models, or else by the request', async () => {
    const { ask, time } = await start()
    await ask()
    time.ahead = PAST_THE_WINDOW
    const renewing = await ask()
    expect(renewing.status === HIT).toBe(!isListOpen)
    expect(await ask()).toMatchObject({ status: HIT, text: renewing.text })
  })

  it('is remembered by the next gateway, and a 401 in one ends it in all', async () => {
    const { ask, provider, store } = await start()
    await ask()
    const other = await start({ provider, store })
    const before = provider.calls.length
    expect((await other.ask()).status).toBe(HIT)
    expect(provider.calls).toHaveLength(before)
    provider.valid.clear()
    expect((await ask(chat({}, 'new'))).code).toBe(401)
    expect((await other.ask()).code).toBe(401)
  })

  it.each(['authorization', 'x-api-key'])('opens the API, when it reached Anthropic in %s', async (header) => {
    const { ask, api } = await start()
    const [path, body] = ['/anthropic/v1/messages', chat({ max_tokens: 5 })]
    await ask(body, { path, ...(header === 'x-api-key' && { key: '', headers: { [header]: 'sk-first' } }) })
    expect(await api('explain', 'sk-first', { path, body })).toMatchObject({ explanations: [{ cache: 'hit' }] })
    await api('invalidate', 'sk-first', { all: true })
    expect(await api('explain', 'sk-first', { path, body })).toMatchObject({
      explanations: [{ reason: 'invalidated' }],
    })
  })

  it('needs no provider to replay', async () => {
    const { ask, provider, store } = await start()
    await ask()
    const replay = await start({ provider, store, mode: 'replay' })
    replay.time.ahead = PAST_THE_WINDOW
    const before = provider.calls.length
    expect((await replay.ask()).status).toBe(HIT)
    expect((await replay.ask(chat({}, 'new'))).status).toContain('replay_miss')
    expect((await replay.ask(chat(), { key: 'sk-second' })).status).toContain('replay_miss')
    expect(provider.calls).toHaveLength(before)
  })

  it('never keeps a first answer that an invalidation overtook', async () => {
    const { ask, api, provider } = await start()
    const [arrived, release] = [gate(), gate()]
    provider.respond = async (call) => {
      provider.respond = answer
      arrived.open()
      await release.opened
      return answer(call, { text: 'from before' })
    }
    const slow = ask()
    await arrived.opened
    await api('invalidate', undefined, { all: true })
    release.open()
    await slow
    expect((await ask()).text).not.toContain('from before')
  })
})

describe('the first requests of a key that only a request can prove', () => {
  async function start(options?: any) {
    const world = await setUp(options)
    const [arrived, release] = [gate(), gate()]
    world.provider.isListOpen = true
    world.provider.respond = async (call) => {
      arrived.open()
      await release.opened
      return answer(call)
    }
    return { ...world, arrived, release }
  }

  it('keep their call when its sender leaves and another waits', async () => {
    const { gateway, url, provider, arrived, release, ask } = await start()
    const send = (signal?: AbortSignal) => {
      const headers = { authorization: 'Bearer sk-first' }
      const request = new Request(url + CHAT, { method: 'POST', headers, body: JSON.stringify(chat()), signal })
      return { listens: vi.spyOn(request.signal, 'addEventListener'), reply: gateway.fetch(request) }
    }
    const leaving = new AbortController()
    const first = send(leaving.signal)
    await arrived.opened
    const second = send()
    await vi.waitFor(() => expect(second.listens).toHaveBeenCalled(), 10_000)
    leaving.abort()
    release.open()
    const text = await (await second.reply).text()
    expect((await first.reply).status).toBe(499)
    expect(await ask()).toMatchObject({ status: HIT, text })
    expect(provider.posts()).toHaveLength(1)
  })

  it('share one call between two gateways', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'sameworld-'))
    onTestFinished(() => rmSync(dir, { recursive: true }))
    const { ask, provider, arrived, release } = await start({ store: disk(dir) })
    const store = disk(dir)
    const swaps = vi.spyOn(store.authority, 'swap')
    const other = await setUp({ provider, store })
    const first = ask()
    await arrived.opened
    const second = other.ask()
    await vi.waitFor(() => expect(swaps.mock.calls.some(([, name]) => name.startsWith('l/'))).toBe(true), 10_000)
    release.open()
    expect((await second).text).toBe((await first).text)
    expect(provider.posts()).toHaveLength(1)
  })
})

it("sends the operator's token to no upstream", async () => {
  const { ask, provider } = await setUp()
  expect((await ask(chat(), { key: OPERATOR })).code).toBe(401)
  expect(provider.calls).toEqual([])
})

it('caches for a server that takes no key', async () => {
  const { ask, provider } = await setUp()
  provider.valid.add(undefined)
  await ask(chat(), { key: '' })
  expect((await ask(chat(), { key: '' })).status).toBe(HIT)
})

it('goes on without the cache when the store is down', async () => {
  const { entries, authority } = memory()
  let isDown = false
  const failing = new Proxy(authority, {
    get: (target, name) =>
      typeof target[name] === 'function'
        ? (...args) => (isDown ? Promise.reject(new Error('down')) : target[name](...args))
        : target[name],
  })
  const { ask } = await setUp({ store: { entries, authority: failing } })
  await ask()
  isDown = true
  expect(await ask()).toMatchObject({ code: 200, status: expect.stringContaining('store_unavailable') })
  isDown = false
})

describe('tokens', () => {
  async function start(upstream = {}) {
    const world = await setUp({ upstream: { key: 'sk-held', ...upstream } })
    const { token: key, id } = await world.gateway.tokens.create('acme')
    return { ...world, id, key, ask: (body?: unknown, init = {}) => world.ask(body, { key, ...init }) }
  }

  it('end when they are revoked, and when their tenant is erased', async () => {
    const { ask, gateway, cache, id, provider } = await start()
    const { token: key } = await gateway.tokens.create('acme')
    await ask()
    await gateway.tokens.revoke(id)
    expect((await ask()).code).toBe(401)
    expect((await ask(chat(), { key })).status).toBe(HIT)
    await cache.admin.erase('acme')
    expect((await ask(chat(), { key })).code).toBe(401)
    expect((await ask(chat(), { key: 'sk-first' })).code).toBe(401)
    expect(await gateway.tokens.list()).toEqual([])
    expect(provider.calls).toHaveLength(1)
  })

  it('can be revoked by the token itself', async () => {
    const { ask, gateway, key, id } = await start()
    expect(await gateway.tokens.revoke(key)).toMatchObject({ id })
    expect((await ask()).code).toBe(401)
  })

  it.each([200, 403, 429, 500])('never see the held key that a %i quotes', async (code) => {
    const { ask, provider } = await start()
    provider.respond = (call) => ({
      ...(code === 200 ? answer(call) : json({ error: { message: 'Not for sk-held, café' } }, code)),
      headers: { 'content-type': 'application/json', 'x-key': 'sk-held', 'retry-after': '3' },
    })
    for (const body of [chat(), chat({ temperature: 1 })]) {
      const { response, text } = await ask(body)
      expect([response.status, response.headers.get('retry-after')]).toEqual([code, '3'])
      expect(text + [...response.headers]).not.toContain('sk-held')
      if (code !== 200) expect(JSON.parse(text).error.message).toBe('Not for *******, café')
    }
  })

  it('are refused by an authority that can lose a revocation', async () => {
    const { entries, authority } = memory()
    const store = { entries, authority: Object.assign(authority, { lossy: true }) }
    await expect(setUp({ store, upstream: { key: 'sk-held' } })).rejects.toMatchObject({ code: 'unsafe_store' })
  })

  it('never go upstream, nor do headers that choose an account', async () => {
    const { ask, key, provider } = await start()
    const path = `/gemini/v1beta/models/m:generateContent?key=${key}`
    const { code } = await ask({ contents: [] }, { path, key: '', headers: { 'x-goog-user-project': 'theirs' } })
    expect(code).toBe(200)
    expect(JSON.stringify(provider.calls)).not.toMatch(/sameworld-|theirs/)
    expect((await (await setUp({ provider })).ask(chat(), { key })).code).toBe(401)
    expect(provider.calls).toHaveLength(1)
  })

  it("reach neither the account's routes nor what is stored there, unless the operator allows it", async () => {
    const { ask, provider } = await start()
    const responses = (fields) => [{ model: 'm', input: 'hi', ...fields }, '/openai/v1/responses']
    const refused = [
      [{}, '/openai/v1/files'],
      [chat(), '/openai/v1/organization/admin_api_keys/chat/completions'],
      [{ contents: [] }, '/gemini/v1beta/models/m:generateContent?cachedContent=c'],
      [{ contents: [{ parts: [{ file_data: { file_uri: 'f' } }] }] }, '/gemini/v1beta/models/m:generateContent'],
      responses({ input: undefined, previous_response_id: 'r' }),
      responses({ input: [{ type: 'reasoning', id: 'rs_1' }] }),
      responses({ tools: [{ type: 'file_search', vector_store_ids: ['v'] }] }),
      [chat({}, [{ type: 'document', source: { type: 'file', file_id: 'f' } }]), '/anthropic/v1/messages'],
    ]
    for (const [body, path] of refused) expect((await ask(body, { path })).code, path).toBe(403)
    expect(provider.calls).toEqual([])
    const parameters = { properties: { file_id: { type: 'string' } } }
    expect((await ask(chat({ tools: [{ type: 'function', function: { name: 'f', parameters } }] }))).code).toBe(200)

    expect((await ask(chat({ max_tokens: 0 }), { path: '/anthropic/v1/messages' })).code).toBe(200)

    const open = await start({ allow: ['POST /v1/files'], serverState: true })
    for (const [body, path] of [refused[0], refused[4]]) await open.ask(body, { path })
    expect(open.provider.calls).toHaveLength(2)
  })

  it('show the held key to nobody', async () => {
    const { ask, provider, logs } = await start()
    provider.respond = () => ({ status: 307, headers: { location: `${provider.url}/elsewhere` }, body: '' })
    expect((await ask()).status).toContain('upstream_redirect')
    expect(provider.calls).toHaveLength(1)
    provider.valid.clear()
    const { text, status } = await ask(chat({}, 'my prompt'))
    expect(status).toContain('upstream_key_refused')
    expect((await ask({ input: ['a', 'b'] }, { path: '/openai/v1/embeddings' })).status).toBe(status)
    expect(text + JSON.stringify(logs)).not.toMatch(/sk-held|sameworld-|my prompt/)
  })
})
