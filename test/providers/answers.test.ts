import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { readAnswer, readRequest, routeOf } from '../../src/llm/providers/index.ts'
import { answer, event } from '../support/upstream.ts'

const STREAMED = [
  '/v1/chat/completions',
  '/v1/completions',
  '/v1/responses',
  '/v1/messages',
  '/m:streamGenerateContent',
]
const ALL = [...STREAMED, '/v1/embeddings', '/m:embedContent', '/m:batchEmbedContents']
const eventsAt = (path: string) => answer({ path, body: { stream: true }, number: 1 }).body as string[]
const flawOf = (path: string, body: unknown, expected?: number) => readAnswer(routeOf(path) as any, body, expected).flaw
const fuzz = (property: any) => fc.assert(property, { seed: 20270102, numRuns: 1000 })

describe.each(STREAMED)('a stream from %s', (path) => {
  const events = eventsAt(path)
  const whole = events.join('')

  it('is whole with any line ending, and with comments', () => {
    expect(flawOf(path, whole)).toBeUndefined()
    expect(flawOf(path, whole.replaceAll('\n', '\r\n'))).toBeUndefined()
    expect(flawOf(path, events.join(': keep-alive\n\n'))).toBeUndefined()
  })

  it('is not whole when cut at any byte', () => {
    for (let end = 0; end < whole.length; end++) expect(flawOf(path, whole.slice(0, end)), `at ${end}`).toBeDefined()
  })

  it('is not whole with an error or a broken event anywhere, the very end included', () => {
    const errors = ['data: {"error":{"message":"x"}}\n\n', 'event: error\ndata: {}\n\n', '{"error":{"code":500}}\n\n']
    for (let at = 0; at <= events.length; at++) {
      for (const error of errors)
        expect(flawOf(path, `: open\n${events.toSpliced(at, 0, error).join('')}`)).toBe('upstream_error')
      expect(flawOf(path, events.toSpliced(at, 0, 'data: {"cut\n\n').join(''))).toBe('malformed')
    }
  })

  it('is not whole with a stop reason that is unknown or missing', () => {
    const reason = /"(stop|completed|end_turn|STOP)"/g
    expect(flawOf(path, whole.replace(reason, '"brand_new"'))).toBe('stopped_early')
    expect(flawOf(path, whole.replace(reason, 'null'))).toBeDefined()
  })

  it('is whole after dropping events only if its stop reason and its end remain', () => {
    const needed = events.filter((text, i) => i === events.length - 1 || /"(stop|end_turn)"/.test(text))
    fuzz(
      fc.property(fc.subarray(events), (kept) => {
        if (!flawOf(path, kept.join(''))) expect(kept).toEqual(expect.arrayContaining(needed))
      }),
    )
  })
})

describe('choices', () => {
  const chunk = (index: number, finish_reason: string | null, content = '') =>
    event({ choices: [{ index, delta: { content }, finish_reason }] })
  const flaw = (expected: number, ...chunks: string[]) =>
    flawOf(STREAMED[0], chunks.join('') + event('[DONE]'), expected)

  it('must all stop', () => {
    expect(flaw(2, chunk(1, null), chunk(0, 'stop'), chunk(1, 'tool_calls'))).toBeUndefined()
    expect(flaw(1, chunk(1, null), chunk(0, 'stop'))).toBe('cut_short')
    expect(flaw(2, chunk(0, 'stop'))).toBe('cut_short')
    expect(flaw(2, chunk(0, 'stop'), chunk(1, 'length'))).toBe('stopped_early')
  })

  it('may be followed by an empty chunk, but not by more text', () => {
    expect(flaw(1, chunk(0, 'stop'), chunk(0, null))).toBeUndefined()
    expect(flaw(1, chunk(0, 'stop'), chunk(0, null, 'more'))).toBe('cut_short')
  })
})

it('reads a Gemini stream sent as one JSON array', () => {
  const chunks = eventsAt('/m:streamGenerateContent').map((text) => text.slice('data: '.length))
  expect(flawOf('/m:streamGenerateContent', `[${chunks}]`)).toBeUndefined()
  expect(flawOf('/m:streamGenerateContent', `[${chunks[0]}]`)).toBe('cut_short')
})

it('wants one vector for each input', () => {
  const flaw = (...vectors: unknown[]) =>
    flawOf('/embeddings', { data: vectors.map((embedding) => ({ embedding })) }, 2)
  expect(flaw([1], 'AAAA')).toBeUndefined()
  expect(flaw([1])).toBe('cut_short')
  for (const bad of [[], '', null, [null]]) expect(flaw([1], bad)).toBe('malformed')
})

it('splits prefix writes by lifetime, and keeps counts that a later event leaves null', () => {
  const details = { cached_tokens: 5, cache_write_tokens: 30, cache_write_tokens_details: { ttl_12h_tokens: 20 } }
  const usage = { inputTokens: 100, readTokens: 5, writtenTokens: 30, writtenLongTokens: 20, outputTokens: 7 }
  const response = { usage: { input_tokens: 100, output_tokens: 7, input_tokens_details: details } }
  expect(readAnswer(routeOf('/responses') as any, response).usage).toEqual(usage)
  const cached = { cache_read_input_tokens: 5, cache_creation_input_tokens: 30 }
  const start = { input_tokens: 65, output_tokens: 1, ...cached, cache_creation: { ephemeral_1h_input_tokens: 20 } }
  const stream =
    event({ type: 'message_start', message: { usage: start } }) +
    event({ type: 'message_delta', usage: { input_tokens: null, cache_read_input_tokens: null, output_tokens: 7 } })
  expect(readAnswer(routeOf('/v1/messages') as any, stream).usage).toEqual(usage)
})

describe('any JSON made of the words that providers use', () => {
  const words = (list: string) => fc.constantFrom(...list.split(' '))
  const name = words(
    'choices index delta message content type usage error status output response candidates parts data embedding ' +
      'messages input tools source contents requests prompt model n temperature generationConfig properties toString ' +
      'usageMetadata promptTokenCount input_tokens prompt_tokens cached_tokens stop_reason finish_reason finishReason',
  )
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(null, true, -1, 0, 2, 1.5, 1e99, ''),
      words('message_start message_delta message_stop response.completed namespace shell length'),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(name, tie('value'), { maxKeys: 6 }),
    ),
  }))
  const object = fc.dictionary(name, value, { maxKeys: 12 })

  it('is never whole without an allowed stop reason, and gives sane counts', () => {
    fuzz(
      fc.property(fc.constantFrom(...STREAMED), fc.array(object, { maxLength: 4 }), (path, objects) => {
        const stream = objects.map((one) => `data: ${JSON.stringify(one)}\n\n`).join('') + event('[DONE]')
        for (const body of [stream, JSON.stringify(objects), ...objects]) {
          const { flaw, usage } = readAnswer(routeOf(path) as any, body)
          expect(flaw).toBeDefined()
          expect(Object.values(usage ?? {}).every((count) => Number.isSafeInteger(count) && count >= 0)).toBe(true)
        }
      }),
    )
  })

  it('is read as a request without being changed', () => {
    fuzz(
      fc.property(fc.constantFrom(...ALL), object, (path, body) => {
        const before = JSON.stringify(body)
        readRequest(path, body)
        expect(JSON.stringify(body)).toBe(before)
      }),
    )
  })
})
