import { SameworldError } from '../base/errors.ts'
import type { Layer, RunStatus } from '../base/provenance.ts'
import { isRetained } from './catalog.ts'
import { DECISION_PREFIX, FAILURE_PREFIX, type LedgerRecord } from './ledger.ts'
import type { Vault } from './vault.ts'

export interface LedgerFilter {
  readonly id?: string | undefined
  readonly key?: string | undefined
  readonly task?: string | undefined
  readonly layer?: Layer | undefined
  readonly status?: RunStatus | undefined
  readonly since?: Date | number | undefined
  readonly until?: Date | number | undefined
  /** Only the newest so many. */
  readonly limit?: number | undefined
}

const EXACT_FIELDS = ['id', 'key', 'task', 'layer', 'status'] as const

/** Every retained record of a scope that fits the filter, with no check of who asks. */
export async function* ledgerRecords(vault: Vault, filter: LedgerFilter = {}): AsyncGenerator<LedgerRecord> {
  const { entries } = vault.engine.store
  const { id = '', since = 0, until = Infinity } = filter
  if (!/^[0-9a-f-]{0,36}$/.test(id)) return
  const fits = (record: LedgerRecord) =>
    EXACT_FIELDS.every((field) => filter[field] === undefined || filter[field] === record[field]) &&
    record.producedAt >= Number(since) &&
    record.producedAt <= Number(until) &&
    isRetained(vault, record.producedAt, record.retainedUntil)

  for await (const { name, record } of vault.list<LedgerRecord>(DECISION_PREFIX + id)) {
    if (record === 'corrupt') {
      const message = `The ledger's record ${name} is damaged, so the ledger cannot be read whole. Run \`sameworld verify\`.`
      throw new SameworldError('corrupt_record', message)
    }
    if (record !== 'other_key' && fits(record)) yield record
  }
  if (filter.layer === 'decision') return
  for await (const { name } of entries.list?.(vault.scope.id, FAILURE_PREFIX + id) ?? []) {
    const sealed = await entries.get(vault.scope.id, name)
    const record = sealed && vault.unseal<LedgerRecord>(name, sealed)
    if (typeof record === 'object' && fits(record)) yield record
  }
}
