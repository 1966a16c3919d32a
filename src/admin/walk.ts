/** Goes through scopes and what they hold without holding up the process's other work. */
import { SameworldError } from '../base/errors.ts'
import { type Host, sleep } from '../base/host.ts'
import { checkOption } from '../base/options.ts'
import type { Engine } from '../engine/engine.ts'
import { Vault } from '../engine/vault.ts'
import type { EntryStore, Listed } from '../stores/types.ts'
import { checkTenant } from '../tenancy/caller.ts'
import { KeyWrapper } from '../tenancy/master-key.ts'
import { type Scope, SHARED_SCOPE, SYSTEM_SCOPE } from '../tenancy/scope.ts'

export interface ProgressOptions {
  /** Called with the number of records handled so far. */
  readonly onProgress?: ((done: number) => void) | undefined
}

const AT_ONCE = 64
const LONGEST_TURN_MS = 20

/** A store in this process answers without a turn of the event loop, so a long walk has to give it some. */
export async function* batchesOf<T>(host: Host, items: AsyncIterable<T> | Iterable<T>): AsyncGenerator<T[]> {
  let batch: T[] = []
  let turnBegan = host.elapsed()
  for await (const item of items) {
    if (batch.push(item) < AT_ONCE) continue
    yield batch
    batch = []
    if (host.elapsed() - turnBegan < LONGEST_TURN_MS) continue
    await sleep(host, 0)
    turnBegan = host.elapsed()
  }
  if (batch.length > 0) yield batch
}

/** Visits several items at once, and yields in order whatever the visits give. */
export async function* visit<T, U>(
  host: Host,
  items: AsyncIterable<T> | Iterable<T>,
  each: (item: T) => Promise<U | undefined>,
): AsyncGenerator<U> {
  for await (const batch of batchesOf(host, items)) {
    for (const result of await Promise.all(batch.map(each))) if (result !== undefined) yield result
  }
}

export async function visitAll<T>(
  host: Host,
  items: AsyncIterable<T> | Iterable<T>,
  each: (item: T) => Promise<void>,
): Promise<void> {
  for await (const batch of batchesOf(host, items)) await Promise.all(batch.map(each))
}

export function listEntryStore(entries: EntryStore, scope: Scope, prefix: string): AsyncIterable<Listed> {
  if (entries.list) return entries.list(scope.id, prefix)
  throw new SameworldError(
    'unsupported_by_store',
    `The ${entries.name} store cannot list its entries. Look them up by key, or use a store that can list.`,
  )
}

/** Read whole first, so that no listing stays open during the work on a scope. */
export async function scopeIds(engine: Engine): Promise<string[]> {
  engine.checkOpen()
  const ids: string[] = []
  for await (const id of engine.store.authority.scopes()) ids.push(id)
  return ids
}

/** Finds the tenant's name, which needs no master key. `undefined` when the scope has no clock. */
export async function scopeOf(engine: Engine, id: string): Promise<Scope | undefined> {
  const held = await engine.store.authority.secret(id)
  if (held === undefined) return undefined
  const tenant = KeyWrapper.tenantOf(held.secret)
  const scope =
    typeof tenant === 'string' ? engine.scopes.of(tenant) : id === SYSTEM_SCOPE.id ? SYSTEM_SCOPE : SHARED_SCOPE
  if (scope.id === id) return scope
  throw new SameworldError('corrupt_record', `The key of scope ${id} is damaged. Restore it from a backup.`)
}

/** Every scope that has a clock, the cache's own among them. Tenants come last, by name. */
export async function allScopes(engine: Engine): Promise<Scope[]> {
  const scopes: Scope[] = []
  for await (const scope of visit(engine.host, await scopeIds(engine), (id) => scopeOf(engine, id))) scopes.push(scope)
  return scopes.sort((a, b) => (a.tenant ?? '').localeCompare(b.tenant ?? '', 'en'))
}

export function tenantScope(engine: Engine, tenant: unknown): Scope {
  checkTenant(tenant, 'The tenant')
  return engine.scopes.of(tenant)
}

/** One tenant's scope or, without one, all. */
export async function scopesFor(engine: Engine, tenant: string | undefined): Promise<Scope[]> {
  return tenant === undefined ? allScopes(engine) : [tenantScope(engine, tenant)]
}

export async function* vaultsOf(engine: Engine, scopes: readonly Scope[]): AsyncGenerator<Vault> {
  for (const scope of scopes) {
    const vault = await Vault.open(engine, scope)
    if (vault) yield vault
  }
}

/** Gives a function to call for each record handled. */
export function counter({ onProgress }: ProgressOptions): () => void {
  checkOption(onProgress === undefined || typeof onProgress === 'function', 'onProgress', 'a function')
  let done = 0
  return () => onProgress?.(++done)
}
