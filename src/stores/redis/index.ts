import { checkOption } from '../../base/options.ts'
import { isUrl, type RemoteOptions, remoteOptions, SOCKET_DEADLINE } from '../adapter.ts'
import type { Authority, EntryStore } from '../types.ts'
import { redisAuthority } from './authority.ts'
import { type Client, Connection } from './connection.ts'
import { redisEntries } from './entries.ts'

export type RedisOptions = RemoteOptions

/** An ioredis `Redis` or `Cluster`. Named by shape, so that any copy of ioredis fits. */
export interface RedisClient {
  readonly isCluster: boolean
  readonly status: string
}

export interface RedisStore {
  readonly entries: EntryStore
  /** Redis can lose acknowledged writes, so this serves no decisions and no raw artifacts. */
  readonly authority: Authority
}

/**
 * Entries and an authority on Redis 7 or Valkey, single or Cluster. It connects on first use.
 * A client that you pass in stays yours to close.
 */
export function redis(urlOrClient: string | RedisClient, options: RedisOptions = {}): RedisStore {
  const { prefix, deadline } = remoteOptions(options, 'redis()', SOCKET_DEADLINE)
  checkOption(
    isUrl(urlOrClient, 'redis', 'rediss') || typeof (urlOrClient as Client | undefined)?.callBuffer === 'function',
    'The first argument of redis()',
    'a redis:// or rediss:// URL, or an ioredis client',
  )
  const connection = new Connection(urlOrClient as string | Client, deadline)
  return {
    entries: redisEntries(connection, prefix, deadline),
    authority: redisAuthority(connection, prefix, deadline),
  }
}
