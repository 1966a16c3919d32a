/** Reads what the meter wrote. All that it gives is plain JSON. */
import type { TaskEconomics } from '../engine/task.ts'
import type { Vault } from '../engine/vault.ts'
import { type Counts, hitCounts, sumCounts } from './counts.ts'
import { type Assessment, assess, type Terms } from './rule.ts'
import { type Drift, mean, type PrefixBreak, retained, SITE_PREFIX, type SiteRecord, termsOf } from './site-record.ts'
import { startOf } from './windows.ts'

export interface Figures extends Counts {
  /** Hits, joined, stale and would-be hits, over the calls that were not passed through. */
  readonly hitRate: number | null
  /** `savedUsd` less what audits and background refreshes cost. */
  readonly netSavedUsd: number
  /** Mean waits. */
  readonly hitLatencyMs: number | null
  readonly missLatencyMs: number | null
}

export interface SiteWindow extends Figures {
  readonly start: number
  readonly end: number
}

/** One task in one tenant. Times are milliseconds since 1970. */
export interface Site {
  /** `null` for a shared task, which is counted once for all tenants. */
  readonly tenant: string | null
  readonly task: string
  readonly updatedAt: number
  /** The sum of `windows`. */
  readonly totals: Figures
  /** Oldest first, and only those with traffic: minutes for an hour or two, then hours, days and months. */
  readonly windows: readonly SiteWindow[]
  /** As the task states them. */
  readonly economics: TaskEconomics
  /** Of the last week of traffic, whatever `since` is. `assess({ ...terms, staleCost })` tries other values. */
  readonly terms: Terms
  readonly assessment: Assessment
  /** The latest five of each, oldest first. */
  readonly drifts: readonly Drift[]
  readonly prefixBreaks: readonly PrefixBreak[]
}

export interface SiteFilter {
  readonly task?: string | undefined
  /** Leaves out the windows that ended by then, and sites that have no others. */
  readonly since?: number | undefined
}

/** The scope's sites, by name. Call `flushMeter` first to include this process's latest calls. */
export async function readSites(vault: Vault, { task, since = 0 }: SiteFilter = {}): Promise<Site[]> {
  const { engine } = vault
  const sites: Site[] = []
  for await (const { record } of vault.list<SiteRecord>(SITE_PREFIX)) {
    if (typeof record === 'string' || (task !== undefined && record.task !== task)) continue
    // An operator opens a scope by its id, and learns the tenant's name from the record.
    const retention = Math.min(record.retention, engine.retentionOf({ id: vault.scope.id, tenant: record.tenant }))
    const site = siteOf(retained({ ...record, retention }, engine.host.now()), since)
    if (site.windows.length > 0) sites.push(site)
  }
  return sites.sort((a, b) => (a.task < b.task ? -1 : 1))
}

function siteOf(record: SiteRecord, since: number): Site {
  const { tenant = null, task, updatedAt, economics, drifts, prefixBreaks } = record
  const windows = record.windows.filter((window) => startOf(window) + window.span > since)
  const terms = termsOf(record)
  return {
    tenant,
    task,
    updatedAt,
    totals: figuresOf(windows.map(({ counts }) => counts)),
    windows: windows.map((window) => {
      return { start: startOf(window), end: startOf(window) + window.span, ...figuresOf([window.counts]) }
    }),
    economics,
    terms,
    assessment: assess(terms),
    drifts,
    prefixBreaks,
  }
}

/** Adds up the figures of several sites or windows. */
export function figuresOf(parts: Iterable<Partial<Counts>>): Figures {
  const counts = sumCounts(parts)
  const { hits, calls } = hitCounts(counts)
  return {
    ...counts,
    hitRate: mean(hits, calls) ?? null,
    netSavedUsd: counts.savedUsd - counts.backgroundUsd,
    hitLatencyMs: mean(counts.hitWaitMs, counts.hits) ?? null,
    missLatencyMs: mean(counts.missWaitMs, counts.misses + counts.observed) ?? null,
  }
}
