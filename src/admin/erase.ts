import type { Engine } from '../engine/engine.ts'
import { checkTenant } from '../tenancy/caller.ts'

/** The key and the clock go first, together: from then on nothing of the tenant can be served, stored or read. */
export async function erase(engine: Engine, tenant: string): Promise<void> {
  engine.checkOpen()
  checkTenant(tenant, 'The tenant to erase')
  const scope = engine.scopes.of(tenant)
  const { authority, entries, artifacts } = engine.store
  await authority.reset(scope.id)
  engine.forget(scope)
  engine.events.emit({ type: 'erase', tenant })
  for (const store of [entries, artifacts]) {
    for await (const { name } of store?.list?.(scope.id, '') ?? []) await store?.delete(scope.id, name)
  }
}
