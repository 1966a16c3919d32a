/** Finds the scopes that a store has. */

import { SameworldError } from '../base/errors.ts'
import type { Engine } from '../engine/engine.ts'
import { Vault } from '../engine/vault.ts'
import { checkTenant } from '../tenancy/caller.ts'
import { KeyWrapper } from '../tenancy/master-key.ts'
import { type Scope, SHARED_SCOPE, SYSTEM_SCOPE } from '../tenancy/scope.ts'

import { visit } from './walk.ts'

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
