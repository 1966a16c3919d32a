import { DAY } from '../base/time.ts'
import type { Engine } from '../engine/engine.ts'
import { Vault } from '../engine/vault.ts'
import { checkTenant } from '../tenancy/caller.ts'
import { SYSTEM_SCOPE } from '../tenancy/scope.ts'
import { scopeOf } from './scopes.ts'
import { batchesOf } from './walk.ts'

/** In the cache's own scope, `x/<scope>/<time>` tells `gc` where an erasure may have left sealed bytes. */
export const ERASURE_PREFIX = 'x/'
const ERASURE = new Uint8Array(1)

/** The key and the clock go first, together: from then on nothing of the tenant can be served, stored or read. */
export async function erase(engine: Engine, tenant: string): Promise<void> {
  engine.checkOpen()
  checkTenant(tenant, 'The tenant to erase')
  const scope = engine.scopes.of(tenant)
  // The note only helps to free space later, so failing to leave it must not hold up an erasure.
  await noteErasure(engine, scope.id).catch(() => {})
  await engine.store.authority.reset(scope.id)
  engine.forget(scope)
  engine.events.emit({ type: 'erase', tenant })
  await sweep(engine, scope.id)
}

async function noteErasure({ keyring, store, host }: Engine, scopeId: string): Promise<void> {
  // With one master key or none, the cache's own scope was made before the first tenant's.
  if (!keyring.wrapper.isStoreWide) await keyring.create(SYSTEM_SCOPE)
  const name = `${ERASURE_PREFIX}${scopeId}/${Math.floor(host.now())}`
  await store.authority.swap(SYSTEM_SCOPE.id, name, undefined, ERASURE, { durable: true })
}

/** Sweeps again after recent erasures, which may have been cut short or overtaken by a write. Gives what it removed. */
export async function finishErasures(engine: Engine): Promise<number> {
  const { authority } = engine.store
  const notes = []
  for await (const note of authority.list(SYSTEM_SCOPE.id, ERASURE_PREFIX)) notes.push(note)
  let removed = 0
  for (const { name, bytes } of notes) {
    const [, scopeId = '', erasedAt] = name.split('/')
    removed += await sweep(engine, scopeId)
    if (engine.host.now() - Number(erasedAt) > DAY) await authority.swap(SYSTEM_SCOPE.id, name, bytes, undefined)
  }
  return removed
}

/** Deletes what was sealed under a destroyed key. The tenant may have come back, and what it stores now must stay. */
async function sweep(engine: Engine, scopeId: string): Promise<number> {
  let removed = 0
  for (const store of [engine.store.artifacts, engine.store.entries]) {
    if (store?.list === undefined) continue
    for await (const batch of batchesOf(engine.host, store.list(scopeId, ''))) {
      // Read after the names were: with no clock now, none of them is a successor's.
      const successor = await scopeOf(engine, scopeId)
      const vault = successor && (await Vault.open(engine, successor))
      const remove = async (name: string) => {
        const sealed = vault && (await store.get(scopeId, name))
        if (vault && (sealed === undefined || vault.key.open(name, sealed) !== 'other_key')) return
        await store.delete(scopeId, name)
        removed++
      }
      // Parts are large, so they are read one at a time.
      if (vault) for (const { name } of batch) await remove(name)
      else await Promise.all(batch.map(({ name }) => remove(name)))
    }
  }
  return removed
}
