import { Buffer } from 'node:buffer'
import { LRUCache } from 'lru-cache'
import { scopeOf } from '../../admin/scopes.ts'
import { andThen, type MaybePromise } from '../../base/maybe.ts'
import type { Engine } from '../../engine/engine.ts'
import { erasedError, Vault } from '../../engine/vault.ts'
import type { Scope } from '../../tenancy/scope.ts'

/** Sealed records that are read on every request. The authority is always asked; only the opening is remembered. */
export class Records<T extends object> {
  readonly #engine: Engine
  readonly #opened = new LRUCache<string, { sealed: Uint8Array; record: T }>({ max: 20_000 })
  readonly #due = new Map<string, Promise<T | undefined>>()

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** Names must differ between scopes. Callers share a read that has yet to be made, never one made before they asked. */
  get(scopeId: string, name: string): Promise<T | undefined> {
    let reading = this.#due.get(name)
    if (reading === undefined) {
      reading = Promise.resolve().then(() => this.#read(scopeId, name))
      this.#due.set(name, reading)
    }
    return reading
  }

  #read(scopeId: string, name: string): MaybePromise<T | undefined> {
    this.#due.delete(name)
    return andThen(this.#engine.store.authority.get(scopeId, name), (sealed) => {
      if (sealed === undefined) return undefined
      const known = this.#opened.get(name)
      return known && Buffer.compare(known.sealed, sealed) === 0 ? known.record : this.#open(scopeId, name, sealed)
    })
  }

  async #open(scopeId: string, name: string, given: Uint8Array): Promise<T | undefined> {
    const sealed = Uint8Array.from(given)
    const scope = await scopeOf(this.#engine, scopeId)
    const record = scope && (await Vault.open(this.#engine, scope))?.unseal<T>(name, sealed)
    if (typeof record !== 'object') return undefined
    this.#opened.set(name, { sealed, record })
    return record
  }
}

export async function createVault(engine: Engine, scope: Scope): Promise<Vault> {
  const vault = await Vault.openOrCreate(engine, scope)
  if (vault === undefined) throw erasedError()
  return vault
}
