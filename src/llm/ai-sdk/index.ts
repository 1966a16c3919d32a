export type { ModelPrice, PriceOverrides } from '../price-overrides.ts'
export { type CacheMiddleware, type CacheMiddlewareOptions, cacheMiddleware } from './middleware.ts'
export type { ModelCall } from './types.ts'
