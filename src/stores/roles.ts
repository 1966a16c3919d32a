import type { Host } from '../base/host.ts'
import { checkOption } from '../base/options.ts'
import { checkPairing, checkRoles } from './checks.ts'
import { guardArtifacts, guardAuthority, guardEntries } from './guard.ts'
import type { ArtifactStore, Authority, EntryStore, Store } from './types.ts'
import { Watchdog } from './watchdog.ts'

type AnyRole = EntryStore | ArtifactStore | Authority

/** Another way to an authority's marks, such as through the user's transaction. */
export interface Via extends Pick<Authority, 'mark'> {
  /** The authority that the marks reach. */
  readonly authority?: Authority
}

const asGiven = new WeakMap<Authority, Authority>()

/** Marks that went to another authority would be acknowledged, and invalidate nothing. */
export function checkVia(via: Via | undefined, { authority }: Store): void {
  if (via === undefined) return
  checkOption(
    typeof via?.mark === 'function' && (via.authority === undefined || via.authority === asGiven.get(authority)),
    'via',
    "store.within(client), on the postgres() store that is this cache's authority",
  )
}

/** Checks the roles and their pairing, and gives each one that can hang a deadline and a breaker. */
export function resolveStore(store: Store, host: Host): Store {
  checkRoles(store)
  checkPairing(store)

  // Roles with the same `close` share a connection, so they wait in one queue and fail together.
  const watchdogs = new Map<unknown, Watchdog>()
  function guarded<R extends AnyRole>(role: R, guard: (role: R, watchdog: Watchdog) => R): R {
    const { deadline } = role
    if (deadline === undefined) return role
    checkOption(typeof deadline === 'number' && deadline > 0, `The deadline of the ${role.name} store`, 'above zero')
    const connection = (role.close && deadline === store.authority.deadline ? role.close : undefined) ?? role
    const watchdog = watchdogs.get(connection) ?? new Watchdog(role.name, deadline, host)
    watchdogs.set(connection, watchdog)
    return guard(role, watchdog)
  }

  const authority = guarded(store.authority, guardAuthority)
  asGiven.set(authority, store.authority)
  return {
    authority,
    entries: guarded(store.entries, guardEntries),
    artifacts: store.artifacts && guarded(store.artifacts, guardArtifacts),
  }
}
