/** Finds what is stored under a call's key, and opens the call's scope. */

import { type Call, NO_CHANGES } from './call.ts'
import { change } from './changes.ts'
import type { Entry } from './entry.ts'
import { openEntry, readSealed } from './shelf.ts'
import { Vault } from './vault.ts'

export function fetchStored(call: Call): Promise<void> | undefined {
  if (call.engine.mode === 'off') return undefined
  call.resident = call.known.resident(call.variant)
  if (call.resident === undefined) return fetchByKey(call)
  call.found = call.resident.entry
  return undefined
}

async function fetchByKey(call: Call): Promise<void> {
  call.resident = call.engine.localTier.get(call.address.entryName)
  if (call.resident === undefined) await fetchFromStore(call)
  else call.found = call.resident.entry
}

/** Reads the entry store and the clock together. What was found before stays unless the store has another entry. */
export async function fetchFromStore(call: Call): Promise<void> {
  const name = call.address.entryName
  const [sealed, vault] = await Promise.all([readSealed(call, name), openVault(call, false)])
  if (sealed === undefined || vault === undefined) return
  const entry = openEntry(vault.key, name, sealed, call.known)
  if (typeof entry === 'string') {
    if (call.found === undefined) call.changes = [change(entry === 'corrupt' ? 'corrupt' : 'clock_lost')]
  } else if (supersedes(entry, call.found)) {
    call.found = entry
    call.changes = NO_CHANGES
  }
}

/** A store that lags may still hold the predecessor of what this process has. */
function supersedes(entry: Entry, found: Entry | undefined): boolean {
  if (found === undefined || entry.validAt?.epoch !== found.validAt?.epoch) return true
  return entry.provenance.id !== found.provenance.id && entry.provenance.producedAt >= found.provenance.producedAt
}

/** Reads the clock and its key. When that fails, `call.bypass` says why. */
export async function openVault(call: Call, create: boolean): Promise<Vault | undefined> {
  if (call.bypass) return undefined
  const { engine, scope, epoch } = call
  try {
    call.vault = await (create ? Vault.openOrCreate(engine, scope, epoch) : Vault.open(engine, scope, epoch))
  } catch (error) {
    return loseAuthority(call, error)
  }
  if (call.vault) noteClock(call, call.vault.clock)
  else if (create || epoch !== undefined) call.bypass = 'clock_lost'
  return call.vault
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
