/** Opens everything that is sealed. Each record is authenticated whole, under its name, so one changed bit shows. */
import { hasCode } from '../base/errors.ts'
import { checkOptions } from '../base/options.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, partName } from '../engine/catalog.ts'
import type { Engine } from '../engine/engine.ts'
import { LEASE_PREFIX } from '../engine/lease.ts'
import { DECISION_PREFIX, FAILURE_PREFIX } from '../engine/ledger.ts'
import { POINTER_PREFIX } from '../engine/shelf.ts'
import { Vault } from '../engine/vault.ts'
import type { Unopened } from '../tenancy/seal.ts'
import { ERASURE_PREFIX } from './erase.ts'
import type { UpkeepOptions } from './gc.ts'
import { scopeIds, scopeOf, tenantScope } from './scopes.ts'
import { counter, visitAll } from './walk.ts'

export interface Problem {
  /** Unset for shared entries, the cache's own records, and a key too damaged to name its tenant. */
  readonly tenant: string | undefined
  /** The tenant, as the store knows it. */
  readonly scope: string
  readonly kind: 'key' | 'entry' | 'pointer' | 'failure' | 'decision' | 'artifact' | 'part' | 'record'
  /** Its name in the store; for an artifact's part, the artifact's id. */
  readonly name: string
  /** `other_key`: its header is damaged, or it is left from before an erasure. */
  readonly fault: Unopened | 'missing'
}

export interface VerifyReport {
  ok: boolean
  checked: number
  damaged: number
  /** The first thousand. */
  readonly problems: Problem[]
}

const MOST_PROBLEMS = 1000
/** Leases and notes of erasures hold no data. */
export const isSealed = (name: string): boolean => !name.startsWith(LEASE_PREFIX) && !name.startsWith(ERASURE_PREFIX)

type Found = (kind: Problem['kind'], name: string, opened: object | Problem['fault']) => void

export async function verify(engine: Engine, options: UpkeepOptions): Promise<VerifyReport> {
  engine.checkOpen()
  checkOptions(options, ['tenant', 'onProgress'], 'admin.verify()')
  const report: VerifyReport = { ok: true, checked: 0, damaged: 0, problems: [] }
  const tick = counter(options)
  const ids = options.tenant === undefined ? await scopeIds(engine) : [tenantScope(engine, options.tenant).id]
  const refusals: unknown[] = []
  for (const id of ids) {
    let tenant: string | undefined
    const before = { damaged: report.damaged, listed: report.problems.length }
    const found: Found = (kind, name, opened) => {
      report.checked++
      tick()
      if (typeof opened === 'string' && ++report.damaged <= MOST_PROBLEMS) {
        report.problems.push({ tenant, scope: id, kind, name, fault: opened })
      }
    }
    try {
      const scope = await scopeOf(engine, id)
      if (scope === undefined) continue
      tenant = scope.tenant
      // The key is read from the store again: this process may hold a good copy of a damaged one.
      engine.keyring.forget(scope)
      const vault = await Vault.open(engine, scope)
      if (vault) await verifyScope(vault, found)
    } catch (error) {
      if (hasCode(error, 'erased')) {
        report.damaged = before.damaged
        report.problems.length = before.listed
        continue
      }
      if (!hasCode(error, 'corrupt_record', 'wrong_master_key')) throw error
      if (error.code === 'wrong_master_key') refusals.push(error)
      found('key', id, error.code === 'corrupt_record' ? 'corrupt' : 'other_key')
    }
  }
  // When no key opens, the fault is the master key's and not the store's.
  if (refusals.length > 0 && refusals.length === ids.length) throw refusals[0]
  report.ok = report.damaged === 0
  return report
}

async function verifyScope(vault: Vault, found: Found): Promise<void> {
  const { host, store } = vault.engine
  const { id } = vault.scope
  await visitAll(host, store.entries.list?.(id, '') ?? [], async ({ name }) => {
    const sealed = await store.entries.get(id, name)
    const kind = name.startsWith(POINTER_PREFIX) ? 'pointer' : name.startsWith(FAILURE_PREFIX) ? 'failure' : 'entry'
    if (sealed) found(kind, name, vault.key.open(name, sealed))
  })
  const catalog: ArtifactRecord[] = []
  await visitAll(host, store.authority.list(id, ''), async ({ name, bytes }) => {
    if (!isSealed(name)) return
    if (!name.startsWith(ARTIFACT_PREFIX)) {
      return found(name.startsWith(DECISION_PREFIX) ? 'decision' : 'record', name, vault.key.open(name, bytes))
    }
    const record = vault.unseal<ArtifactRecord>(name, bytes)
    found('artifact', name, record)
    if (typeof record === 'object') catalog.push(record)
  })
  await verifyParts(vault, catalog, found)
  await vault.checkCurrent()
}

async function verifyParts(vault: Vault, catalog: readonly ArtifactRecord[], found: Found): Promise<void> {
  const { artifacts } = vault.engine.store
  const { id } = vault.scope
  const unseen = new Map<string, ArtifactRecord>()
  for (const record of catalog) {
    for (let index = 0; index < record.parts; index++) unseen.set(partName(record.object, index), record)
  }
  for await (const { name } of artifacts?.list(id, '') ?? []) {
    const sealed = await artifacts?.get(id, name)
    if (sealed === undefined) continue
    found('part', unseen.get(name)?.ref.id ?? name, vault.key.open(name, sealed))
    unseen.delete(name)
  }
  for (const { ref, object } of unseen.values()) {
    // It may have been collected or replaced since the catalogue was read.
    const now = await vault.get<ArtifactRecord>(ARTIFACT_PREFIX + ref.id)
    if (typeof now === 'object' && now.object === object) found('part', ref.id, 'missing')
  }
}
