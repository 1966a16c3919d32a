// Answers as short as a hand-written mock or a thin proxy gives them.
import { describe, expect, it } from 'vitest'
import { fits } from '../../src/llm/providers/schema.ts'
import { CHAT, chat, HIT, setUp } from './support.ts'

const schema = { type: 'object', properties: { age: { type: 'integer' } }, required: ['age'] }
const halves = (text: string) => [text.slice(0, 3), text.slice(3)]
const sse = (...events: unknown[]) =>
  new Response(events.map((event) => `data: ${event === '[DONE]' ? event : JSON.stringify(event)}\n\n`).join(''), {
    headers: { 'content-type': 'text/event-stream' },
  })

const choice = (message: object) => Response.json({ choices: [{ message, finish_reason: 'stop' }] })
const deltas = (pieces: object[]) =>
  sse(...pieces.map((delta) => ({ choices: [{ delta }] })), { choices: [{ finish_reason: 'stop' }] }, '[DONE]')
const candidate = (part: object, finishReason?: string) => ({
  candidates: [{ content: { parts: [part] }, finishReason }],
})
const blocks = (block: object, pieces: object[]) =>
  sse(
    { type: 'message_start' },
    { type: 'content_block_start', index: 0, content_block: block },
    ...pieces.map((delta) => ({ type: 'content_block_delta', index: 0, delta })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: { stop_reason: 'end_turn' } },
    { type: 'message_stop' },
  )

const GEMINI = '/v1beta/models/m:streamGenerateContent?alt=sse'
const format = { response_format: { type: 'json_schema', json_schema: { name: 'person', schema } } }
const chatTools = { tools: [{ type: 'function', function: { name: 'f', parameters: schema } }] }
const anthropicTools = { tools: [{ name: 'f', input_schema: schema }] }

const cases: [string, string, object, (text: string) => Response][] = [
  ['chat text', CHAT, format, (content) => choice({ content })],
  ['streamed chat text', CHAT, format, (text) => deltas(halves(text).map((content) => ({ content })))],
  [
    'two streamed chat calls with no index',
    CHAT,
    chatTools,
    (text) => {
      const [start, rest] = halves(text)
      const calls = [{ name: 'f', arguments: '{"age":1}' }, { name: 'f', arguments: start }, { arguments: rest }]
      return deltas(calls.map((call) => ({ tool_calls: [{ function: call }] })))
    },
  ],
  [
    'Responses text',
    '/v1/responses',
    { text: { format: { type: 'json_schema', schema } } },
    (text) => Response.json({ status: 'completed', output: [{ content: [{ type: 'output_text', text }] }] }),
  ],
  [
    'a Responses call',
    '/v1/responses',
    { tools: [{ type: 'function', name: 'f', parameters: schema }] },
    (text) => Response.json({ status: 'completed', output: [{ type: 'function_call', name: 'f', arguments: text }] }),
  ],
  [
    'streamed Anthropic text',
    '/v1/messages',
    { output_config: { format: { type: 'json_schema', schema } } },
    (whole) =>
      blocks(
        { type: 'text', text: '' },
        halves(whole).map((text) => ({ text })),
      ),
  ],
  [
    'a streamed Anthropic call',
    '/v1/messages',
    anthropicTools,
    (text) =>
      blocks(
        { type: 'tool_use', name: 'f', input: {} },
        halves(text).map((partial_json) => ({ partial_json })),
      ),
  ],
  [
    'an Anthropic call',
    '/v1/messages',
    anthropicTools,
    (text) =>
      Response.json({ content: [{ type: 'tool_use', name: 'f', input: JSON.parse(text) }], stop_reason: 'tool_use' }),
  ],
  [
    'streamed Gemini text',
    GEMINI,
    { contents: [], generation_config: { response_mime_type: 'application/json', responseSchema: schema } },
    (text) => sse(candidate({ text: halves(text)[0] }), candidate({ text: halves(text)[1] }, 'STOP')),
  ],
  [
    'a Gemini call',
    GEMINI,
    { contents: [], tools: [{ functionDeclarations: [{ name: 'f', parameters: schema }] }] },
    (text) => sse(candidate({ functionCall: { name: 'f', args: JSON.parse(text) } }, 'STOP')),
  ],
]

it.each(cases)('lets a retry reach the model when %s fails its schema', async (_, path, fields, respond) => {
  const texts = ['{}', '{"age":"old"}', '{"age":3}']
  const { ask, cache } = await setUp({ fetch: async () => respond(texts.shift() as string) })
  const statuses = []
  for (const _ of [1, 2, 3, 4]) statuses.push((await ask(chat(fields), { path })).status === HIT)
  expect(statuses).toEqual([false, false, false, true])
  const records = await cache.ledger({ tenant: 'acme' }, {})
  expect(records.filter(({ source }) => source === 'invalid_output')).toHaveLength(2)
})

it.each([
  ['JSON mode', { response_format: { type: 'json_object' } }, { content: 'Sure! {' }],
  ['an undeclared tool', {}, { tool_calls: [{ function: { name: 'f', arguments: '{"cut' } }] }],
])('does not store broken JSON for %s', async (_, fields, message) => {
  const { ask } = await setUp({ fetch: async () => choice(message) })
  for (const _ of [1, 2]) expect((await ask(chat(fields))).status).toMatch(/detail=invalid_output$/)
})

it.each([
  ['Gemini, without usage', GEMINI, [candidate({ text: 'a' }, 'STOP')], true],
  ['Gemini, stopping on every chunk', GEMINI, ['a', 'b'].map((text) => candidate({ text }, 'STOP')), false],
  [
    'Responses, not repeating its output',
    '/v1/responses',
    [{ type: 'response.completed', response: { status: 'completed' } }],
    true,
  ],
])('judges a short stream from %s', async (_, path, events, isStored) => {
  const { ask } = await setUp({ fetch: async () => sse(...events) })
  await ask(chat({ contents: [] }), { path })
  expect((await ask(chat({ contents: [] }), { path })).status === HIT).toBe(isStored)
})

describe('the schema check', () => {
  it.each([
    [{ type: 'INTEGER', nullable: true }, 'null', '1.5'],
    [{ type: ['string', 'null'], maxLength: 2 }, '"ab"', '"abc"'],
    [{ enum: ['a', 1] }, '1', '"b"'],
    [{ const: 0 }, '0', 'false'],
    [{ exclusiveMinimum: 0, maximum: 2 }, '2', '0'],
    [{ anyOf: [{ type: 'string' }, { required: ['a'] }] }, '{"a":1}', '{}'],
    [{ allOf: [{ minItems: 1 }, { items: { type: 'boolean' } }] }, '[true]', '[1]'],
    [{ prefixItems: [{ type: 'string' }], items: false }, '["a"]', '["a","b"]'],
    [{ items: [{ type: 'string' }] }, '["a",1]', '[1]'],
    [{ properties: { a: {} }, additionalProperties: false }, '{"a":1}', '{"constructor":1}'],
    [{ $ref: '#/$defs/list', $defs: { list: { type: 'array', items: { $ref: '#' } } } }, '[[[]]]', '[[1]]'],
  ])('holds text to %j', (schema, good, bad) => {
    expect([fits(good, schema), fits(bad, schema)]).toEqual([true, false])
  })

  it('runs patterns only when trusted, and gives up on a schema that would never finish', () => {
    expect([false, true].map((isTrusted) => fits('"b"', { pattern: '^a' }, isTrusted))).toEqual([true, false])
    const twice = (depth: number) => ({ anyOf: [1, 2].map(() => ({ $ref: `#/$defs/${depth + 1}` })) })
    const $defs = { ...Array.from({ length: 60 }, (_, depth) => twice(depth)), 60: false }
    expect([fits('1', { $ref: '#/$defs/0', $defs }), fits('1', { $ref: '#' })]).toEqual([true, true])
  })
})

it.each([{ late_chunking: true }, { titles: ['x', 'y'] }])(
  'keeps a batch of embeddings with %j whole',
  async (fields) => {
    const { ask, upstream } = await setUp()
    for (const input of [
      ['a', 'b'],
      ['a', 'c'],
      ['a', 'b'],
    ])
      await ask({ model: 'e', input, ...fields }, { path: '/v1/embeddings' })
    expect(upstream.calls.map(({ body }) => body.input.join())).toEqual(['a,b', 'a,c'])
  },
)

it.each(['host', 'x-forwarded-host', 'x-forwarded-access-token', 'x-forwarded-user'])(
  'keys the header %s',
  async (name) => {
    const { ask } = await setUp({ fetch: async () => choice({ content: 'hi' }) })
    const hits = []
    for (const value of ['a', 'b', 'a']) hits.push((await ask(chat(), { headers: { [name]: value } })).status === HIT)
    expect(hits).toEqual([false, false, true])
  },
)

it('hands an upstream that reads only its Request a fresh one, without our headers', async () => {
  const echo = async (request: Request) => choice({ content: `${[...request.headers.keys()]} ${await request.text()}` })
  const { fetch, upstream } = await setUp({ fetch: echo })
  const body = JSON.stringify(chat())
  const response = await fetch(
    new Request(upstream.url + CHAT, { method: 'POST', body, headers: { 'sameworld-task': 't' } }),
  )
  expect((await response.json()).choices[0].message.content).toBe(`content-type ${body}`)
})
