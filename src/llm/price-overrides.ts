import { checkOption, checkOptions } from '../base/options.ts'

/** US dollars per million tokens. Reads and writes of the provider's prompt cache default to the input price. */
export interface ModelPrice {
  readonly input: number
  readonly output?: number
  readonly cacheRead?: number
  readonly cacheWrite?: number
  /** A write with the longer lifetime. Defaults to `cacheWrite`. */
  readonly cacheWriteLong?: number
}

/** By model name. A name also covers that model's dated snapshots. */
export type PriceOverrides = Readonly<Record<string, ModelPrice>>

/** Kept apart from the price list, so that options can be checked without loading it. */
export function checkPrices(prices: PriceOverrides): void {
  const isTable = typeof prices === 'object' && prices !== null && !Array.isArray(prices)
  checkOption(isTable, 'prices', `an object such as { 'my-model': { input: 0.5, output: 2 } }`)
  for (const [model, price] of Object.entries(prices)) {
    checkOptions(price, ['input', 'output', 'cacheRead', 'cacheWrite', 'cacheWriteLong'], `prices['${model}']`)
    for (const [name, usd] of Object.entries({ ...price, input: price.input })) {
      const holds = (usd === undefined && name !== 'input') || (Number.isFinite(usd) && usd >= 0)
      checkOption(holds, `prices['${model}'].${name}`, 'US dollars per million tokens, 0 or more')
    }
  }
}
