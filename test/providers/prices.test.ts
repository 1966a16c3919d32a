import { expect, it, vi } from 'vitest'
import { createPrices, sellerAt } from '../../src/llm/prices.ts'

const usage = { inputTokens: 10_000, readTokens: 4000, writtenTokens: 3000, writtenLongTokens: 1000, outputTokens: 500 }
const prices = createPrices()

it('prices each token at its own price, with no network', () => {
  const fetch = vi.spyOn(globalThis, 'fetch').mockRejectedValue(new Error('offline'))
  const input = 3000 * 3 + 4000 * 0.3 + 2000 * 3.75 + 1000 * 6
  expect(prices.cost('anthropic', 'claude-sonnet-4-5-20250929', usage)).toBeCloseTo((input + 500 * 15) / 1e6, 12)
  expect(prices.bill('anthropic', ['claude-sonnet-4-5'], usage)?.savedUsd).toBeCloseTo((30_000 - input) / 1e6, 12)
  expect(fetch).not.toHaveBeenCalled()
  fetch.mockRestore()
})

it('knows the price of long requests, and of long writes', () => {
  expect(prices.inputPrice('gemini', 'models/gemini-2.5-pro')).toBe(1.25e-6)
  expect(prices.inputPrice('gemini', 'gemini-2.5-pro', 200_001)).toBe(2.5e-6)
  const { input, write, writeLong } = prices.rates('openai', 'gpt-5.6') as any
  expect(write / input).toBeCloseTo(1.25)
  expect(writeLong / input).toBeCloseTo(2.5)
})

it.each([
  ['openai', 'gpt-4o-2024-08-06'],
  ['openai', 'text-embedding-3-small'],
  ['openai', 'ft:gpt-4o-mini-2024-07-18:acme::abc'],
  ['anthropic', 'claude-3-5-haiku-20241022'],
  ['gemini', 'gemini-2.0-flash-001'],
  [sellerAt('https://openrouter.ai/api/v1'), 'openai/gpt-4o'],
] as any[])('prices %s %s', (provider, model) => expect(prices.inputPrice(provider, model)).toBeGreaterThan(0))

it.each([
  ['openai', 'llama3'],
  ['openai', 'gpt-5-nano-turbo'],
  ['openai', 'my-moderation-model'],
  ['openai', 'constructor'],
  ['anthropic', 'claude-27'],
  ['anthropic', 'claude-opus-4-10'],
  ['anthropic', 'claude-sonnet-4-5-1'],
  ['gemini', 'gemini-2.5-pro-ultra'],
  ['gemini', 'gemini-1.5-flash-8b'],
  ['nobody', 'gpt-4o'],
])('leaves %s %s unpriced', (provider, model) => expect(prices.cost(provider, model, usage)).toBeUndefined())

it('prefers overrides, which cover dated snapshots and may be free', () => {
  const own = createPrices({ 'gpt-4o': { input: 1, output: 2, cacheRead: 0.5 }, llama3: { input: 0 } })
  expect(own.cost('openai', 'gpt-4o-2024-08-06', usage)).toBeCloseTo((6000 + 2000 + 1000) / 1e6, 12)
  expect(own.cost('openai', 'llama3', usage)).toBe(0)
  expect(own.inputPrice('openai', 'gpt-4o-mini')).toBe(0.15e-6)
})

it.each([{ m: { input: -1 } }, { m: {} }, { m: { input: 1, ouput: 1 } }, { m: 3 }, null])('refuses %j', (bad: any) => {
  expect(() => createPrices(bad)).toThrow(expect.objectContaining({ code: 'invalid_option' }))
})
