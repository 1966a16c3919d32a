/** Finds what is stored under a call's key, and opens the call's scope. */

import { andThen, andThenBoth, attempt, type MaybePromise } from '../base/maybe.ts'
import { type Call, NO_CHANGES } from './call.ts'
import { change } from './changes.ts'
import type { Entry } from './entry.ts'
import { openEntry, readSealed } from './shelf.ts'
import { Vault } from './vault.ts'

export function fetchStored(call: Call): MaybePromise<undefined> {
  if (call.engine.mode === 'off') return undefined
  call.resident = call.known.resident(call.variant) ?? call.engine.localTier.get(call.address.entryName)
  call.found = call.resident?.entry
  if (call.found) return undefined
  // A miss always takes a turn, so that a caller who aborts at once starts no work.
  return fetchFromStore(call) ?? (call.found ? undefined : Promise.resolve(undefined))
}

/** Reads the entry store and the clock together. What was found before stays unless the store has another entry. */
export function fetchFromStore(call: Call): MaybePromise<undefined> {
  const name = call.address.entryName
  return andThenBoth(readSealed(call, name), openVault(call, false), (sealed, vault) => {
    if (sealed === undefined || vault === undefined) return undefined
    const entry = openEntry(vault.key, name, sealed, call.known)
    if (typeof entry === 'string') {
      if (call.found === undefined) call.changes = [change(entry === 'corrupt' ? 'corrupt' : 'clock_lost')]
    } else if (supersedes(entry, call.found)) {
      call.found = entry
      call.changes = NO_CHANGES
    }
    return undefined
  })
}

/** A store that lags may still hold the predecessor of what this process has. */
function supersedes(entry: Entry, found: Entry | undefined): boolean {
  if (found === undefined || entry.validAt?.epoch !== found.validAt?.epoch) return true
  return entry.provenance.id !== found.provenance.id && entry.provenance.producedAt >= found.provenance.producedAt
}

/** Reads the clock and its key. When that fails, `call.bypass` says why. */
export function openVault(call: Call, create: boolean): MaybePromise<Vault | undefined> {
  if (call.bypass) return undefined
  const { engine, scope, epoch } = call
  const keep = (vault: Vault | undefined) => {
    call.vault = vault
    if (vault) noteClock(call, vault.clock)
    else if (create || epoch !== undefined) call.bypass = 'clock_lost'
    return vault
  }
  return attempt(
    () => andThen(create ? Vault.openOrCreate(engine, scope, epoch) : Vault.open(engine, scope, epoch), keep),
    (error) => loseAuthority(call, error),
  )
}

export function noteClock(call: Call, clock: Vault['clock']): void {
  call.epoch = clock.epoch
  call.firstClock ??= clock
  call.now = clock.now
}

export function loseAuthority(call: Call, error: unknown): undefined {
  call.engine.survive(error, 'authority', call.tenant)
  call.bypass = 'store_unavailable'
  call.vault = undefined
}
