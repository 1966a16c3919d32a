import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Layer, RunStatus } from '../base/provenance.ts'
import { ANY_TASK } from '../tenancy/authorizer.ts'
import type { Caller } from '../tenancy/caller.ts'
import { retainedUntil } from './catalog.ts'
import type { Engine } from './engine.ts'
import { DECISION_PREFIX, FAILURE_PREFIX, type LedgerRecord } from './ledger.ts'
import { askerOf } from './run.ts'
import { Vault } from './vault.ts'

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

/** The tenant's records that the caller may inspect, oldest first. */
export async function readLedger(engine: Engine, callerOrRun: unknown, filter: LedgerFilter): Promise<LedgerRecord[]> {
  const { caller, tenant, parent } = askerOf(engine, callerOrRun)
  // The ledger changes with no invalidation, so nothing computed from it can be shown to be current.
  parent?.trace.spoil('nested_unstored', { personal: true })
  checkOptions(filter, [...EXACT_FIELDS, 'since', 'until', 'limit'], 'The filter of cache.ledger()')
  const { limit = Infinity } = filter
  checkOption(limit > 0, 'limit', 'a number above 0')
  await engine.authorizer.demand(caller, filter.task ?? ANY_TASK, 'inspect')
  const vault = await Vault.open(engine, engine.scopes.of(tenant))
  if (vault === undefined) return []

  const newest = (records: LedgerRecord[]) => records.sort((a, b) => a.producedAt - b.producedAt).slice(-limit)
  let records: LedgerRecord[] = []
  for await (const record of ledgerRecords(vault, filter)) {
    if (await mayInspect(engine, caller, record)) records.push(record)
    if (records.length > 2 * limit) records = newest(records)
  }
  return newest(records)
}

/** A record shows the inputs of its nested runs, so the caller must be allowed each of their tasks as well. */
export async function mayInspect(
  { authorizer }: Engine,
  caller: Caller,
  record: Pick<LedgerRecord, 'task' | 'access' | 'steps'>,
): Promise<boolean> {
  const runs = [record, ...record.steps.map((step) => step.provenance)]
  for (const { task, access } of new Map(runs.map((run) => [JSON.stringify([run.task, run.access]), run])).values()) {
    if (!(await authorizer.allows(caller, task, 'inspect', access))) return false
  }
  return true
}

/** Every retained record of a scope that fits the filter, with no check of who asks. */
export async function* ledgerRecords(vault: Vault, filter: LedgerFilter = {}): AsyncGenerator<LedgerRecord> {
  const { entries } = vault.engine.store
  const { id = '', since = 0, until = Infinity } = filter
  if (!/^[0-9a-f-]{0,36}$/.test(id)) return
  const fits = (record: LedgerRecord) =>
    EXACT_FIELDS.every((field) => filter[field] === undefined || filter[field] === record[field]) &&
    record.producedAt >= Number(since) &&
    record.producedAt <= Number(until) &&
    vault.clock.now < retainedUntil(vault, record.producedAt, record.retainedUntil)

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
