import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { inspect } from 'node:util'
import { createAnthropic } from '@ai-sdk/anthropic'
import { createOpenAI } from '@ai-sdk/openai'
import { embed, embedMany, generateText, streamText, wrapEmbeddingModel } from 'ai'
import { cacheMiddleware } from 'sameworld/ai-sdk'
import { cachedFetch } from 'sameworld/fetch'
import { afterEach, beforeEach, describe, expect, it, vi } from 'vitest'
import { engineOf } from '../../src/cache.ts'
import { needsNode24, node24 } from '../support/needs.ts'
import { answer, json, sse, startUpstream, vectorOf } from '../support/upstream.ts'
import { acme, ask, drain, HIT, open, statusOf } from './support.ts'

let upstream
beforeEach(async () => {
  vi.spyOn(console, 'warn').mockImplementation(() => {})
  upstream = await startUpstream()
})
afterEach(async () => {
  vi.unstubAllEnvs()
  await upstream.close()
})

const settings = (more) => ({ baseURL: `${upstream.url}/v1`, apiKey: 'sk-secret', ...more })
const models = {
  'OpenAI chat': (more) => createOpenAI(settings(more)).chat('gpt-4o'),
  'OpenAI responses': (more) => createOpenAI(settings(more))('gpt-4o'),
  Anthropic: (more) => createAnthropic(settings(more))('claude-sonnet-4-5'),
}

describe.each(Object.entries(models))('%s', (_, modelOf) => {
  it('generates and streams once, for models made anew, with a cost and no warning', async () => {
    const { wrap, eventsOf } = open()
    const texts = []
    for (const call of [generateText, generateText, streamText, streamText]) {
      texts.push(await (await call({ model: wrap(modelOf()), prompt: 'q' })).text)
    }
    expect(texts).toEqual(['answer 1', 'answer 1', 'answer 2', 'answer 2'])
    expect(eventsOf('lookup').map(({ spentUsd }) => spentUsd > 0)).toEqual([true, false, true, false])
    expect(eventsOf('warning')).toEqual([])
  })

  it('keeps keys, hosts, headers and fetches apart', async () => {
    const { wrap } = open()
    const variants = [
      {},
      { apiKey: 'sk-other' },
      { baseURL: `${upstream.url}/other/v1` },
      { headers: { 'x-project': 'b' } },
      { fetch: (...args) => fetch(...args) },
      { fetch: (...args) => fetch(...args) },
    ]
    for (const more of [...variants, ...variants]) await wrap(modelOf(more)).doGenerate(ask('q'))
    expect(upstream.calls).toHaveLength(variants.length)
  })

  it('never stores a stream short, wherever it is cut', async () => {
    await drain(await modelOf().doStream(ask('q')))
    const events = answer(upstream.calls[0]).body
    for (let length = 0; length < events.length; length++) {
      const model = open().wrap(modelOf())
      upstream.next(sse(events.slice(0, length)))
      await model
        .doStream(ask('q'))
        .then(drain)
        .catch(() => {})
      const again = await model.doStream(ask('q'))
      const text = (await drain(again)).map(({ type, delta }) => (type === 'text-delta' ? delta : '')).join('')
      expect(text).toMatch(/^answer \d+$/)
      if (statusOf(again) === HIT) expect(events.slice(0, length).join('')).toContain('"finish_reason":"stop"')
    }
  })

  it('lets errors through unchanged, a 200 with an error body too, and stores none', async () => {
    const model = open().wrap(modelOf())
    upstream.next(
      json({ error: { message: 'slow down' } }, 429, { 'retry-after': '7' }),
      json({ error: { message: 'x' } }),
    )
    await expect(model.doGenerate(ask('q'))).rejects.toMatchObject({
      statusCode: 429,
      responseHeaders: { 'retry-after': '7' },
    })
    await expect(model.doGenerate(ask('q'))).rejects.toThrow()
    expect((await model.doGenerate(ask('q'))).content[0].text).toBe('answer 3')
  })
})

it('gives raw traffic to its own caller alone, and keeps no secret', async () => {
  const { cache, wrap, eventsOf } = open()
  const model = wrap(models['OpenAI chat']())
  upstream.next((call) => ({
    ...answer(call),
    headers: { 'content-type': 'application/json', 'x-trace': 'raw-secret' },
  }))
  const headers = { 'x-token': 'header-secret', 'Sameworld-Task': 'support' }
  const params = ask('q', { headers, providerOptions: { gateway: { byok: 'option-secret' } } })
  const miss = await model.doGenerate(params)
  expect(miss).toMatchObject({
    request: { body: { model: 'gpt-4o' } },
    response: { headers: { 'x-trace': 'raw-secret' } },
  })
  expect(upstream.calls[0].headers).toMatchObject({ 'x-token': 'header-secret' })
  expect(upstream.calls[0].headers).not.toHaveProperty('sameworld-task')
  const hit = await model.doGenerate(params)
  expect(hit).toEqual({
    ...miss,
    request: undefined,
    response: { ...miss.response, body: undefined, headers: hit.response.headers },
  })
  const [{ key, task }] = eventsOf('lookup')
  const { entry } = engineOf(cache).localTier.get(`e${key}`)
  expect(task).toBe('support')
  expect(inspect([hit, entry, entry.trail(), eventsOf('lookup')], { depth: null })).not.toContain('secret')
})

it('follows a key that changes in the environment', async () => {
  const model = open().wrap(models['OpenAI chat']({ apiKey: undefined }))
  for (const key of ['a', 'b', 'a']) {
    vi.stubEnv('OPENAI_API_KEY', key)
    await model.doGenerate(ask('q'))
  }
  expect(upstream.calls.map(({ headers }) => headers.authorization)).toEqual(['Bearer a', 'Bearer b'])
})

it('lets an account stand for rotating keys, but not for another host', async () => {
  const { wrap } = open()
  for (const more of [{}, { apiKey: 'rotated' }, { baseURL: `${upstream.url}/other/v1` }]) {
    await wrap(models.Anthropic(more), { account: 'main' }).doGenerate(ask('q'))
  }
  expect(upstream.calls.map(({ path }) => path)).toEqual(['/v1/messages', '/other/v1/messages'])
})

it('counts spend once over a cachedFetch', async () => {
  const { cache, wrap, eventsOf } = open()
  const model = wrap(models['OpenAI chat']({ fetch: cachedFetch(cache, { caller: acme }) }), { account: 'main' })
  for (const _ of [1, 2]) await model.doGenerate(ask('q'))
  expect(eventsOf('lookup').reduce((sum, { spentUsd }) => sum + spentUsd, 0)).toBeCloseTo(0.00035, 10)
  expect(eventsOf('lookup').at(-1).costUsd).toBeCloseTo(0.00035, 10)
  expect(eventsOf('prefix')).toHaveLength(1)
})

describe('embeddings', () => {
  function setUp() {
    const world = open()
    const middleware = cacheMiddleware(world.cache, { caller: acme })
    const model = wrapEmbeddingModel({
      model: createOpenAI(settings()).embedding('text-embedding-3-small'),
      middleware,
    })
    const vectors = async (values, more) => (await embedMany({ model, values, maxRetries: 0, ...more })).embeddings
    return { ...world, model, vectors, sent: () => upstream.calls.map(({ body }) => body.input) }
  }
  const edited = (edit) => (call) => json(edit(JSON.parse(answer(call).body)))
  const expected = (values) => values.map((value) => vectorOf(value))

  it.each([{ lateChunking: true }, { titles: ['x', 'y'] }])('never takes apart a batch with %j', async (options) => {
    const { vectors, sent } = setUp()
    for (const last of ['b', 'c']) await vectors(['a', last], { providerOptions: { other: options } })
    expect(sent().map(String)).toEqual(['a,b', 'a,c'])
  })

  it('sends only the misses, once each, and puts shuffled results on their own texts', async () => {
    const { model, vectors, sent, eventsOf } = setUp()
    const first = await embed({ model, value: 'b' })
    first.embedding[0] = 9
    upstream.next(edited((body) => ({ ...body, data: body.data.toReversed() })))
    const values = ['a', 'b', 'c', 'a']
    for (const _ of [1, 2]) expect(await vectors(values)).toEqual(expected(values))
    expect(sent()).toEqual([['b'], ['a', 'c']])
    expect(await embed({ model, value: 'b' })).toMatchObject({
      usage: first.usage,
      response: { headers: { 'cache-status': HIT } },
    })
    expect(eventsOf('lookup').reduce((sum, { spentUsd }) => sum + spentUsd, 0)).toBeCloseTo(30 * 0.02e-6, 12)
  })

  it('finishes overlapping batches', async () => {
    const { vectors, sent } = setUp()
    const batches = [[...'123'], [...'125']]
    expect(await Promise.all(batches.map((values) => vectors(values)))).toEqual(batches.map(expected))
    expect(sent().flat().sort()).toEqual([...'1235'])
  })

  it('keys options, and sends a batch whole when they may be by value', async () => {
    const { vectors, sent } = setUp()
    await vectors(['a'])
    expect(await vectors(['a'], { providerOptions: { openai: { dimensions: 2 } } })).toEqual([vectorOf('a', 2)])
    await vectors(['a', 'b'], { providerOptions: { google: { content: [null, null] } } })
    expect(sent()).toEqual([['a'], ['a'], ['a', 'b']])
  })

  it('never mixes snapshots', async () => {
    const { vectors, sent } = setUp()
    await vectors(['a'])
    upstream.respond = (call) => answer(call, { model: 'text-embedding-3-small-2' })
    await vectors(['a', 'b'])
    expect(sent().slice(2).flat()).toContain('a')
  })

  it('stores nothing from a short or failed reply', async () => {
    const { vectors } = setUp()
    upstream.next(
      edited((body) => ({ ...body, data: body.data.slice(1) })),
      json({ error: { message: 'no' } }, 401),
    )
    await expect(vectors(['a', 'b'])).rejects.toMatchObject({ code: 'upstream_unavailable' })
    await expect(vectors(['a', 'b'])).rejects.toMatchObject({ statusCode: 401 })
    expect(await vectors(['a', 'b'])).toEqual(expected(['a', 'b']))
  })
})

it.runIf(needsNode24('AI SDK 7'))('works in AI SDK 7', () => {
  const script = fileURLToPath(new URL('sdk7.ts', import.meta.url))
  expect(JSON.parse(execFileSync(node24, ['--import', 'tsx', script]))).toEqual({
    generated: ['answer 1', 'answer 1', 'answer 2'],
    streamed: ['streamed 1', 'streamed 1'],
    linked: 'sameworld; fwd=bypass; detail=remote_content',
    embedded: [['b'], ['a', 'c']],
    looked: 1,
  })
})
