import { checkOption, checkOptions } from '../base/options.ts'
import type { Provenance } from '../base/provenance.ts'
import type { LedgerRecord } from '../engine/ledger.ts'
import { type LedgerFilter, ledgerRecords } from '../engine/ledger-query.ts'
import type { Vault } from '../engine/vault.ts'
import type { Viewer } from './viewer.ts'
import { visit } from './walk.ts'

export interface SeenRecord {
  readonly vault: Vault
  readonly record: LedgerRecord
}

/** The ledger's retained records that the viewer may see. Within a tenant, decisions come first, oldest first. */
export async function* seenRecords(
  viewer: Viewer,
  filter: LedgerFilter,
  fits: (record: LedgerRecord) => boolean = () => true,
): AsyncGenerator<SeenRecord> {
  for await (const vault of viewer.vaults()) {
    yield* visit(viewer.engine.host, ledgerRecords(vault, filter), async (record) =>
      fits(record) && (await viewer.maySee(record, record.steps)) ? { vault, record } : undefined,
    )
  }
}

export function provenanceOf(record: LedgerRecord): Provenance {
  const { state, reason, source, error, input, value, live, steps, retainedUntil, ...provenance } = record
  return provenance
}

const FILTERS = ['id', 'key', 'task', 'layer', 'status', 'since', 'until', 'limit']

/** Oldest first. Only the newest `limit` are ever held. */
export async function listRecords(viewer: Viewer, filter: LedgerFilter): Promise<LedgerRecord[]> {
  checkOptions(filter, FILTERS, 'The filter of ledger()')
  const { limit = Infinity } = filter
  checkOption(limit > 0, 'limit', 'a number above 0')
  await viewer.admit(filter.task)
  const newest = (records: LedgerRecord[]) => records.sort((a, b) => a.producedAt - b.producedAt).slice(-limit)
  let records: LedgerRecord[] = []
  for await (const { record } of seenRecords(viewer, filter)) {
    if (records.push(record) > 2 * limit) records = newest(records)
  }
  return newest(records)
}
