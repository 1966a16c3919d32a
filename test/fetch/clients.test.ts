import Anthropic from '@anthropic-ai/sdk'
import { GoogleGenAI } from '@google/genai'
import { ChatOpenAI, OpenAIEmbeddings } from '@langchain/openai'
import OpenAI, { AzureOpenAI, toFile } from 'openai'
import { describe, expect, it } from 'vitest'
import { event, json, sse, vectorOf } from '../support/upstream.ts'
import { chat, setUp } from './support.ts'

async function clients(options?: any, cacheOptions?: any) {
  const world = await setUp(options, cacheOptions)
  const { fetch, upstream } = world
  const configuration = { baseURL: `${upstream.url}/v1`, fetch }
  return {
    ...world,
    openai: new OpenAI({ apiKey: 'k', ...configuration }),
    azure: new AzureOpenAI({ apiKey: 'k', endpoint: upstream.url, apiVersion: '2024-10-21', fetch }),
    anthropic: new Anthropic({ apiKey: 'k', baseURL: upstream.url, fetch }),
    gemini: new GoogleGenAI({ apiKey: 'k', vertexai: false, httpOptions: { baseUrl: upstream.url, fetch } }).models,
    langchain: new ChatOpenAI({ apiKey: 'k', model: 'gpt-4o', configuration }),
    embeddings: new OpenAIEmbeddings({ apiKey: 'k', model: 'text-embedding-3-small', configuration }),
  }
}

async function all(stream: any) {
  const chunks: any[] = []
  for await (const chunk of await stream) chunks.push(chunk)
  return chunks
}

const claude = chat({ model: 'claude-sonnet-4-6', max_tokens: 100 })
const prompt = { model: 'gemini-2.5-flash', contents: 'hi' }
const input = { model: 'gpt-4o', input: 'hi' }
const joinAll = async (stream: any, textOf: (chunk: any) => string) => (await all(stream)).map(textOf).join('')

const CALLS = {
  'openai chat': async (c) => (await c.openai.chat.completions.create(chat())).choices[0].message.content,
  'openai chat stream': (c) => c.openai.chat.completions.stream(chat()).finalContent(),
  'openai completions': async (c) => (await c.openai.completions.create({ model: 'm', prompt: 'hi' })).choices[0].text,
  'openai responses': async (c) => (await c.openai.responses.create(input)).output_text,
  'openai responses stream': async (c) =>
    (await c.openai.responses.stream(input).finalResponse()).output[0].content[0].text,
  'azure chat': async (c) => (await c.azure.chat.completions.create(chat())).choices[0].message.content,
  anthropic: async (c) => (await c.anthropic.messages.create(claude)).content[0].text,
  'anthropic beta': async (c) => (await c.anthropic.beta.messages.create(claude)).content[0].text,
  'anthropic stream': (c) => c.anthropic.messages.stream(claude).finalText(),
  gemini: async (c) => (await c.gemini.generateContent(prompt)).text,
  'gemini stream': (c) => joinAll(c.gemini.generateContentStream(prompt), (chunk) => chunk.text),
  langchain: async (c) => (await c.langchain.invoke('hi')).content,
  'langchain stream': (c) => joinAll(c.langchain.stream('hi'), (chunk) => chunk.content),
}

describe.each(Object.entries(CALLS))('%s', (_, call) => {
  it('goes upstream once, for concurrent calls and later ones', async () => {
    const c = await clients()
    expect(await Promise.all([call(c), call(c), call(c)])).toEqual(['answer 1', 'answer 1', 'answer 1'])
    expect([await call(c), await call(c)]).toEqual(['answer 1', 'answer 1'])
    expect(c.upstream.calls).toHaveLength(1)
    expect(c.of('lookup').at(-1).cache).toBe('hit')
  })

  it.each([
    ['a denial', { authorize: () => false }, /authorize refused/],
    ['a miss in replay mode', { mode: 'replay' }, /Record the call in mode 'on' first/],
  ])('shows the cause of %s, and does not retry', async (_, cacheOptions, cause) => {
    const c = await clients({}, cacheOptions)
    await expect(call(c)).rejects.toThrow(cause)
    expect(c.of('lookup')).toHaveLength(1)
    expect(c.upstream.calls).toHaveLength(0)
  })
})

it('lets an SDK retry by the upstream’s own headers, and keys the retry alike', async () => {
  const c = await clients()
  c.upstream.next(json({ error: { message: 'slow down' } }, 429, { 'retry-after-ms': '1' }))
  expect([await CALLS['openai chat'](c), await CALLS['openai chat'](c)]).toEqual(['answer 2', 'answer 2'])

  const overloaded = { type: 'error', error: { type: 'overloaded_error', message: 'busy' } }
  c.upstream.next(json(overloaded, 529, { 'x-should-retry': 'false', 'request-id': 'req_1' }))
  await expect(CALLS.anthropic(c)).rejects.toMatchObject({ status: 529, error: overloaded, requestID: 'req_1' })
  expect(c.upstream.calls).toHaveLength(3)
})

it('replays reasoning, a tool call and an unknown field as the client first read them', async () => {
  const c = await clients()
  const block = (index: number, content_block: object, ...deltas: object[]) => [
    { type: 'content_block_start', index, content_block },
    ...deltas.map((delta) => ({ type: 'content_block_delta', index, delta })),
    { type: 'content_block_stop', index },
  ]
  const message = { id: 'm', role: 'assistant', content: [], usage: { input_tokens: 1 }, novel: { kept: true } }
  const thinking = [
    { type: 'thinking_delta', thinking: 'grübeln 🤔' },
    { type: 'signature_delta', signature: 'c2ln' },
  ]
  const events = [
    { type: 'message_start', message },
    ...block(0, { type: 'thinking', thinking: '' }, ...thinking),
    ...block(
      1,
      { type: 'tool_use', id: 't', name: 'f', input: {} },
      { type: 'input_json_delta', partial_json: '{"a":1}' },
    ),
    { type: 'message_delta', delta: { stop_reason: 'tool_use' }, usage: { output_tokens: 9 } },
    { type: 'message_stop' },
  ]
  c.upstream.next(sse(events.map(event)))
  const first = await c.anthropic.messages.stream(claude as any).finalMessage()
  expect(first).toMatchObject({ novel: { kept: true }, content: [{ signature: 'c2ln' }, { input: { a: 1 } }] })
  expect(await c.anthropic.messages.stream(claude as any).finalMessage()).toEqual(first)
  expect(c.upstream.calls).toHaveLength(1)
})

it('stores a stream whose client breaks off at the stop reason', async () => {
  const c = await clients()
  for await (const chunk of (await c.openai.chat.completions.create(chat({ stream: true }) as any)) as any) {
    if (chunk.choices[0]?.finish_reason) break
  }
  expect(c.of('lookup')).toMatchObject([{ cache: 'miss', state: 'found' }])
  expect(await all(c.openai.chat.completions.create(chat({ stream: true }) as any))).toHaveLength(4)
  expect(c.upstream.calls).toHaveLength(1)
})

it('keeps the id of a response on a hit', async () => {
  const { openai } = await clients()
  const ask = async (fields = {}) => (await openai.responses.create({ ...input, store: true, ...fields })).id
  expect([await ask(), await ask(), await ask({ user: 'u2' })]).toEqual(['resp_1', 'resp_1', 'resp_2'])
})

it.each([
  [
    'openai, base64',
    async (c, input) => (await c.openai.embeddings.create({ model: 'e', input })).data.map((d) => [...d.embedding]),
  ],
  [
    'openai, floats',
    async (c, input) =>
      (await c.openai.embeddings.create({ model: 'e', input, encoding_format: 'float' })).data.map((d) => d.embedding),
  ],
  [
    'gemini',
    async (c, contents) =>
      (await c.gemini.embedContent({ model: 'text-embedding-004', contents })).embeddings.map((e) => e.values),
  ],
  ['langchain', (c, texts) => c.embeddings.embedDocuments(texts)],
])('sends only the missing embeddings: %s', async (_, embed) => {
  const c = await clients()
  await embed(c, ['b'])
  expect(await embed(c, ['a', 'b', 'c'])).toEqual(['a', 'b', 'c'].map((text) => vectorOf(text)))
  expect(await embed(c, ['c', 'a'])).toEqual(['c', 'a'].map((text) => vectorOf(text)))
  expect(c.upstream.calls.map(({ body }) => (body.input ?? body.requests).length)).toEqual([1, 2])
})

it('tells two images apart through LangChain', async () => {
  const { langchain } = await clients()
  const see = async (data: string) => {
    const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${data}` } }]
    return (await langchain.invoke([{ role: 'user', content }])).content
  }
  expect([await see('AAAA'), await see('BBBB'), await see('AAAA')]).toEqual(['answer 1', 'answer 2', 'answer 1'])
})

it('passes other routes through, uploads included', async () => {
  const c = await clients()
  expect((await c.openai.models.list()).data).toEqual([])
  c.upstream.next(json({ id: 'file-1' }))
  const file = await toFile(Buffer.from('the contents'), 'a.txt')
  expect(await c.openai.files.create({ file, purpose: 'batch' })).toEqual({ id: 'file-1' })
  const { headers, text } = c.upstream.calls[1]
  expect(text).toContain('the contents')
  expect(text).toContain(headers['content-type'].split('boundary=')[1])
})
