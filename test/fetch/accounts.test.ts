import { describe, expect, it, vi } from 'vitest'
import { saySame } from '../../src/llm/fetch/record.ts'
import { readAnswer, routeOf } from '../../src/llm/providers/index.ts'
import { answer, json } from '../support/upstream.ts'
import { chat, HIT, setUp } from './support.ts'

const MESSAGES = { path: '/v1/messages' }
const RULES = 'Answer from the policy below, and from nothing else. '.repeat(400)
const claude = (question: string, fields = {}) =>
  chat({ model: 'claude-sonnet-4-6', max_tokens: 9, system: RULES, ...fields }, question)
const withUsage = (usage: object) => (call: any) => json({ ...JSON.parse(answer(call).body as string), usage })

describe('cost', () => {
  it('is billed once, each token at its own price, with the prefix saving apart', async () => {
    const { ask, upstream, of } = await setUp()
    const cached = { cache_read_input_tokens: 4000, cache_creation_input_tokens: 1000 }
    upstream.respond = withUsage({ input_tokens: 100, output_tokens: 10, ...cached })
    await Promise.all([ask(claude('a'), MESSAGES), ask(claude('a'), MESSAGES)])
    await ask(claude('a'), MESSAGES)
    const usd = expect.closeTo((100 * 3 + 4000 * 0.3 + 1000 * 3.75 + 10 * 15) / 1e6, 9)
    expect(of('lookup').toSorted((a, b) => a.cache.localeCompare(b.cache))).toMatchObject([
      { cache: 'hit', costUsd: usd, spentUsd: 0 },
      { cache: 'joined', costUsd: usd, spentUsd: 0 },
      { cache: 'miss', costUsd: usd, spentUsd: usd },
    ])
    const savedUsd = expect.closeTo((4000 * 2.7 - 1000 * 0.75) / 1e6, 9)
    const tokens = { inputTokens: 5100, readTokens: 4000, writtenTokens: 1000 }
    expect(of('prefix')).toMatchObject([{ tenant: 'acme', task: 'anthropic.messages', ...tokens, savedUsd }])
  })

  it('is in the statistics of a tenant whose requests all pass through', async () => {
    const { ask, upstream, cache } = await setUp({ economics: { staleCost: 3 } })
    upstream.respond = withUsage({ input_tokens: 100, output_tokens: 10 })
    await ask(claude('a'), { ...MESSAGES, headers: { 'cache-control': 'no-store' } })
    const [site] = (await cache.stats({ tenant: 'acme' })).sites
    expect(site).toMatchObject({
      economics: { staleCost: 3 },
      totals: { passedThrough: 1, spentUsd: expect.closeTo(45e-5, 9) },
    })
  })

  it('is unset for an unknown model, and follows the snapshot behind a deployment’s name', async () => {
    const { ask, upstream, of } = await setUp()
    await ask(chat({ model: 'llama-next' }))
    upstream.next((call) => answer(call, { model: 'gpt-4o-2024-08-06' }))
    await ask(chat({ model: 'my-deployment', stream: true }))
    expect(of('lookup').map((event) => event.costUsd)).toEqual([undefined, expect.closeTo(350e-6, 9)])
    expect(of('prefix').map((event) => event.savedUsd)).toEqual([undefined, 0])
  })
})

describe('the provider’s prompt cache', () => {
  it.each([false, true])('is measured on requests that pass through (stream: %s)', async (stream) => {
    const { ask, of } = await setUp()
    await ask(chat({ stream, web_search_options: {} }))
    expect(of('prefix')).toMatchObject([{ provider: 'openai', inputTokens: 100 }])
  })

  it('raises an event, without the prompt, when a prefix keeps breaking', async () => {
    const { ask, upstream, of, cache } = await setUp()
    upstream.respond = withUsage({ input_tokens: 5000, output_tokens: 1 })
    for (let i = 0; i < 10; i++) await ask(claude('hi', { system: `Now: 2027-01-02T10:00:0${i}Z. ${RULES}` }), MESSAGES)
    await cache.close()
    expect(of('prefix_break')[0]).toMatchObject({ task: 'anthropic.messages', path: expect.stringContaining('system') })
    expect(JSON.stringify(of('prefix_break'))).not.toContain('policy below')
  })

  it('gets markers with prefix: auto, which never reach the key', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {})
    const { ask, client, upstream } = await setUp()
    const auto = client({ prefix: 'auto' })
    for (let i = 0; i < 5; i++) await auto.ask(claude(`q${i}`), MESSAGES)
    const marked = [{ type: 'text', text: RULES, cache_control: { type: 'ephemeral' } }]
    expect(upstream.calls[4].body.system).toMatchObject(marked)
    expect((await ask(claude('q4'), MESSAGES)).status).toBe(HIT)

    const stated = JSON.stringify(claude('warm', { temperature: 1 }))
    await auto.ask(stated, { ...MESSAGES, headers: { 'content-length': String(stated.length) } })
    expect(upstream.calls[5].body.system).toMatchObject(marked)
    await ask(claude('plain'), MESSAGES)
    expect(upstream.calls[6].text).toBe(JSON.stringify(claude('plain')))
  })

  it('gets none for an unknown model, until prefixRules names it', async () => {
    const { client, upstream } = await setUp()
    const prefixRules = { 'house-model': { like: 'claude-sonnet-4-6' } }
    for (const [index, options] of [{}, { prefixRules }].entries()) {
      await client({ prefix: 'auto', ...options }).ask(claude(`q${index}`, { model: 'house-model' }), MESSAGES)
    }
    expect(upstream.calls.map((call) => call.text.includes('cache_control'))).toEqual([false, true])
  })
})

it.each(['/chat/completions', '/completions', '/responses', '/v1/messages', '/m:streamGenerateContent'])(
  'compares answers from %s by what they say, not by their ids',
  (path) => {
    for (const stream of [false, true]) {
      const said = (number: number, text: string) =>
        readAnswer(routeOf(path) as any, [answer({ path, body: { stream }, number }, { text }).body].flat().join(''))
          .said
      expect([said(1, 'yes'), said(2, 'yes'), said(1, 'no')]).toEqual(['yes', 'yes', 'no'])
    }
    expect(saySame([{}, { said: 'a' }] as any, [{}, { said: 'b' }] as any)).toBe(false)
  },
)
