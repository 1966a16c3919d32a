import type { SiteFilter } from '../economics/live.ts'
import { type Dependent, type DependentsTarget, dependents } from './dependents.ts'
import { type EntryDetail, type EntryFilter, type EntrySummary, listEntries, showEntry } from './entries.ts'
import { type Lineage, type LineageTarget, lineage } from './lineage.ts'
import { type Stats, statsOf } from './stats.ts'
import type { Viewer } from './viewer.ts'

/** Questions about what is stored. On a cache `Who` is a caller; on `cache.admin` it says whose data to look at. */
export interface Inspection<Who> {
  /** Lazily, in no particular order. */
  entries(who: Who, filter?: EntryFilter): AsyncIterable<EntrySummary>
  /** One entry: its manifest, input and value, whether it is valid, and what changed. Rejects with `not_found`. */
  entry(who: Who, key: string): Promise<EntryDetail>
  /** Every run and artifact under an entry or a ledger record, with inputs and versions. Rejects with `not_found`. */
  lineage(who: Who, target: LineageTarget): Promise<Lineage>
  /** The entries and ledger records that rest on an artifact or an entity, at any depth. */
  dependents(who: Who, target: DependentsTarget): AsyncIterable<Dependent>
  /** What is stored, and how each call site is doing. The filter applies to the call sites. */
  stats(who: Who, filter?: SiteFilter): Promise<Stats>
}

export function inspection<Who>(viewerOf: (who: Who) => Viewer): Inspection<Who> {
  return {
    entries: (who, filter = {}) => listEntries(viewerOf(who), filter),
    entry: async (who, key) => showEntry(viewerOf(who), key),
    lineage: async (who, target) => lineage(viewerOf(who), target),
    dependents: (who, target) => dependents(viewerOf(who), target),
    stats: async (who, filter = {}) => statsOf(viewerOf(who), filter),
  }
}
