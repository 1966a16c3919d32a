import type { Duration } from '../../base/duration.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import { deadlineOption, isUrl, SOCKET_DEADLINE } from '../adapter.ts'
import type { Via } from '../roles.ts'
import type { ArtifactStore, Authority, EntryStore } from '../types.ts'
import { postgresAuthority } from './authority.ts'
import { postgresArtifacts, postgresEntries } from './blobs.ts'
import { Database, type Queryable } from './database.ts'
import { markWithin } from './marks.ts'

export type { Queryable }

export interface PostgresOptions {
  /** How long one call may take before the store counts as unavailable. Default: one second. */
  readonly deadline?: Duration | undefined
  /** Holds the cache's tables and functions, and is created on first use. Default: `sameworld`. */
  readonly schema?: string | undefined
}

export interface PostgresStore {
  readonly entries: EntryStore
  readonly authority: Authority
  readonly artifacts: ArtifactStore
  /**
   * For `cache.invalidate(caller, target, { via })`: the invalidation joins the transaction open on `client`, and takes
   * effect when that commits. Until then the tenant's other invalidations wait, so make it the last statement.
   */
  within(client: Queryable): Via
}

/** All three roles on Postgres 13 or later. It connects on first use. A pool that you pass in stays yours to close. */
export function postgres(urlOrPool: string | Queryable, options: PostgresOptions = {}): PostgresStore {
  checkOptions(options, ['deadline', 'schema'], 'postgres()')
  const { schema = 'sameworld', deadline = SOCKET_DEADLINE } = options
  checkOption(
    typeof schema === 'string' && /^[a-z_][a-z0-9_]{0,62}$/.test(schema),
    'The schema of postgres()',
    "up to 63 lower-case letters, digits and '_', not starting with a digit",
  )
  checkOption(
    isUrl(urlOrPool, 'postgres', 'postgresql') || isPool(urlOrPool),
    'The first argument of postgres()',
    'a postgres:// URL or a pg Pool. A single Client will not do: inside a transaction of yours it would read old clocks',
  )
  const database = new Database(urlOrPool, schema, deadlineOption(deadline, 'postgres()'))
  const authority = postgresAuthority(database)
  return {
    entries: postgresEntries(database),
    authority,
    artifacts: postgresArtifacts(database),
    within(client) {
      checkOption(
        isQueryable(client) && !isPool(client),
        'The argument of within()',
        'the pg client on which your transaction is open, not a pool',
      )
      return { mark: markWithin(database, client), authority }
    },
  }
}

const isQueryable = (value: unknown): value is Queryable =>
  typeof (value as Queryable | undefined)?.query === 'function'
const isPool = (value: unknown) => isQueryable(value) && 'totalCount' in value
