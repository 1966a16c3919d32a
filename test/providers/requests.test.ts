import { describe, expect, it } from 'vitest'
import { hashValue } from '../../src/key/encode.ts'
import { readRequest, routeOf, splitUrl } from '../../src/llm/providers/index.ts'

const user = (...content: unknown[]) => [{ role: 'user', content }]
const APIS = {
  chat: ['/v1/chat/completions', { model: 'm', messages: user() }],
  responses: ['/v1/responses', { model: 'm', input: 'hi' }],
  messages: ['/v1/messages', { model: 'm', messages: user() }],
  gemini: ['/v1beta/models/m:generateContent', { contents: [] }],
}
const read = (api: string, fields: object = {}): any => readRequest(APIS[api][0], { ...APIS[api][1], ...fields })
const keyOf = (api: string, fields?: object) => hashValue(read(api, fields).keyed)
const keyOfText = (fields: string) => hashValue((readRequest(APIS.chat[0], `{"messages":[],${fields}}`) as any).keyed)

it.each([
  ['https://x.openai.azure.com/openai/deployments/d/chat/completions?api-version=1', 'chat'],
  ['http://localhost:11434/v1/completions', 'completions'],
  ['https://openrouter.ai/api/v1/responses', 'responses'],
  ['https://x.example/v1/projects/p/locations/l/publishers/google/models/m:streamGenerateContent', 'generate'],
  ['/anthropic/v1/messages?beta=true', 'messages'],
  ['/v1/threads/t/messages', undefined],
  ['/v1/messages/batches', undefined],
  ['/v1/responses/resp_1/cancel', undefined],
  ['/search?next=/v1/messages', undefined],
])('routes %s to %s', (url, api) => expect(routeOf(url)?.api).toBe(api))

it('finds the model in the path, and refuses what is no request', () => {
  expect(readRequest('/openai/deployments/d1/chat/completions', { messages: [] })).toMatchObject({ model: 'd1' })
  expect(read('gemini').model).toBe('m')
  expect(readRequest('/v1/messages', { to: '+1555', text: 'hi' })).toBe('unknown_route')
  for (const text of ['', '[]', '{"messages":', 'null']) expect(readRequest('/v1/messages', text)).toBe('not_json')
  expect(readRequest('/v1/messages', `{"messages":${'['.repeat(1e5)}${']'.repeat(1e5)}}`)).toBe('too_deep')
})

it('keeps credentials out of the keyed URL', () => {
  expect(splitUrl('https://u:p@h/m:generateContent?alt=sse&key=K&api%2Dkey=L#x')).toEqual({
    url: 'https://h/m:generateContent?alt=sse',
    credentials: ['u:p@', 'key=K', 'api%2Dkey=L'],
  })
})

describe('the keyed form', () => {
  const mark = { cache_control: { type: 'ephemeral' } }
  const text = { type: 'text', text: 'a' }

  it.each([
    ['chat', { user: 'u', metadata: { a: 1 }, prompt_cache_key: 'k', prompt_cache_options: { mode: 'explicit' } }, {}],
    ['chat', { messages: user({ ...text, prompt_cache_breakpoint: {} }) }, { messages: user(text) }],
    ['responses', { input: user({ ...text, prompt_cache_breakpoint: {} }) }, { input: user(text) }],
    ['messages', { ...mark, metadata: { user_id: 'u' }, service_tier: 'auto' }, {}],
    ['messages', { system: [{ ...text, ...mark }], tools: [mark] }, { system: [text], tools: [{}] }],
    ['messages', { messages: user({ content: [{ ...text, ...mark }] }) }, { messages: user({ content: [text] }) }],
    ['gemini', { labels: { a: 'b' }, service_tier: 'flex' }, {}],
  ])('of %s leaves out %j', (api, marked, plain) => expect(keyOf(api, marked)).toBe(keyOf(api, plain)))

  it.each([
    ['chat', { never_heard_of: 1 }, {}],
    ['chat', { prompt_cache_options: { comparison_response_id: 'r' } }, {}],
    ['chat', { stream: true }, {}],
    ...['store', 'user', 'safety_identifier', 'metadata', 'prompt_cache_key'].map((f) => [
      'responses',
      { [f]: 'x' },
      {},
    ]),
    [
      'messages',
      { tools: [{ input_schema: { properties: mark } }] },
      { tools: [{ input_schema: { properties: {} } }] },
    ],
    ['messages', { messages: user({ input: mark }) }, { messages: user({ input: {} }) }],
    ['messages', { inference_geo: 'eu' }, {}],
    ['gemini', { safetySettings: [] }, {}],
  ] as any[])('of %s keeps %j', (api, one, other) => expect(keyOf(api, one)).not.toBe(keyOf(api, other)))

  it.each([
    ['"seed":9007199254740992', '"seed":9007199254740993'],
    ['"x":1e400', '"x":2e400'],
    ['"properties":{"a":1,"b":1}', '"properties":{"b":1,"a":1}'],
    ['"properties":{"1":1,"b":1}', '"properties":{"b":1,"1":1}'],
    ['"__proto__":{"a":1}', '"__proto__":{"a":2}'],
  ])('tells %s from %s', (one, other) => expect(keyOfText(one)).not.toBe(keyOfText(other)))

  it('ignores spacing, escapes and the order of fields', () => {
    expect(keyOfText('"a": "é", "logit_bias":{"2":1,"1":1}')).toBe(
      keyOfText('"logit_bias":{"1":1,"2":1},"a":"\\u00e9"'),
    )
  })
})

it.each([
  ['chat', { messages: [{ role: 'assistant', audio: { id: 'a' } }] }, 'server_state'],
  ['chat', { tools: [{ type: 'brand_new' }] }, 'hosted_tool'],
  ['chat', { model: 'openai/gpt-4o:online' }, 'hosted_tool'],
  ['chat', { web_search_options: {} }, 'hosted_tool'],
  ['chat', { messages: user({ image_url: { url: 'https://x.example/a.png' } }) }, 'remote_content'],
  ['chat', { messages: user({ file: { file_id: 'f' } }) }, 'remote_content'],
  ['chat', { messages: user({ file: { file_data: 'https://x.example/a.pdf' } }) }, 'remote_content'],
  ['chat', { messages: user({ image_url: { url: 'data:image/png;base64,AA' } }, { text: 'https://x' }) }, undefined],
  ['responses', { input: [{ id: 'msg_1' }] }, 'server_state'],
  ['responses', { prompt: { id: 'p' } }, 'server_state'],
  ['responses', { prompt_cache_options: { prewarm: true } }, 'server_state'],
  ['responses', { tools: [{ type: 'shell', environment: { type: 'container_auto' } }] }, 'hosted_tool'],
  ['responses', { input: [{ type: 'additional_tools', tools: [{ type: 'web_search' }] }] }, 'hosted_tool'],
  ['responses', { input: [{ type: 'computer_call_output', output: { file_id: 'f' } }] }, 'remote_content'],
  ['responses', { store: true, background: false, previous_response_id: null }, undefined],
  ['responses', { tools: [{ type: 'shell' }, { type: 'namespace', tools: [{ type: 'function' }] }] }, undefined],
  ['messages', { max_tokens: 0 }, 'server_state'],
  ['messages', { tools: [{ type: 'brand_new_20270101' }] }, 'hosted_tool'],
  ['messages', { messages: user({ content: [{ source: { type: 'file' } }] }) }, 'remote_content'],
  [
    'messages',
    { tools: [{ type: 'bash_20250124' }], messages: user({ input: { source: { type: 'url' } } }) },
    undefined,
  ],
  ['gemini', { cached_content: 'c' }, 'server_state'],
  ['gemini', { tools: { functionDeclarations: [], google_search: {} } }, 'hosted_tool'],
  ['gemini', { system_instruction: { parts: { file_data: { file_uri: 'u' } } } }, 'remote_content'],
])('%s with %j passes through: %s', (api, fields, reason) => expect(read(api, fields).pass).toBe(reason))

it.each([
  ['chat', {}, false],
  ['chat', { temperature: 0, n: 1 }, false],
  ['chat', { temperature: 0.7, seed: 0 }, false],
  ['chat', { temperature: 0.7, seed: null }, true],
  ['chat', { temperature: 0.7, seed: -1 }, true],
  ['chat', { n: 2, seed: 1 }, true],
  ['messages', { temperature: 1 }, true],
  ['gemini', { generation_config: { temperature: '0.5' } }, true],
  ['gemini', { generationConfig: { candidateCount: 2 } }, true],
])('%s with %j wants variety: %s', (api, fields, wants) => expect(read(api, fields).wantsVariety).toBe(wants))
