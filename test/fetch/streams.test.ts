import { describe, expect, it } from 'vitest'
import { answer, event, sse } from '../support/upstream.ts'
import { CHAT, chat, drain, eventsFor, gate, HIT, setUp, statusOf } from './support.ts'

const streamed = chat({ stream: true })
const events = eventsFor()
const whole = events.join('')
const never = new Promise(() => {})

/** Sends the pieces in turn, waits for those that are promises, and resets the connection at an error. */
const paced = (...pieces: any[]) =>
  sse(
    (async function* () {
      for (const piece of pieces) {
        if (piece instanceof Error) throw piece
        if (piece instanceof Promise) await piece
        else yield piece
      }
    })(),
  )

function readerOf(response: Response) {
  const reader = (response.body as ReadableStream).getReader()
  let text = ''
  return {
    cancel: () => reader.cancel(),
    /** Reads until as much as `expected` has come, and gives all so far. */
    async upTo(expected: string) {
      while (text.length < expected.length) text += Buffer.from((await reader.read()).value).toString()
      return text
    },
  }
}

it('reaches its callers as it arrives, from one upstream call', async () => {
  const { post, upstream } = await setUp()
  const rest = gate()
  upstream.next(paced(events[0], rest.opened, ...events.slice(1)))
  const first = readerOf(await post(streamed))
  expect(await first.upTo(events[0])).toBe(events[0])
  const joined = await post(streamed)
  expect(statusOf(joined)).toBe('sameworld; fwd=miss; collapsed; detail=in_flight')
  const second = readerOf(joined)
  expect(await second.upTo(events[0])).toBe(events[0])
  rest.open()
  expect([await first.upTo(whole), await second.upTo(whole)]).toEqual([whole, whole])
  expect(statusOf(await post(streamed))).toBe(HIT)
  expect(upstream.calls).toHaveLength(1)
})

describe.each([
  [CHAT, streamed],
  ['/v1/responses', { model: 'm', input: 'hi', stream: true }],
  ['/v1/messages', streamed],
  ['/v1beta/models/m:streamGenerateContent?alt=sse', { contents: [] }],
])('from %s', (path, body) => {
  const sent = eventsFor(path)

  it('is stored by the time that its last event is read', async () => {
    const { post, ask, upstream } = await setUp()
    upstream.next(sse(sent))
    const abort = new AbortController()
    await readerOf(await post(body, { path, signal: abort.signal })).upTo(sent.join(''))
    abort.abort()
    expect(await ask(body, { path })).toMatchObject({ status: HIT, text: sent.join('') })
  })

  it.each([
    ['closes before its last event', sent.slice(0, -1)],
    ['ends in an error', [...sent, event({ type: 'error', error: { message: 'late' } })]],
    ['has no stop reason', sent.map((text) => text.replace(/"(stop|end_turn|STOP|completed)"/g, 'null'))],
  ])('is passed on as received, and not stored, when it %s', async (_, pieces) => {
    const { ask, upstream } = await setUp()
    upstream.next(sse(pieces))
    expect((await ask(body, { path })).text).toBe(pieces.join(''))
    expect((await ask(body, { path })).status).toContain('fwd=miss')
  })
})

it('is stored though the upstream stays open after the terminal event', async () => {
  const { ask, upstream } = await setUp()
  upstream.next(paced(whole, never))
  expect((await ask(streamed)).text).toBe(whole)
  expect((await ask(streamed)).status).toBe(HIT)
  expect(await upstream.calls[0].closed).toBe(false)
})

it('gives up the stop reason when the rest is slow to come, and still judges the rest', async () => {
  const { post, ask, upstream } = await setUp()
  const rest = gate()
  const stopped = events.slice(0, 3).join('')
  const error = event({ error: { message: 'late' } })
  upstream.next(paced(stopped, rest.opened, error))
  const reader = readerOf(await post(streamed))
  await reader.upTo(stopped)
  rest.open()
  expect(await reader.upTo(stopped + error)).toBe(stopped + error)
  expect((await ask(streamed)).text).toContain('chatcmpl-2')
})

it('is stored though nobody reads it, if it is short', async () => {
  const { post, cache } = await setUp()
  const looked = new Promise((resolve) => cache.on((event) => void (event.type === 'lookup' && resolve(event))))
  await post(streamed)
  expect(await looked).toMatchObject({ cache: 'miss', state: 'found' })
})

it.each([true, false])('gives what came before a broken connection, then the error (stream: %s)', async (stream) => {
  const failure = new TypeError('terminated')
  const pieces = [events[0], events[2]]
  async function* broken() {
    yield* pieces.map((piece) => Buffer.from(piece))
    throw failure
  }
  const { post, of } = await setUp({ fetch: async () => new Response((ReadableStream as any).from(broken())) })
  for (let i = 0; i < 2; i++)
    expect(await drain(await post(chat({ stream })))).toEqual({ text: pieces.join(''), error: failure })
  expect(of('lookup')).toMatchObject([{ state: 'error' }, { state: 'error' }])
})

it('fails when a real connection is reset', async () => {
  const { post, ask, upstream } = await setUp()
  upstream.next(paced(events[0], new Error('reset')))
  expect((await drain(await post(streamed))).error).toBeInstanceOf(TypeError)
  expect((await ask(streamed)).text).toContain('chatcmpl-2')
})

it('reads no further ahead of a slow client than a bounded amount', async () => {
  let pulled = 0
  const piece = Buffer.from(event({ choices: [{ delta: { content: 'x'.repeat(10_000) } }] }))
  const endless = new ReadableStream({
    pull(controller) {
      pulled++
      controller.enqueue(piece)
    },
  })
  const { post } = await setUp({ fetch: async () => new Response(endless) })
  const response = await post(streamed)
  for (let turn = 0; turn < 20; turn++) await new Promise(setImmediate)
  expect(pulled).toBeLessThan(12)
  await response.body?.cancel()
})

describe('leaving', () => {
  it.each([
    ['a cached stream', streamed],
    ['one that passes through', { ...streamed, web_search_options: {} }],
  ])('ends the upstream call of %s, by cancel or by abort', async (_, body) => {
    const { post, upstream } = await setUp()
    upstream.respond = () => paced(events[0], never)
    await (await post(body)).body?.cancel()
    expect(await upstream.calls[0].closed).toBe(false)

    const abort = new AbortController()
    const reading = drain(await post(body, { signal: abort.signal }))
    abort.abort()
    expect((await reading).error).toMatchObject({ name: 'AbortError' })
    expect(await upstream.calls[1].closed).toBe(false)
  })

  it.each([true, false])('does not end the call for another who waits (stream: %s)', async (stream) => {
    const { post, ask, upstream } = await setUp()
    const held = gate()
    upstream.next((call) => held.opened.then(() => answer(call)))
    const abort = new AbortController()
    const first = post(chat({ stream }), { signal: abort.signal })
    const second = ask(chat({ stream }))
    await upstream.called(1)
    abort.abort()
    await expect(first).rejects.toMatchObject({ name: 'AbortError' })
    held.open()
    expect((await second).text).toContain('chatcmpl-1')
    expect((await ask(chat({ stream }))).status).toBe(HIT)
  })

  it('is honoured before a hit', async () => {
    const { post } = await setUp()
    await post()
    await expect(post(chat(), { signal: AbortSignal.abort() })).rejects.toMatchObject({ name: 'AbortError' })
  })
})
