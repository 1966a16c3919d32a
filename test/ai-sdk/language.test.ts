import { generateText, Output, streamText, tool } from 'ai'
import { memory } from 'sameworld'
import { cacheMiddleware } from 'sameworld/ai-sdk'
import { beforeEach, describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { deferred } from '../../src/base/maybe.ts'
import { acme, ask, drain, HIT, mockModel, open, partsOf, statusOf, stop, usage } from './support.ts'

beforeEach(() => void vi.spyOn(console, 'warn').mockImplementation(() => {}))

function setUp(mock, rules, options) {
  const world = open(options)
  const inner = mockModel(mock)
  return { ...world, inner, model: world.wrap(inner, { account: 'test', ...rules }) }
}

const textOf = async (model, params) => (await model.doGenerate(params)).content[0].text
const file = (data) => ({ prompt: [{ role: 'user', content: [{ type: 'file', mediaType: 'image/png', data }] }] })
const lookup = (name) => ({ type: 'function', name, inputSchema: { type: 'object' } })

describe('the key', () => {
  it.each([
    [
      'reasoning effort',
      ...['low', 'high'].map((reasoningEffort) => ({ providerOptions: { x: { reasoningEffort } } })),
    ],
    ['an unknown field', { novel: 1 }, { novel: 2 }],
    ['the image', file(new Uint8Array([1])), file(new Uint8Array([2]))],
    ['the tool list', { tools: [lookup('a')] }, { tools: [lookup('b')] }],
    ['how a list is divided', { stopSequences: ['a', 'b'] }, { stopSequences: ["a','b"] }],
    ['a header', { headers: { 'x-account': 'a' } }, { headers: { 'X-Account': 'b' } }],
    ['the sample', { headers: { 'Sameworld-Sample': '1' } }, { headers: { 'Sameworld-Sample': '2' } }],
  ])('holds %s', async (_, a, b) => {
    const { model } = setUp()
    const texts = []
    for (const more of [a, b, a, b]) texts.push(await textOf(model, ask('q', more)))
    expect(texts).toEqual(['answer 1', 'answer 2', 'answer 1', 'answer 2'])
  })

  it('ignores field order, tracing headers, a model that edits its input, and the process', async () => {
    const store = memory()
    const change = (params) => void params.prompt.push({ role: 'system', content: 'added' })
    const first = setUp({ change }, {}, { store })
    await first.model.doGenerate({ ...ask('q'), topK: 1, headers: { traceparent: '1' } })
    const second = setUp({}, {}, { store })
    expect(statusOf(await second.model.doGenerate({ headers: { traceparent: '2' }, topK: 1, ...ask('q') }))).toBe(HIT)
  })

  it('keeps tenants apart, later and while one is running', async () => {
    const gate = deferred()
    const caller = async ({ params }) => ({ tenant: params.headers['x-request-id'] })
    const { model, inner } = setUp({ change: () => gate.promise }, { caller })
    const asked = ['a', 'b'].map((tenant) => textOf(model, ask('q', { headers: { 'x-request-id': tenant } })))
    await vi.waitFor(() => expect(inner.calls).toBe(2))
    gate.resolve()
    expect(await Promise.all(asked)).toEqual(['answer 1', 'answer 2'])
    expect(await textOf(model, ask('q', { headers: { 'x-request-id': 'c' } }))).toBe('answer 3')
  })

  it('shares nothing between two models that hide their accounts, and says how to', async () => {
    const { wrap, eventsOf } = open()
    const [a, b] = [mockModel(), mockModel()]
    for (const model of [a, b, a, b]) await wrap(model).doGenerate(ask('q'))
    expect([a.calls, b.calls]).toEqual([1, 1])
    expect(eventsOf('warning')).toMatchObject([{ code: 'unknown_account' }])
  })
})

describe('passing through', () => {
  const hosted = (id, args = {}) => ({ tools: [{ type: 'provider', id, name: 't', args }] })
  const result = (part) => ({
    prompt: [{ role: 'tool', content: [{ type: 'tool-result', output: { type: 'content', value: [part] } }] }],
  })
  it.each([
    ['variety', { temperature: 0.7 }],
    ['variety', { providerOptions: { local: { n: 3 } } }],
    ['server_state', { providerOptions: { openai: { previousResponseId: 'resp_1' } } }],
    ['server_state', { providerOptions: { anthropic: { container: { id: 'c' } } } }],
    ['server_state', { providerOptions: { google: { cachedContent: 'c' } } }],
    ['hosted_tool', { providerOptions: { anthropic: { mcpServers: [{ url: 'u' }] } } }],
    ['hosted_tool', hosted('openai.web_search')],
    ['hosted_tool', hosted('openai.shell', { environment: { type: 'containerAuto' } })],
    ['hosted_tool', hosted('anthropic.code_execution_20250825')],
    ['hosted_tool', hosted('newcomer.function')],
    ['remote_content', file(new URL('https://example.com/a.png'))],
    ['remote_content', file('file-abc123')],
    ['remote_content', file({ type: 'reference', reference: { openai: 'f' } })],
    ['remote_content', file({ type: 'url', url: new URL('https://example.com/a.png') })],
    ['remote_content', result({ type: 'image-url', url: 'https://example.com/a.png' })],
    ['raw_chunks', { includeRawChunks: true }],
    ['no_store', { headers: { 'cache-control': 'no-store' } }],
    ['unkeyable', { novel: () => 1 }],
  ])('gives %s for %j', async (why, more) => {
    const { model, inner } = setUp()
    expect(statusOf(await model.doGenerate(ask('q', more)))).toBe(`sameworld; fwd=bypass; detail=${why}`)
    await model.doGenerate(ask('q', more))
    expect(await drain(await model.doStream(ask('q', more)))).toEqual(partsOf('answer 3'))
    expect(inner.calls).toBe(3)
  })

  it.each([
    [{ temperature: 0 }, {}],
    [{ temperature: 1, seed: 7 }, {}],
    [{ temperature: 1 }, { cacheVariety: true }],
    [{ temperature: 1 }, { sample: 2 }],
    [hosted('anthropic.bash_20250124'), {}],
    [{ providerOptions: { openai: { store: true } } }, {}],
    [file('aGVsbG8='), {}],
  ])('caches %j with %j', async (more, rules) => {
    const { model } = setUp({}, rules)
    await model.doGenerate(ask('q', more))
    expect(statusOf(await model.doGenerate(ask('q', more)))).toBe(HIT)
  })

  it('warns once of variety, and lets nothing through in replay mode', async () => {
    const { model, eventsOf } = setUp()
    for (const _ of [1, 2]) await model.doGenerate(ask('q', { temperature: 1 }))
    expect(eventsOf('warning')).toMatchObject([{ code: 'variety' }])
    const replay = setUp({}, {}, { mode: 'replay' })
    for (const more of [{}, { temperature: 1 }]) {
      await expect(replay.model.doGenerate(ask('q', more))).rejects.toMatchObject({ code: 'replay_miss' })
    }
    expect(replay.inner.calls).toBe(0)
  })
})

describe('what is stored', () => {
  const ended = (unified, raw) => ({ finishReason: { unified, raw } })
  const called = (toolName, input, more) => ({ content: [{ type: 'tool-call', toolName, input, ...more }] })
  it.each([
    ['stopped_early', ended('length')],
    ['stopped_early', ended('other')],
    ['stopped_early', ended('stop', 'pause_turn')],
    ['refused', ended('content-filter')],
    ['refused', { content: [] }],
    ['upstream_error', ended('error')],
    ['hosted_tool', called('a', '{}', { providerExecuted: true })],
    ['invalid_output', called('a', '{"cut')],
    ['invalid_output', called('invented', '{}')],
  ])('passes on, unstored, an answer that is %s: %j', async (why, flawed) => {
    const { model, inner } = setUp({ change: () => flawed })
    const params = ask('q', { tools: [lookup('a')] })
    const result = await model.doGenerate(params)
    expect(result).toMatchObject(flawed)
    expect(statusOf(result)).toBe(`sameworld; fwd=miss; detail=${why}`)
    await model.doGenerate(params)
    expect(inner.calls).toBe(2)
  })

  it('lets a retry reach the model after output that fails its schema', async () => {
    const texts = ['not JSON', '{"age":"old"}', '{"age":3}']
    const { model, inner } = setUp({
      change: (_, number) => ({ content: [{ type: 'text', text: texts[number - 1] }] }),
    })
    const run = () =>
      generateText({ model, prompt: 'q', output: Output.object({ schema: z.object({ age: z.int() }) }) })
    await expect(run()).rejects.toThrow('No object generated')
    await expect(run()).rejects.toThrow('No object generated')
    for (const _ of [1, 2]) expect((await run()).output).toEqual({ age: 3 })
    expect(inner.calls).toBe(3)
  })

  it('does not store text that fails a pattern', async () => {
    const { model } = setUp({ change: () => ({ content: [{ type: 'text', text: '"b"' }] }) })
    const result = await model.doGenerate(ask('q', { responseFormat: { type: 'json', schema: { pattern: '^a' } } }))
    expect(statusOf(result)).toMatch(/detail=invalid_output$/)
  })

  it('replays a tool call, which the SDK then runs again', async () => {
    const content = [{ type: 'tool-call', toolCallId: 'c1', toolName: 'add', input: '{"n":1}' }]
    const { model, inner } = setUp({ change: () => ({ content, ...ended('tool-calls') }) })
    const execute = vi.fn(({ n }) => n + 1)
    const tools = { add: tool({ inputSchema: z.object({ n: z.number() }), execute }) }
    for (const _ of [1, 2]) await generateText({ model, prompt: 'q', tools })
    expect([inner.calls, execute.mock.calls.length]).toEqual([1, 2])
  })

  it('keeps types and unknown fields, and gives each caller its own copy', async () => {
    const answer = () => ({
      content: [{ type: 'file', mediaType: 'image/png', data: new Uint8Array([1, 2]) }],
      novel: { nested: 0 },
      response: { id: 'r', timestamp: new Date(5) },
    })
    const { model } = setUp({ change: answer })
    const [miss, joined] = await Promise.all([model.doGenerate(ask('q')), model.doGenerate(ask('q'))])
    for (const result of [miss, joined, await model.doGenerate(ask('q')), await model.doGenerate(ask('q'))]) {
      expect(result).toMatchObject(answer())
      result.novel.nested = result.content[0].data[0] = 9
    }
    expect(statusOf(joined)).toContain('collapsed')
  })

  it('ends an entry after 24 hours, in any process', async () => {
    let now = 0
    const store = memory({ now: () => now })
    await setUp({}, {}, { store }).model.doGenerate(ask('q'))
    const { model } = setUp({}, {}, { store })
    now = 86_399_000
    expect(statusOf(await model.doGenerate(ask('q')))).toBe(HIT)
    now = 86_401_000
    expect(statusOf(await model.doGenerate(ask('q')))).toContain('detail=expired')
  })

  it('stops serving a snapshot once a miss shows its successor', async () => {
    let modelId = 'gpt-4o-2024-08-06'
    const { model } = setUp({ change: () => ({ response: { modelId } }) })
    await model.doGenerate(ask('old'))
    modelId = 'gpt-4o-2024-11-20'
    await model.doGenerate(ask('new'))
    expect([await textOf(model, ask('old')), await textOf(model, ask('new'))]).toEqual(['answer 3', 'answer 2'])
  })

  it('bills one miss once, each token at its own price, and audits by what was said', async () => {
    const change = (_, number) => ({
      content: [{ type: 'text', text: 'same' }],
      response: { id: `r${number}` },
      usage: { inputTokens: { total: 1000, cacheRead: 600, cacheWrite: 100 }, outputTokens: { total: 10 } },
    })
    const prices = { 'gpt-4o': { input: 1e6, cacheRead: 1e5, cacheWrite: 2e6, output: 5e6 } }
    const { cache, model, eventsOf } = setUp({ change }, { prices, audit: 1 })
    for (const _ of [1, 2]) await model.doGenerate(ask('q'))
    expect(eventsOf('lookup').map(({ spentUsd, costUsd }) => [spentUsd, costUsd])).toEqual([
      [610, 610],
      [0, 610],
    ])
    expect(eventsOf('prefix')[0]).toMatchObject({ readTokens: 600, savedUsd: 440 })
    await cache.close()
    expect(eventsOf('audit')).toMatchObject([{ finding: 'same', spentUsd: 610 }])
  })
})

describe('guards and races', () => {
  it('asks authorize on hits and pass-throughs too', async () => {
    let allowed = true
    const { model, inner } = setUp({}, {}, { authorize: () => allowed })
    await model.doGenerate(ask('q'))
    await drain(await model.doStream(ask('q')))
    allowed = false
    for (const more of [{}, { temperature: 1 }]) {
      await expect(model.doGenerate(ask('q', more))).rejects.toMatchObject({ code: 'denied' })
      await expect(model.doStream(ask('q', more))).rejects.toMatchObject({ code: 'denied' })
    }
    expect(inner.calls).toBe(2)
  })

  it('gives a reader who starts after an invalidation a new answer', async () => {
    const gate = deferred()
    const change = (_, number) => (number === 1 ? gate.promise : {})
    const { cache, model, inner } = setUp({ change }, { entities: ['doc:1'] })
    const early = textOf(model, ask('q'))
    await vi.waitFor(() => expect(inner.calls).toBe(1))
    await cache.invalidate(acme, { entity: 'doc:1' })
    const late = textOf(model, ask('q'))
    gate.resolve()
    expect([await early, await late, await textOf(model, ask('q'))]).toEqual(['answer 1', 'answer 2', 'answer 2'])
  })

  it('goes on for a waiter when the first caller aborts', async () => {
    const [gate, controller] = [deferred(), new AbortController()]
    const change = ({ abortSignal }) => gate.promise.then(() => abortSignal.throwIfAborted())
    const { model, inner } = setUp({ change })
    const first = model.doGenerate(ask('q', { abortSignal: controller.signal }))
    await vi.waitFor(() => expect(inner.calls).toBe(1))
    const second = textOf(model, ask('q'))
    await new Promise(setImmediate)
    controller.abort()
    await expect(first).rejects.toMatchObject({ name: 'AbortError' })
    gate.resolve()
    expect(await second).toBe('answer 1')
  })

  it('hands a refusal of the key to its own caller alone', async () => {
    const refusal = Object.assign(new Error('bad key'), { statusCode: 401 })
    const { model } = setUp({ change: (_, number) => (number === 1 ? Promise.reject(refusal) : {}) })
    const [first, second] = await Promise.allSettled([textOf(model, ask('q')), textOf(model, ask('q'))])
    expect(first.reason).toBe(refusal)
    expect(second.value).toBe('answer 2')
  })

  it('keeps what a model throws out of the ledger', async () => {
    const failure = new Error('invalid header: Bearer sk-secret')
    const { cache, model } = setUp({ change: () => Promise.reject(failure) })
    await expect(model.doGenerate(ask('q'))).rejects.toBe(failure)
    const records = await cache.ledger(acme)
    expect(records).toHaveLength(1)
    expect(JSON.stringify(records)).not.toContain('secret')
  })

  it('answers when the store never does', async () => {
    const store = memory()
    const authority = { ...store.authority, deadline: 20, clock: () => new Promise(() => {}) }
    const { model } = setUp({}, {}, { store: { entries: store.entries, authority } })
    expect(statusOf(await model.doGenerate(ask('q')))).toBe('sameworld; fwd=bypass; detail=store_unavailable')
  })

  it('nests under a run, which inherits entities and cost, and is not stored over a pass-through', async () => {
    const { cache, wrap } = open()
    const inner = mockModel()
    const parent = cache.derived('parent', {
      async compute(temperature, run) {
        const model = wrap(inner, { caller: run, entities: ['doc:1'] })
        return (await generateText({ model, prompt: 'q', temperature })).text
      },
    })
    const { provenance } = await parent.lookup(acme, 0)
    expect(provenance.cost.usd).toBeCloseTo(0.00035, 10)
    expect((await parent.lookup(acme, 0)).cache).toBe('hit')
    await cache.invalidate(acme, { entity: 'doc:1' })
    expect(await parent(acme, 0)).toBe('answer 2')
    expect(await parent.lookup(acme, 1)).toMatchObject({
      reason: 'nested_unstored',
      provenance: { cost: provenance.cost },
    })
  })

  it.each([
    [{}, 'needs a caller'],
    [{ caller: {} }, 'caller.tenant is missing'],
    [{ caller: acme, tll: '1h' }, "Did you mean 'ttl'"],
    [{ caller: acme, account: '' }, 'account must be'],
    [{ caller: acme, audit: 2 }, 'audit'],
  ])('refuses %j', (options, message) => {
    expect(() => cacheMiddleware(open().cache, options)).toThrow(message)
  })
})

describe('streams', () => {
  const rich = [
    { type: 'stream-start', warnings: [] },
    { type: 'response-metadata', id: 'r', timestamp: new Date(5), modelId: 'gpt-4o' },
    { type: 'reasoning-start', id: '0' },
    { type: 'reasoning-delta', id: '0', delta: 'hmm', providerMetadata: { x: { signature: 's' } } },
    { type: 'reasoning-end', id: '0' },
    ...partsOf('text').slice(0, -1),
    { type: 'tool-call', toolCallId: 'c', toolName: 'a', input: '{}', novel: 1 },
    { type: 'finish', finishReason: { unified: 'tool-calls' }, usage },
  ]
  const params = ask('q', { tools: [lookup('a')] })

  it('replays every part, and streamText reads the same', async () => {
    const { model, inner } = setUp({ stream: () => ReadableStream.from(rich) })
    for (const _ of [1, 2]) expect(await drain(await model.doStream(params))).toStrictEqual(rich)
    const tools = { a: tool({ inputSchema: z.object({}) }) }
    const read = () => streamText({ model, prompt: 'q', tools }).content
    expect(await read()).toEqual(await read())
    expect(inner.calls).toBe(2)
  })

  it.each([
    ...rich.map((_, length) => [`cut after ${length} parts`, rich.slice(0, length)]),
    ['with no finish reason', [...rich.slice(0, -1), { type: 'finish', finishReason: { unified: 'other' }, usage }]],
    ['with an error after its finish', [...rich, { type: 'error', error: new Error('late') }]],
    ['with an error before it', rich.toSpliced(3, 0, { type: 'error', error: new Error('early') })],
  ])('passes on, unstored, a stream %s', async (_, parts) => {
    const { model, inner, eventsOf } = setUp({ stream: () => ReadableStream.from(parts) })
    const read = async () => drain(await model.doStream(params))
    expect(await Promise.all([read(), read()])).toEqual([parts, parts])
    const before = inner.calls
    await read()
    expect(inner.calls).toBe(before + 1)
    expect(eventsOf('warning')).toEqual([])
  })

  it('fails as the model’s stream does', async () => {
    const reset = new Error('reset')
    async function* failing(parts) {
      yield parts[0]
      throw reset
    }
    const { model } = setUp({ stream: (parts) => ReadableStream.from(failing(parts)) })
    await expect(model.doStream(ask('q')).then(drain)).rejects.toBe(reset)
  })

  it('reaches its callers as it arrives, from one call, and outlives the first to leave', async () => {
    const gate = deferred()
    async function* held(parts) {
      yield parts[0]
      await gate.promise
      yield* parts.slice(1)
    }
    const { model, inner } = setUp({ stream: (parts) => ReadableStream.from(held(parts)) })
    const first = (await model.doStream(ask('q'))).stream.getReader()
    expect((await first.read()).value.type).toBe('text-start')
    const second = await model.doStream(ask('q'))
    await first.cancel()
    gate.resolve()
    expect(await drain(second)).toEqual(partsOf('answer 1'))
    expect(statusOf(await model.doStream(ask('q')))).toBe(HIT)
    expect(inner.calls).toBe(1)
  })

  it('cancels the model’s stream when its last reader leaves', async () => {
    const cancelled = deferred()
    const stream = (parts) =>
      new ReadableStream({ start: (controller) => controller.enqueue(parts[0]), cancel: cancelled.resolve })
    const { model, inner } = setUp({ stream })
    await (await model.doStream(ask('q'))).stream.cancel()
    await cancelled.promise
    expect(inner.doStreamCalls[0].abortSignal.aborted).toBe(true)
  })

  it('keeps streamed and generated answers apart', async () => {
    const { model } = setUp()
    await drain(await model.doStream(ask('q')))
    expect(await model.doGenerate(ask('q'))).toMatchObject({ content: [{ text: 'answer 2' }], finishReason: stop })
  })
})
