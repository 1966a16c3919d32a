/** Wraps each scope's key anew. The data stays as it is, since it is sealed under those keys and not the master key. */
import { hasCode } from '../base/errors.ts'
import { checkOptions } from '../base/options.ts'
import type { Engine } from '../engine/engine.ts'
import { KeyWrapper, type MasterKey } from '../tenancy/master-key.ts'
import type { Scope } from '../tenancy/scope.ts'
import type { UpkeepOptions } from './gc.ts'
import { scopesFor } from './scopes.ts'
import { counter, visitAll } from './walk.ts'

/** Both keys default to the cache's `masterKey`, so a cache that holds `[next, old]` needs neither. `null` is no key. */
export interface RotateOptions extends UpkeepOptions {
  readonly from?: MasterKey | null | undefined
  readonly to?: MasterKey | null | undefined
}

export function wrapperOf(engine: Engine, key: MasterKey | null | undefined): KeyWrapper {
  return key === undefined ? engine.keyring.wrapper : new KeyWrapper(key ?? undefined)
}

export async function rotateKey(engine: Engine, options: RotateOptions): Promise<{ readonly rotated: number }> {
  engine.checkOpen()
  checkOptions(options, ['from', 'to', 'tenant', 'onProgress'], 'admin.rotateKey()')
  const { authority } = engine.store
  const [from, to] = [wrapperOf(engine, options.from), wrapperOf(engine, options.to)]
  const scopes = await scopesFor(engine, options.tenant)

  async function open(scope: Scope) {
    const held = await authority.secret(scope.id)
    if (held === undefined) return undefined
    const key = await from.unwrap(scope, held.secret).catch((error) => {
      if (!hasCode(error, 'wrong_master_key')) throw error
      // An earlier rotation may have got this far.
      return to.unwrap(scope, held.secret).catch(() => Promise.reject(error))
    })
    return { secret: held.secret, next: await to.wrap(scope, key) }
  }

  // A wrong key for any scope is found before the first one is changed.
  await visitAll(engine.host, scopes, async (scope) => void (await open(scope)))
  const tick = counter(options)
  let rotated = 0
  await visitAll(engine.host, scopes, async (scope) => {
    let held = await open(scope)
    while (held && !(await authority.rewrap(scope.id, held.secret, held.next))) held = await open(scope)
    if (held) rotated++
    tick()
  })
  return { rotated }
}
