/** The tenant or the entry that a command's flags and arguments name. */

import type { Whose } from '../admin/viewer.ts'
import { SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import type { Cache } from '../cache.ts'

import type { Flags } from './open.ts'

/** A misspelt tenant would otherwise look like an empty one. */
export async function checkTenantExists(cache: Cache, tenant: string | undefined): Promise<void> {
  if (tenant === undefined) return
  const engine = (await import('../cache.ts')).engineOf(cache)
  if (await engine.store.authority.clock(engine.scopes.of(tenant).id, [])) return
  throw new SameworldError('not_found', `This store has no tenant '${tenant}'. \`sameworld stats\` lists its tenants.`)
}

export async function whoseOf(cache: Cache, { tenant, shared }: Flags): Promise<Whose> {
  await checkTenantExists(cache, tenant)
  return tenant !== undefined ? { tenant } : shared ? { shared } : { all: true }
}

/** The one entry whose key starts with `start`, as `ls` shows it. A whole key is taken as it is. */
export async function keyFrom(
  cache: Cache,
  whose: Whose,
  start: string,
  otherwise?: (keyPrefix: string) => Promise<string[]>,
): Promise<string> {
  const keyPrefix = start.trim().toLowerCase()
  checkOption(
    /^[0-9a-f]{4,64}$/.test(keyPrefix),
    'A key',
    '4 to 64 of the characters 0-9 and a-f, as `sameworld ls` shows',
  )
  if (keyPrefix.length === 64) return keyPrefix
  const keys: string[] = []
  for await (const { key } of cache.admin.entries(whose, { keyPrefix, limit: 2 })) keys.push(key)
  if (keys.length === 0 && otherwise) keys.push(...(await otherwise(keyPrefix)))
  checkOption(keys.length < 2, 'The key', `longer: more than one starts with ${keyPrefix}`)
  if (keys[0] !== undefined) return keys[0]
  throw new SameworldError('not_found', `No entry's key starts with ${keyPrefix}. \`sameworld ls\` lists them.`)
}
