import { checkOption } from '../base/options.ts'
import { isUrl } from './adapter.ts'
import type { Store } from './types.ts'

/** The preset that a URL names. Only that backend is imported. */
export async function storeFromUrl(url: string): Promise<Store> {
  if (isUrl(url, 'redis', 'rediss')) return (await import('./redis/index.ts')).redis(url)
  checkOption(
    isUrl(url, 'postgres', 'postgresql'),
    "A store's URL",
    'well formed and start with redis://, rediss://, postgres:// or postgresql://',
  )
  return (await import('./postgres/index.ts')).postgres(url)
}
