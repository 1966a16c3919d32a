import type { SiteFilter } from '../economics/live.ts'
import type { Engine } from '../engine/engine.ts'
import { type InvalidationTarget, invalidateEverywhere } from '../engine/invalidate.ts'
import type { LedgerRecord } from '../engine/ledger.ts'
import type { LedgerFilter } from '../engine/ledger-query.ts'
import { erase } from './erase.ts'
import { type GcReport, gc, type UpkeepOptions } from './gc.ts'
import { type Inspection, inspection } from './inspection.ts'
import { listRecords } from './records.ts'
import { type RotateOptions, rotateKey } from './rotate.ts'
import { allScopes } from './scopes.ts'
import type { Stats } from './stats.ts'
import { exportScope, type TransferOptions } from './transfer/export.ts'
import { type ImportReport, type ImportSource, importScope } from './transfer/import.ts'
import type { Contents } from './transfer/items.ts'
import { type VerifyReport, verify } from './verify.ts'
import { operatorViewer, type Whose } from './viewer.ts'

/** The operator's calls. They reach across tenants and do not ask `authorize`. */
export interface Admin extends Inspection<Whose> {
  /** The name of every tenant that has a clock, sorted. It needs no master key. */
  tenants(): Promise<string[]>
  /** Decisions and partial and failed runs, oldest first. */
  ledger(whose: Whose, filter?: LedgerFilter): Promise<LedgerRecord[]>
  /** For all, unless told whose. */
  stats(whose?: Whose, filter?: SiteFilter): Promise<Stats>
  /** Invalidates in every tenant, and among shared entries. */
  invalidate(target: InvalidationTarget): Promise<void>
  /** Destroys a tenant's key, clock and data. */
  erase(tenant: string): Promise<void>
  /** Frees the space of what can no longer be served or is past retention. */
  gc(options?: UpkeepOptions): Promise<GcReport>
  /** Checks every stored byte against its seal, and changes nothing. */
  verify(options?: UpkeepOptions): Promise<VerifyReport>
  /** Changes, adds or removes the master key. If it is cut short, call it again. */
  rotateKey(options?: RotateOptions): Promise<{ readonly rotated: number }>
  /** The bytes of one file that holds a tenant's valid entries, artifacts and ledger. */
  export(owner: string | { readonly shared: true }, options?: TransferOptions): AsyncGenerator<Uint8Array, Contents>
  /** Checks an export whole, then stores it under the tenant that it was made from, which must not be here yet. */
  import(source: ImportSource, options?: TransferOptions): Promise<ImportReport>
}

export function createAdmin(engine: Engine): Admin {
  const viewerOf = (whose: Whose) => operatorViewer(engine, whose)
  const inspect = inspection(viewerOf)
  return {
    ...inspect,
    tenants: async () => (await allScopes(engine)).flatMap(({ tenant }) => tenant ?? []),
    ledger: async (whose, filter = {}) => listRecords(viewerOf(whose), filter),
    stats: (whose = { all: true }, filter) => inspect.stats(whose, filter),
    invalidate: (target) => engine.background.during(invalidateEverywhere(engine, target)),
    erase: (tenant) => engine.background.during(erase(engine, tenant)),
    gc: (options = {}) => gc(engine, options),
    verify: (options = {}) => verify(engine, options),
    rotateKey: (options = {}) => rotateKey(engine, options),
    export: (owner, options = {}) => exportScope(engine, owner, options),
    import: (source, options = {}) => importScope(engine, source, options),
  }
}
