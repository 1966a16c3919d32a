// The price list is a megabyte and takes tens of milliseconds to load: `await import()` this file where start-up counts.
// Only the bundled list is used. The library goes to the network only through `updatePrices`, which is never called.
import { calcPrice, findProvider, type ModelPrice as ListedPrice, type MatchLogic } from '@pydantic/genai-prices'
import { LRUCache } from 'lru-cache'
import { checkPrices, type ModelPrice, type PriceOverrides } from './price-overrides.ts'
import type { Usage } from './providers/types.ts'

export type { ModelPrice, PriceOverrides }

/** US dollars for one token of each kind. */
export interface Rates {
  readonly input: number
  readonly read: number
  readonly write: number
  readonly writeLong: number
  readonly output: number
}

/**
 * `provider` is `openai`, `anthropic`, `gemini`, or another name that the list knows, such as `groq`.
 * Every method gives `undefined` for an unpriced model.
 */
export interface Prices {
  /** Some models charge more for every token of a long request, hence `inputTokens`. */
  rates(provider: string, model: string, inputTokens?: number): Rates | undefined
  /** US dollars for one uncached input token. */
  inputPrice(provider: string, model: string, inputTokens?: number): number | undefined
  /** US dollars for a call. */
  cost(provider: string, model: string, usage: Usage): number | undefined
  /** By the first of `models` that has a price: a deployment has a name of its own, and a snapshot may be too new. */
  bill(provider: string, models: readonly (string | undefined)[], usage: Usage): Bill | undefined
}

export interface Bill {
  readonly model: string
  readonly usd: number
  /** The discount on prefix reads less the premium on prefix writes. */
  readonly savedUsd: number
}

export function createPrices(overrides: PriceOverrides = {}): Prices {
  checkPrices(overrides)
  const own = new Map(Object.entries(overrides).map(([model, price]) => [model.toLowerCase(), { ...price }]))

  function rates(provider: string, model: string, inputTokens = 0): Rates | undefined {
    const name = model.toLowerCase()
    const price = own.get(name) ?? own.get(name.replace(SNAPSHOT_DATE, '')) ?? listed(provider, name, inputTokens)
    if (!price) return undefined
    const { input, output = 0, cacheRead = input, cacheWrite = input, cacheWriteLong = cacheWrite } = price
    return {
      input: input / 1e6,
      read: cacheRead / 1e6,
      write: cacheWrite / 1e6,
      writeLong: cacheWriteLong / 1e6,
      output: output / 1e6,
    }
  }

  function bill(provider: string, models: readonly (string | undefined)[], usage: Usage): Bill | undefined {
    for (const model of models) {
      const rate = model && rates(provider, model, usage.inputTokens)
      if (!rate) continue
      const input = inputCost(rate, usage)
      return { model, usd: input + usage.outputTokens * rate.output, savedUsd: usage.inputTokens * rate.input - input }
    }
    return undefined
  }

  return {
    rates,
    bill,
    inputPrice: (provider, model, inputTokens) => rates(provider, model, inputTokens)?.input,
    cost: (provider, model, usage) => bill(provider, [model], usage)?.usd,
  }
}

const sellers = new LRUCache<string, string>({ max: 1000 })

/** Who bills for calls to this address, when the list knows the host: OpenRouter and Azure have prices of their own. */
export function sellerAt(url: string): string | undefined {
  const path = url.slice(0, LONGEST_NAME)
  const seller = sellers.get(path) ?? findProvider({ providerApiUrl: path })?.id ?? ''
  sellers.set(path, seller)
  return seller || undefined
}

function inputCost(rate: Rates, { inputTokens, readTokens, writtenTokens, writtenLongTokens }: Usage): number {
  return (
    Math.max(0, inputTokens - readTokens - writtenTokens) * rate.input +
    readTokens * rate.read +
    (writtenTokens - writtenLongTokens) * rate.write +
    writtenLongTokens * rate.writeLong
  )
}

const SNAPSHOT_DATE = /[-@](\d{8}|\d{4}-\d\d-\d\d)$/
const VENDOR_PREFIX = /^(.*\/|([a-z]+\.)?anthropic\.)/
const RELEASE_SUFFIX = /([-@](latest|preview|exp|v\d:\d|\d{2,8}))+$/
const LONGEST_NAME = 200

const found = new LRUCache<string, { price?: ListedPrice }>({ max: 1000, ttl: 60_000 })

function listed(provider: string, name: string, inputTokens: number): ModelPrice | undefined {
  if (name.length > LONGEST_NAME) return undefined
  const key = `${provider} ${name}`
  let entry = found.get(key)
  if (!entry) {
    entry = search(provider === 'gemini' ? 'google' : provider, name.replace(/^models\//, ''))
    found.set(key, entry)
  }
  const at = (field: string) => {
    const price = entry.price?.[field]
    if (typeof price !== 'object') return price
    return price.tiers.findLast((tier) => inputTokens > tier.start)?.price ?? price.base
  }
  const input = at('input_mtok')
  if (input === undefined) return undefined
  const cacheWrite = at('cache_write_mtok')
  // The list lacks OpenAI's 12-hour write, which costs twice the 30-minute one.
  const cacheWriteLong = at('cache_write_1h_mtok') ?? (cacheWrite && name.includes('gpt-') ? 2 * cacheWrite : undefined)
  return { input, output: at('output_mtok'), cacheRead: at('cache_read_mtok'), cacheWrite, cacheWriteLong }
}

function search(providerId: string, name: string): { price?: ListedPrice } {
  const match = calcPrice({}, name, { providerId })
  if (!match) return {}
  // The library matches by prefix and substring, so it would price `gemini-2.5-pro-ultra` as `gemini-2.5-pro`.
  const isNamed = [match.model.id, ...namesIn(match.model.match)].some((known) => isReleaseOf(known, name))
  return isNamed ? { price: match.model_price } : {}
}

function namesIn(logic: MatchLogic): string[] {
  if ('or' in logic) return logic.or.flatMap(namesIn)
  if ('and' in logic) return logic.and.flatMap(namesIn)
  return 'regex' in logic ? [] : Object.values(logic)
}

function isReleaseOf(known: string, name: string): boolean {
  // A fine-tuned model's name ends in its owner's words, and it costs what its base does.
  if (known.startsWith('ft:')) return name.startsWith(known)
  const family = (model: string) => model.toLowerCase().replace(VENDOR_PREFIX, '').replace(RELEASE_SUFFIX, '')
  return family(known) === family(name)
}
