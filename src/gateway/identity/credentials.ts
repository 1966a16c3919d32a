import type { HeaderMap } from '../../llm/fetch/types.ts'

export const KEY_HEADERS = ['authorization', 'x-api-key', 'api-key', 'x-goog-api-key'] as const

/** Every key or token in a request, once and in order, wherever the SDKs put them. `pairs` are from its query. */
export function credentialsIn(headers: HeaderMap, pairs: readonly string[]): string[] {
  const found: string[] = []
  for (const name of KEY_HEADERS) {
    const value = name === 'authorization' ? headers[name]?.replace(/^bearer( +|$)/i, '') : headers[name]
    if (value) found.push(value)
  }
  if (pairs.length > 0) found.push(...[...new URLSearchParams(pairs.join('&')).values()].filter(Boolean))
  return found.length > 1 ? [...new Set(found)].sort() : found
}
