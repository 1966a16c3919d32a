export type { ModelPrice, PriceOverrides } from '../price-overrides.ts'
export { type CachedFetch, type CachedFetchOptions, cachedFetch } from './cached-fetch.ts'
