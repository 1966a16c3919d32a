/** The second pass of an import: seals each item under the new key, and stores it. */
import { SameworldError } from '../../base/errors.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, retainedUntil } from '../../engine/catalog.ts'
import { type Entry, encodeEntry } from '../../engine/entry.ts'
import { DECISION_PREFIX, FAILURE_COST_USD, FAILURE_PREFIX, type LedgerRecord } from '../../engine/ledger.ts'
import { ENTRY_PREFIX, finite, recomputeCost } from '../../engine/shelf.ts'
import type { Vault } from '../../engine/vault.ts'
import { discard, upload } from '../../layers/artifact-parts.ts'
import type { ArtifactStore } from '../../stores/types.ts'
import { SHARED_SCOPE, SYSTEM_SCOPE } from '../../tenancy/scope.ts'
import { pointerNameOf } from '../validity.ts'
import { batchesOf } from '../walk.ts'
import { entryIn } from './check.ts'
import type { ImportReport } from './import.ts'
import { type Item, noContents, tally } from './items.ts'

type ItemOf<Kind> = Extract<Item, { kind: Kind }>

export async function restore(vault: Vault, items: AsyncGenerator<Item>, tick: () => void): Promise<ImportReport> {
  const report = { ...noContents(vault.scope.tenant), skipped: 0 }
  function count(item: Item, isStored: boolean): void {
    if (isStored) tally(report, item)
    else report.skipped++
    tick()
  }
  async function* records() {
    for await (const item of items) {
      if (item.kind === 'record') await restoreRecord(vault, item)
      else if (item.kind === 'artifact') count(item, await restoreArtifact(vault, item.record, items))
      else if (item.kind !== 'part') yield item
    }
  }
  for await (const batch of batchesOf(vault.engine.host, records())) {
    await vault.checkCurrent()
    // A decision must be in the ledger before it can be served.
    const runs = batch.filter((item) => item.kind === 'run')
    await Promise.all(runs.map(async (item) => count(item, await restoreRun(vault, item.record))))
    const entries = batch.filter((item) => item.kind === 'entry')
    await Promise.all(entries.map(async (item) => count(item, await restoreEntry(vault, item))))
  }
  await vault.checkCurrent()
  return report
}

const timeLeft = (vault: Vault, from: number, until: number | undefined) =>
  retainedUntil(vault, from, until) - vault.clock.now

/** Entries may rely on these records for their invalidation, so one that cannot be restored ends the import. */
async function restoreRecord(vault: Vault, { name, record }: ItemOf<'record'>): Promise<void> {
  if ((await vault.update(name, (now) => now ?? record, { durable: true })) === record) return
  throw new SameworldError('tenant_exists', 'The tenant came into use meanwhile.')
}

async function restoreArtifact(vault: Vault, record: ArtifactRecord, items: AsyncIterator<Item>): Promise<boolean> {
  const { ref, keptFrom, expiresAt } = record
  if (timeLeft(vault, keptFrom, expiresAt) <= 0) return false
  async function* bytes() {
    for (let index = 0; index < record.parts; index++) yield ((await items.next()).value as ItemOf<'part'>).bytes
  }
  const store = vault.engine.store.artifacts as ArtifactStore
  const { object, parts } = await upload(vault, store, bytes())
  const own: ArtifactRecord = { ref, object, parts, keptFrom, expiresAt }
  await vault.checkCurrent()
  const kept = await vault.update<ArtifactRecord>(ARTIFACT_PREFIX + ref.id, (now) => now ?? own, { durable: true })
  if (kept !== own) await discard(vault, store, own)
  return true
}

async function restoreRun(vault: Vault, record: LedgerRecord): Promise<boolean> {
  const left = timeLeft(vault, record.producedAt, record.retainedUntil)
  if (left <= 0) return false
  if (record.layer !== 'decision') {
    const name = FAILURE_PREFIX + record.id
    return shelve(vault, name, vault.seal(name, record), FAILURE_COST_USD, left)
  }
  const options = { durable: true, budgeted: true, lifetime: finite(left) }
  await vault.update(DECISION_PREFIX + record.id, () => record, options)
  return true
}

async function restoreEntry(vault: Vault, { plain, pointer }: ItemOf<'entry'>): Promise<boolean> {
  const entry = entryIn(plain)
  const { provenance } = entry
  const left = timeLeft(vault, provenance.producedAt, provenance.expiresAt)
  if (left <= 0 || (await wasInvalidatedEverywhere(vault, entry))) return false
  // Not the clock's revision now: every mark that this clock has had must count against the entry.
  entry.validAt = { epoch: vault.clock.epoch, revision: 0 }
  const name = ENTRY_PREFIX + provenance.key
  const pointerName = pointerNameOf(vault, provenance)
  const cost = recomputeCost(entry)
  const [isStored] = await Promise.all([
    shelve(vault, name, vault.key.seal(name, ...encodeEntry(entry)), cost, left),
    pointer && shelve(vault, pointerName, vault.seal(pointerName, pointer), cost, left),
  ])
  return isStored
}

/** `admin.invalidate` could not mark a tenant that was not here, but the clocks that belong to no tenant recall it. */
async function wasInvalidatedEverywhere({ engine }: Vault, { names, provenance, trail }: Entry): Promise<boolean> {
  const clocks = await Promise.all(
    [SYSTEM_SCOPE, SHARED_SCOPE].map(({ id }) => engine.store.authority.clock(id, names)),
  )
  const marks = clocks.flatMap((clock) => clock?.marks ?? []).filter((mark) => mark !== undefined)
  if (marks.length === 0) return false
  const runs = [provenance, ...trail().steps.map((step) => step.provenance)]
  return marks.some(({ at }) => runs.some((run) => at >= run.producedAt - run.durationMs))
}

async function shelve(vault: Vault, name: string, sealed: Uint8Array, cost: number, left: number): Promise<boolean> {
  const write = { bytes: () => sealed, size: sealed.length, cost, lifetime: finite(left) }
  return vault.engine.store.entries.set(vault.scope.id, name, write)
}
