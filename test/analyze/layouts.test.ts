import { describe, expect, test } from 'vitest'
import { at, log, report, site, times, write } from './support.ts'

const said = (content) => [{ role: 'user', content }]
const answer = (content) => ({
  choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }],
  usage: { prompt_tokens: 1000, completion_tokens: 100 },
})
const distinct = async (records, ...flags) => (await report(log(records), ...flags)).distinct

describe('what is keyed', () => {
  const base = { model: 'gpt-4o', messages: said('a') }
  test.each([
    ['the model', { ...base, model: 'gpt-4.1' }, 2],
    ['a setting', { ...base, reasoning_effort: 'low' }, 2],
    ['the retrieved context', { ...base, context: 'passage' }, 2],
    ['a second input', { ...base, query: 'b' }, 2],
    ['the tenant', { ...base, team_id: 't' }, 2],
    ['not the order or case of fields', { Messages: said('a'), MODEL: 'gpt-4o' }, 1],
    ['not what a logger adds', { ...base, id: 7, user: 'u', context: { traceId: 'x' }, message: 'done' }, 1],
    ['not the envelope', { request: { headers: { date: 'now' }, body: JSON.stringify(base) } }, 1],
    ['all of a request body', { body: { ...base, unheard_of: 1 } }, 2],
    ['but for the fields that leave the answer alone', { body: { ...base, user: 'u', metadata: { a: 1 } } }, 1],
  ])('%s', async (_, other, expected) => expect(await distinct([base, other])).toBe(expected))

  test('as the flags say', async () => {
    const records = [1, 2, 3].map((id) => ({ id, prompt: 'a', country: id > 1 ? 'de' : 'fr' }))
    expect(await distinct(records)).toBe(1)
    expect(await distinct(records, '--input', 'prompt,country')).toBe(2)
    expect(await distinct(records, '--input', '.')).toBe(3)
    expect(await distinct(records, '--input', '.', '--ignore', 'id')).toBe(2)
  })

  test('lone surrogates, numbers and their text stay apart', async () => {
    expect(await distinct(['a\ud800', 'a\ud801', 'a\ufffd', 1, '1'].map((prompt) => ({ prompt })))).toBe(5)
  })
})

describe('an id inside the request', () => {
  const calls = (make) => log(times(20, (index) => make(`id-${index}`, `question ${index % 4}`)))

  test.each([
    ['request', (request_id, text) => ({ request: { model: 'gpt-4o', messages: said(text), request_id } })],
    ['request as text', (request_id, prompt) => ({ request: JSON.stringify({ prompt, request_id }) })],
    ['a part of the body', (request_id, query) => ({ body: { query, meta: { request_id } } })],
    ['input', (request_id, question) => ({ input: { question, request_id } })],
    ['params', (request_id, prompt) => ({ prompt, params: { top_k: 3, request_id } })],
  ])('is left out of %s, and the report says so', async (_, make) => {
    const { distinct, notes, files } = await report(calls(make))
    expect([distinct, files[0].fields.unused]).toEqual([4, ['request_id']])
    expect(notes).toEqual([expect.stringMatching(/^Left out .*: request_id\./)])
  })

  test.each([
    ['it may be the subject', (orderId, prompt) => ({ request: { prompt, orderId } }), [], 'orderId'],
    ['no prompt stands beside it', (request_id, city) => ({ request: { city, request_id } }), [], 'request_id'],
    ['--input names the request', (traceId, q) => ({ request: { q, traceId } }), ['--input', 'request'], 'traceId'],
  ])('is keyed and pointed out when %s', async (_, make, flags, name) => {
    const file = calls(make)
    expect(await report(file, ...flags)).toMatchObject({
      distinct: 20,
      notes: [expect.stringMatching(new RegExp(`4 distinct, not 20.*--ignore ${name}\\.$`))],
    })
    for (const path of [name, `request.${name}`]) {
      expect(await report(file, ...flags, '--ignore', path)).toMatchObject({ distinct: 4, notes: [] })
    }
  })

  test.each([
    ['it repeats', (_, request_id) => ({ request: { prompt: 'Sum it up', request_id } }), 4],
    ['it is in a list', (request_id) => ({ request: { prompt: 'Sum up', documents: [{ request_id }] } }), 20],
    ['its field is never keyed', (id, text) => ({ request: { messages: said(text), metadata: { id } } }), 4],
  ])('is not remarked on when %s', async (_, make, distinct) => {
    expect(await report(calls(make))).toMatchObject({ distinct, notes: [] })
  })

  test('--ignore takes the outermost field of a name', async () => {
    const file = calls((id, order) => ({ request: { id, prompt: 'Where is it?', order: { id: order } } }))
    expect((await report(file, '--ignore', 'id')).distinct).toBe(4)
  })

  test('--ignore input leaves the field that takes its place', async () => {
    const file = calls((input, text) => ({ input, text, model: 'gpt-4o' }))
    expect((await report(file, '--ignore', 'input')).distinct).toBe(4)
  })

  test('a request too deep to key is still only a broken line', async () => {
    const deep = `{"request":{"prompt":"a","request_id":1,"x":${'['.repeat(50_000)}${']'.repeat(50_000)}}}`
    const { requests, files } = await report(write('deep.jsonl', `{"prompt":"a"}\n${deep}\n`))
    expect([requests, files[0].problems[0].kind]).toEqual([1, 'broken'])
  })
})

describe('bodies that were not logged are refused, not counted as hits', () => {
  test.each([
    { messages: '{}', proxy_server_request: '{}' },
    { messages: [] },
    { prompt: '[REDACTED]' },
    { prompt: '<content omitted>' },
    { prompt: '********' },
    { prompt: null },
    { messages: said('redacted-by-litellm') },
    { messages: [{ role: 'system', content: 'Be brief.' }, ...said([{ type: 'text', text: '__REDACTED__' }])] },
    { messages: [{ role: 'user' }] },
    { request_body: {}, signed_body_url: 'elsewhere' },
    { request: { model: 'gpt-4o', messages: said(''), temperature: 0 } },
  ])('%j', (record) =>
    expect(report(log(times(5, () => ({ model: 'gpt-4o', ...record }))))).rejects.toThrow(/empty or redacted/),
  )

  test('a stand-in of unknown wording', async () => {
    const records = [20, 900].map((prompt_tokens) => ({ prompt: 'see the vault', prompt_tokens }))
    await expect(report(log(records))).rejects.toThrow(/stand-in/)
  })

  test('but real text that speaks of redaction counts', async () => {
    const prompts = ['Why was it redacted?', 'Call [REDACTED] today', 'hidden']
    expect(await distinct(prompts.map((prompt) => ({ prompt })))).toBe(3)
  })
})

test('a LiteLLM spend log, whose fields are JSON text', async () => {
  const row = (cache_hit, spend, second) => ({
    call_type: 'acompletion',
    startTime: `2026-03-10 09:00:0${second}.000000`,
    endTime: `2026-03-10 09:00:0${second + 2}.000000`,
    team_id: 'team',
    messages: '{}',
    proxy_server_request: JSON.stringify({ model: 'gpt-4o', messages: said('a'), metadata: { second } }),
    response: JSON.stringify(answer('b')),
    cache_hit,
    spend,
  })
  const result = await site(log([row('None', 0.5, 0), row('False', 0.5, 1), row('True', 0, 5)]))
  expect(result).toMatchObject({ hits: 2, joined: 1, tenants: 1, saving: 1, comparisons: { compared: 1, differed: 0 } })
})

test('a Helicone query', async () => {
  const row = (response_status, second) => ({
    request_body: { messages: said('a') },
    request_model: 'gpt-4o',
    request_path: '/v1/chat/completions',
    request_created_at: at(second),
    response_body: answer('b'),
    response_status,
    costUSD: 0.25,
  })
  const result = await report(
    write('a.json', JSON.stringify({ data: [row(200, 2), row(200, 1), row(429, 0)], error: null })),
  )
  expect(result).toMatchObject({
    files: [{ format: 'Helicone' }],
    sites: [{ name: 'gpt-4o', hits: 1, failed: 1, saving: 0.25 }],
  })
})

test('batch files are joined on custom_id, in either order, at the batch price', async () => {
  const body = (text) => ({ model: 'gpt-4o', messages: said(text) })
  const input = log(
    ['a', 'b', 'a'].map((text, i) => ({ custom_id: `r${i}`, url: '/v1/chat/completions', body: body(text) })),
  )
  const output = log(
    [2, 9, 0, 1].map((i) => ({
      custom_id: `r${i}`,
      response: { status_code: 200, body: answer(i === 1 ? 'B' : 'A') },
    })),
  )
  for (const files of [
    [input, output],
    [output, input],
  ]) {
    expect(await report(...files)).toMatchObject({
      sites: [{ hits: 1, saving: expect.closeTo(0.00175, 8), comparisons: { compared: 1, differed: 0 } }],
      notes: ['No request has the custom_id of 1 batch result.'],
    })
  }
})

test('a HAR: only calls to a model, by their headers, and a cut stream stores nothing', async () => {
  const entry = (url, text, headers = []) => ({
    request: {
      method: 'POST',
      url,
      headers,
      postData: { text: JSON.stringify({ model: 'gpt-4o', messages: said('a') }) },
    },
    response: { status: 200, content: { text } },
  })
  const [url, whole] = ['https://api.openai.com/v1/chat/completions', JSON.stringify(answer('b'))]
  const entries = [
    entry('https://example.com/track', '{}'),
    entry(url, 'data: {"choices":[{"index":0,"delta":{"content":"b"}}]}\n\n'),
    entry(url, whole),
    entry(`${url}?key=secret`, whole),
    entry(url, whole, [{ name: 'OpenAI-Beta', value: 'x' }]),
  ]
  expect(await site(write('a.har', JSON.stringify({ log: { entries } })))).toMatchObject({
    requests: 4,
    failed: 1,
    hits: 1,
  })
})

describe('a call in nested spans counts once', () => {
  const span = (traceId, spanId, parentSpanId, text?, more = {}) => ({
    traceId,
    spanId,
    parentSpanId,
    attributes: {
      'gen_ai.request.model': 'gpt-4o',
      'gen_ai.input.messages': text && JSON.stringify(said(text)),
      ...more,
    },
  })

  test('whichever of them has the request, and whichever comes first', async () => {
    const spans = [
      span('t1', 'outer', undefined, 'a', { org: 'x' }),
      { traceId: 't1', spanId: 'http', parentSpanId: 'outer', attributes: {} },
      span('t1', 'inner', 'http', 'a', { org: 'x' }),
      span('t2', 'inner', 'outer'),
      span('t2', 'outer', undefined, 'a', { org: 'x' }),
      span('t3', 'inner', 'outer', 'a'),
      span('t3', 'retry', 'outer', 'a'),
      span('t3', 'outer', undefined, undefined, { org: 'y' }),
      span('t3', 'inner', 'outer', 'a'),
    ]
    for (const ordered of [spans, spans.toReversed()]) {
      expect(await report(log(ordered), '--tenant', 'org')).toMatchObject({
        requests: 4,
        distinct: 2,
        files: [{ problems: [] }],
      })
    }
  })

  test('in Langfuse', async () => {
    const generation = (id, parentObservationId?) => ({
      id,
      parentObservationId,
      traceId: 't',
      type: 'GENERATION',
      input: said('a'),
    })
    expect(
      await report(log([{ observations: [generation('a'), generation('b', 'a'), generation('c')] }])),
    ).toMatchObject({ requests: 2, hits: 1 })
    await expect(report(log([{ observations: [{ ...generation('a'), input: null }] }]))).rejects.toThrow(
      /Langfuse UI omits/,
    )
  })

  test('spans without content are refused', () =>
    expect(report(log([span('t', 'a', undefined)]))).rejects.toThrow(/capture message content/))

  test('OTLP keys the settings too', async () => {
    const otlp = (spanId, doubleValue) => {
      const attributes = Object.entries({
        'gen_ai.request.model': { stringValue: 'gpt-4o' },
        'gen_ai.request.top_p': { doubleValue },
        'gen_ai.prompt.0.role': { stringValue: 'user' },
        'gen_ai.prompt.0.content': { stringValue: 'a' },
      }).map(([key, value]) => ({ key, value }))
      return { resourceSpans: [{ scopeSpans: [{ spans: [{ traceId: 't', spanId, attributes }] }] }] }
    }
    expect(await report(log([otlp('a', 1), otlp('b', 1), otlp('c', 0.5)]))).toMatchObject({ requests: 3, distinct: 2 })
  })
})
