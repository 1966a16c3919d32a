import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { gzipSync } from 'node:zlib'
import Anthropic from '@anthropic-ai/sdk'
import { GoogleGenAI } from '@google/genai'
import OpenAI from 'openai'
import { describe, expect, it, vi } from 'vitest'
import { chat, drain, eventsFor, gate, HIT, setUp as setUpFetch } from '../fetch/support.ts'
import { exchanges } from '../providers/exchanges.ts'
import { needs, needsData } from '../support/needs.ts'
import { findProgram } from '../support/servers/process.ts'
import { answer, event, sse } from '../support/upstream.ts'
import { CHAT, setUp } from './support.ts'

async function joined(chunks: any, pick: (chunk: any) => string | undefined) {
  let text = ''
  for await (const chunk of await chunks) text += pick(chunk) ?? ''
  return text
}

it.each(['keys', 'tokens'])('serves the three SDKs, whole and streamed, with %s', async (kind) => {
  const { url, provider, gateway } = await setUp(kind === 'tokens' ? { upstream: { key: 'sk-held' } } : {})
  const apiKey = kind === 'tokens' ? (await gateway.tokens.create('acme')).token : 'sk-first'
  const openai = new OpenAI({ apiKey, baseURL: `${url}/openai/v1` })
  const anthropic = new Anthropic({ apiKey, baseURL: `${url}/anthropic` })
  const { models } = new GoogleGenAI({ apiKey, vertexai: false, httpOptions: { baseUrl: `${url}/gemini` } })
  const message: any = chat({ model: 'claude', max_tokens: 10 })
  const contents = { model: 'gemini-2.5-flash', contents: 'hi' }
  const calls = [
    async () => (await openai.chat.completions.create(chat() as any)).choices[0].message.content,
    () => joined(openai.chat.completions.create(chat({ stream: true }) as any), (c) => c.choices[0]?.delta.content),
    async () => (await openai.responses.create({ model: 'gpt-4o', input: 'hi' })).output_text,
    async () => ((await anthropic.messages.create(message)).content[0] as any).text,
    () => anthropic.messages.stream(message).finalText(),
    async () => (await models.generateContent(contents)).text,
    () => joined(models.generateContentStream(contents), (chunk) => chunk.text),
  ]
  for (const call of calls) {
    const first = await call()
    expect(first).toMatch(/^answer \d+$/)
    expect(await call()).toBe(first)
  }
  expect(provider.posts()).toHaveLength(calls.length)
  expect(JSON.stringify(provider.calls.map(({ path, headers }) => [path, headers]))).not.toContain('sameworld-')
})

it.runIf(needs(findProgram('curl'), 'the gateway with curl', 'install curl'))('streams to curl', async () => {
  const { url } = await setUp()
  const args = ['-siN', '--noproxy', '*', url + CHAT, '-H', 'Authorization: Bearer sk-first', '-d']
  const curl = async () => (await promisify(execFile)('curl', [...args, JSON.stringify(chat({ stream: true }))])).stdout
  const [first, second] = [await curl(), await curl()]
  expect(second).toContain(`cache-status: ${HIT}`)
  expect(first).toContain('data: [DONE]')
  expect(second.split('\r\n\r\n')[1]).toBe(first.split('\r\n\r\n')[1])
})

it.runIf(needsData('exchanges', 'recorded exchanges through the gateway'))(
  'treats every recorded exchange as cachedFetch does',
  async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {})
    const [direct, gateway] = [await setUpFetch(), await setUp()]
    for (const { id, request, response } of exchanges()) {
      direct.upstream.respond = gateway.provider.respond = () => response
      // A key for each, since a recorded 401 ends a key's acceptance.
      gateway.provider.valid.add(id)
      const headers = { ...request.headers, 'sameworld-task': id, authorization: `Bearer ${id}` }
      const seen = async (ask: any, path: string) => {
        const { status, text, response } = await ask(request.body, { path, headers })
        return [response.status, response.headers.get('content-type'), text, response.status === 401 || status]
      }
      for (const _ of [1, 2]) {
        expect(await seen(gateway.ask, `/openai${request.path}`), id).toEqual(await seen(direct.ask, request.path))
      }
    }
    expect(gateway.provider.posts().map(({ text }) => text)).toEqual(direct.upstream.calls.map(({ text }) => text))
  },
)

describe('streams', () => {
  const [first, ...rest] = eventsFor()
  const streaming = chat({ stream: true })
  function held(provider: any) {
    const { open, opened } = gate()
    provider.respond = () =>
      sse(
        (async function* () {
          yield first
          await opened
          yield* rest
        })(),
      )
    return open
  }

  it('cancels the upstream call when its client leaves, unless another waits', async () => {
    const { post, provider, logs } = await setUp()
    const open = held(provider)
    await (await post(streaming)).body?.cancel()
    expect(await provider.posts()[0].closed).toBe(false)

    const [leaver, stayer] = [await post(streaming), await post(streaming)]
    await leaver.body?.cancel()
    await vi.waitUntil(() => logs.filter(({ error }) => error === 'client_left').length === 2, 20_000)
    open()
    expect(await stayer.text()).toBe(eventsFor().join(''))
    expect(provider.posts()).toHaveLength(2)
  })

  it('passes on a broken stream as broken', async () => {
    const { post, ask, provider } = await setUp()
    const { open, opened } = gate()
    provider.respond = () =>
      sse(
        (async function* () {
          yield first
          await opened
          throw new Error('cut')
        })(),
      )
    const response = await post(streaming)
    open()
    expect((await drain(response)).error).toBeDefined()
    provider.respond = answer
    expect((await ask(streaming)).status).not.toBe(HIT)
  })

  it('reads the upstream no faster than the client reads', async () => {
    const { post, provider } = await setUp()
    const piece = event({ choices: [{ index: 0, delta: { content: 'x'.repeat(2 ** 16) } }] })
    let sent = 0
    provider.respond = () =>
      sse(
        (function* () {
          for (; sent < 2000; sent++) yield piece
        })(),
      )
    const response = await post(streaming)
    let before = -1
    const hasStalled = () => {
      const since = sent - before
      before = sent
      return since === 0
    }
    await vi.waitUntil(hasStalled, { interval: 300, timeout: 40_000 })
    expect(sent).toBeLessThan(1000)
    await response.body?.cancel()
  })

  it('finishes 1,000 at once, each whole', async () => {
    const { post, provider } = await setUp()
    const open = held(provider)
    const responses = await Promise.all(Array.from({ length: 1000 }, (_, n) => post(chat({ stream: true }, `q${n}`))))
    open()
    expect(new Set(await Promise.all(responses.map((each) => each.text())))).toEqual(new Set([eventsFor().join('')]))
    expect(provider.posts()).toHaveLength(1000)
  })

  it('lets them finish at shutdown', async () => {
    const { post, provider, server } = await setUp()
    const open = held(provider)
    const response = await post(streaming)
    const closed = server.close()
    await expect(post()).rejects.toThrow()
    open()
    expect(await response.text()).toBe(eventsFor().join(''))
    await closed
  })
})

it('keeps the headers of each hop to itself, and undoes compression', async () => {
  const { raw, provider } = await setUp()
  const hop = { connection: 'x-hop', 'x-hop': '1', 'set-cookie': 'a=b', 'access-control-allow-origin': '*' }
  provider.respond = (call) => ({
    headers: { 'content-type': 'application/json', 'content-encoding': 'gzip', 'x-request-id': 'r1', ...hop },
    body: gzipSync(answer(call).body as string),
  })
  const body = JSON.stringify(chat())
  const reply = await raw(
    `POST ${CHAT} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer sk-first\r\nConnection: close, X-Mine\r\n` +
      `X-Mine: 1\r\nCookie: c=d\r\nProxy-Authorization: p\r\nSameworld-Task: t\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
  )
  expect(reply).toMatch(/x-request-id: r1.*"chat.completion"/s)
  expect(reply).not.toMatch(/x-hop|cookie|access-control|content-encoding/i)
  expect(Object.keys(provider.posts()[0].headers).join()).not.toMatch(/x-mine|cookie|proxy-|sameworld/)
})

it('applies the rules of the first route that fits', async () => {
  const routes = [
    { path: '/openai/v1/completions', cache: false },
    { path: '/openai/*', task: 'support' },
  ]
  const { ask, api } = await setUp({ routes })
  expect((await ask({ prompt: 'hi' }, { path: '/openai/v1/completions' })).status).toContain('no_store')
  await ask()
  expect((await api('entries')).items).toMatchObject([{ task: 'support' }])
})
