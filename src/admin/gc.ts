import { hasCode } from '../base/errors.ts'
import { checkOptions } from '../base/options.ts'
import { DAY } from '../base/time.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, isArtifactRef, isRetained, keepArtifact } from '../engine/catalog.ts'
import type { Engine } from '../engine/engine.ts'
import { prune } from '../engine/invalidate.ts'
import { DECISION_PREFIX, FAILURE_PREFIX, type LedgerRecord } from '../engine/ledger.ts'
import { ENTRY_PREFIX, POINTER_PREFIX, type Pointer } from '../engine/shelf.ts'
import type { Vault } from '../engine/vault.ts'
import { discard, uploadedAt } from '../layers/artifact-parts.ts'
import { finishErasures } from './erase.ts'
import { scopesFor, vaultsOf } from './scopes.ts'
import { judge, readEntry } from './validity.ts'
import { counter, type ProgressOptions, visitAll } from './walk.ts'

export interface UpkeepOptions extends ProgressOptions {
  /** This tenant alone. */
  readonly tenant?: string | undefined
}

/** How many of each were removed. */
export interface GcReport {
  /** Expired, invalidated, damaged or past retention. */
  entries: number
  artifacts: number
  decisions: number
  failures: number
  /** Parts of artifacts whose upload never finished. */
  orphanedParts: number
  /** Sealed bytes of erased tenants. */
  leftovers: number
  marks: number
}

interface Job {
  readonly vault: Vault
  readonly report: GcReport
  readonly tick: () => void
}

export async function gc(engine: Engine, options: UpkeepOptions): Promise<GcReport> {
  engine.checkOpen()
  checkOptions(options, ['tenant', 'onProgress'], 'admin.gc()')
  const { tenant } = options
  const report = { entries: 0, artifacts: 0, decisions: 0, failures: 0, orphanedParts: 0, leftovers: 0, marks: 0 }
  const tick = counter(options)
  for await (const vault of vaultsOf(engine, await scopesFor(engine, tenant))) {
    const job = { vault, report, tick }
    try {
      await collectEntries(job)
      await collectArtifacts(job, await collectDecisions(job))
      report.marks += await prune(engine, vault.scope, vault.clock.revision)
    } catch (error) {
      if (!hasCode(error, 'erased')) throw error
    }
  }
  if (tenant === undefined) report.leftovers = await finishErasures(engine)
  return report
}

async function collectEntries({ vault, report, tick }: Job): Promise<void> {
  const { engine, scope } = vault
  const { entries } = engine.store
  async function removeUnless(prefix: string, isOfUse: (name: string) => Promise<boolean>): Promise<number> {
    let removed = 0
    await visitAll(engine.host, entries.list?.(scope.id, prefix) ?? [], async ({ name }) => {
      tick()
      if (await isOfUse(name)) return
      // After an erasure, whatever does not open may be the next key's.
      await vault.checkCurrent()
      await entries.delete(scope.id, name)
      removed++
    })
    return removed
  }
  const holds =
    <T extends object>(test: (record: T) => boolean | Promise<boolean>) =>
    async (name: string) => {
      const sealed = await entries.get(scope.id, name)
      const record = sealed && vault.unseal<T>(name, sealed)
      return typeof record === 'object' && test(record)
    }

  report.entries += await removeUnless(ENTRY_PREFIX, (name) => mayBeServed(vault, name.slice(ENTRY_PREFIX.length)))
  report.failures += await removeUnless(
    FAILURE_PREFIX,
    holds<LedgerRecord>((record) => isRetained(vault, record.producedAt, record.retainedUntil)),
  )
  await removeUnless(
    POINTER_PREFIX,
    holds<Pointer>(async ({ key }) => (await entries.get(scope.id, ENTRY_PREFIX + key)) !== undefined),
  )
}

async function mayBeServed(vault: Vault, key: string): Promise<boolean> {
  const stored = await readEntry(vault, key)
  if (typeof stored !== 'object') return false
  const { task, expiresAt = Infinity } = stored.entry.provenance
  const validity = (await judge(vault, stored.entry))?.validity
  if (validity !== 'expired') return validity === 'valid'
  return vault.clock.now < expiresAt + (vault.engine.tasks.get(task)?.staleFor ?? 0)
}

/** Gives the time of the latest retained decision that cites each artifact. A damaged record stays, to be restored. */
async function collectDecisions({ vault, report, tick }: Job): Promise<Map<string, number>> {
  const citedAt = new Map<string, number>()
  await visitAll(vault.engine.host, vault.list<LedgerRecord>(DECISION_PREFIX), async ({ name, record }) => {
    tick()
    if (typeof record === 'string') return
    if (isRetained(vault, record.producedAt, record.retainedUntil)) {
      for (const { id } of record.evidence.filter(isArtifactRef)) {
        citedAt.set(id, Math.max(citedAt.get(id) ?? 0, record.producedAt))
      }
      return
    }
    await vault.update(name, () => undefined, { durable: true })
    report.decisions++
  })
  return citedAt
}

async function collectArtifacts({ vault, report, tick }: Job, citedAt: Map<string, number>): Promise<void> {
  const { engine, scope, clock } = vault
  const { artifacts } = engine.store
  if (artifacts === undefined) return
  const isLive = (record: ArtifactRecord) => isRetained(vault, record.keptFrom, record.expiresAt)
  const inUse = new Set<string>()
  let isCatalogWhole = true
  await visitAll(engine.host, vault.list<ArtifactRecord>(ARTIFACT_PREFIX), async ({ name, record }) => {
    tick()
    if (typeof record === 'string') {
      isCatalogWhole = false
      return
    }
    let kept: ArtifactRecord | undefined = record
    if (!isLive(record)) {
      // A decision made before there was any retention did not renew its evidence.
      const cited = citedAt.get(record.ref.id)
      if (cited !== undefined) await keepArtifact(vault, record.ref.id, cited)
      // Checked again in the swap, since a put or a decision may have renewed it meanwhile.
      const expire = (now: ArtifactRecord | undefined) =>
        now && (cited !== undefined || isLive(now)) ? now : undefined
      kept = await vault.update(name, expire, { durable: true })
    }
    if (kept) inUse.add(kept.object)
    else {
      await discard(vault, artifacts, record)
      report.artifacts++
    }
  })
  // The parts of a damaged record would look like orphans.
  if (!isCatalogWhole) return
  await visitAll(engine.host, artifacts.list(scope.id, ''), async ({ name }) => {
    tick()
    const isOld = clock.now - uploadedAt(name) > DAY
    if (!isOld || inUse.has(name.slice(0, name.lastIndexOf('-')))) return
    await artifacts.delete(scope.id, name)
    report.orphanedParts++
  })
}
