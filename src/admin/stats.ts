import { checkOptions } from '../base/options.ts'
import { type Figures, figuresOf, flushMeter, readSites, type Site, type SiteFilter } from '../economics/live.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, isRetained } from '../engine/catalog.ts'
import { DECISION_PREFIX, FAILURE_PREFIX, type LedgerRecord } from '../engine/ledger.ts'
import { ENTRY_PREFIX } from '../engine/shelf.ts'
import type { Vault } from '../engine/vault.ts'
import { NO_LABELS } from '../tenancy/authorizer.ts'
import type { Viewer } from './viewer.ts'
import { batchesOf } from './walk.ts'

export interface Amount {
  readonly count: number
  readonly bytes: number
}

export interface Holdings {
  /** All that the store holds, valid or not. Zero in a store that cannot list. */
  readonly entries: Amount
  readonly artifacts: Amount
  readonly decisions: Amount
  /** The ledger's records of partial and failed runs. */
  readonly failures: Amount
}

export interface OwnerHoldings extends Holdings {
  /** Unset for the shared entries. */
  readonly tenant: string | undefined
}

/** Totals only: nothing here tells one user of a tenant from another. */
export interface Stats extends Holdings {
  /** What each holds: the shared entries first, then tenants by name. */
  readonly owners: readonly OwnerHoldings[]
  /** Each call site's counts, money, time windows and verdict. */
  readonly sites: readonly Site[]
  /** The sum over `sites`. */
  readonly totals: Figures
}

const NOTHING: Amount = { count: 0, bytes: 0 }

export async function statsOf(viewer: Viewer, filter: SiteFilter): Promise<Stats> {
  checkOptions(filter, ['task', 'since'], 'The filter of stats()')
  await viewer.admit()
  await flushMeter(viewer.engine)
  const owners: OwnerHoldings[] = []
  const sites: Site[] = []
  for await (const vault of viewer.vaults()) {
    owners.push({ tenant: vault.scope.tenant, ...(await holdingsOf(vault)) })
    sites.push(...(await seenSites(viewer, vault, filter)))
  }
  const total = (kind: keyof Holdings) => owners.reduce((sum, owner) => add(sum, owner[kind]), NOTHING)
  return {
    entries: total('entries'),
    artifacts: total('artifacts'),
    decisions: total('decisions'),
    failures: total('failures'),
    owners,
    sites,
    totals: figuresOf(sites.map((site) => site.totals)),
  }
}

export async function seenSites(viewer: Viewer, vault: Vault, filter: SiteFilter): Promise<Site[]> {
  const sites: Site[] = []
  for (const site of await readSites(vault, filter)) if (await viewer.allows(site.task, NO_LABELS)) sites.push(site)
  return sites
}

const add = (a: Amount, b: Amount): Amount => ({ count: a.count + b.count, bytes: a.bytes + b.bytes })

async function holdingsOf(vault: Vault): Promise<Holdings> {
  const { engine, scope } = vault
  const listed = (prefix: string) => engine.store.entries.list?.(scope.id, prefix) ?? []
  async function measure<T>(items: AsyncIterable<T> | Iterable<T>, bytesOf: (item: T) => number | false) {
    let amount = NOTHING
    for await (const batch of batchesOf(engine.host, items)) {
      for (const bytes of batch.map(bytesOf)) if (bytes !== false) amount = add(amount, { count: 1, bytes })
    }
    return amount
  }
  return {
    entries: await measure(listed(ENTRY_PREFIX), ({ size }) => size),
    artifacts: await measure(
      vault.list<ArtifactRecord>(ARTIFACT_PREFIX),
      ({ record }) =>
        typeof record === 'object' && isRetained(vault, record.keptFrom, record.expiresAt) && record.ref.size,
    ),
    decisions: await measure(
      vault.list<LedgerRecord>(DECISION_PREFIX),
      ({ record, size }) =>
        typeof record === 'object' && isRetained(vault, record.producedAt, record.retainedUntil) && size,
    ),
    failures: await measure(listed(FAILURE_PREFIX), ({ size }) => size),
  }
}
