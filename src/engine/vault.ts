import { SameworldError } from '../base/errors.ts'
import { andThen, type MaybePromise } from '../base/maybe.ts'
import type { Clock, SwapOptions } from '../stores/types.ts'
import type { Scope } from '../tenancy/scope.ts'
import type { SealingKey, Unopened } from '../tenancy/seal.ts'
import { decode, encode } from '../value/codec.ts'
import type { Engine } from './engine.ts'
import { NO_NAMES } from './marks.ts'

const MOST_SWAP_ATTEMPTS = 100

/** A scope as of one reading of its clock, with the key of that clock: the only way to its sealed data. */
export class Vault {
  readonly engine: Engine
  readonly scope: Scope
  readonly clock: Clock
  readonly key: SealingKey

  constructor(engine: Engine, scope: Scope, clock: Clock, key: SealingKey) {
    this.engine = engine
    this.scope = scope
    this.clock = clock
    this.key = key
  }

  /** `undefined` when the scope has no clock or, given an epoch, no longer has that one. */
  static open(engine: Engine, scope: Scope, epoch?: string): MaybePromise<Vault | undefined> {
    return andThen(engine.store.authority.clock(scope.id, NO_NAMES), (clock) => {
      if (clock === undefined || (epoch !== undefined && clock.epoch !== epoch)) return undefined
      return andThen(engine.keyring.keyOf(scope, clock.epoch), (key) => key && new Vault(engine, scope, clock, key))
    })
  }

  /** Work that began under an epoch gives it, so that it cannot bring an erased tenant back. */
  static async openOrCreate(engine: Engine, scope: Scope, epoch?: string): Promise<Vault | undefined> {
    const vault = await Vault.open(engine, scope, epoch)
    if (vault !== undefined || epoch !== undefined) return vault
    await engine.keyring.create(scope)
    return Vault.open(engine, scope)
  }

  seal(name: string, record: object): Uint8Array {
    return this.key.seal(name, encode(record))
  }

  unseal<T extends object>(name: string, sealed: Uint8Array): T | Unopened {
    const plain = this.key.open(name, sealed)
    return typeof plain === 'string' ? plain : (decode(plain) as T)
  }

  /** Reads one of the authority's records. */
  async get<T extends object>(name: string): Promise<T | Unopened | undefined> {
    const sealed = await this.engine.store.authority.get(this.scope.id, name)
    return sealed && this.unseal<T>(name, sealed)
  }

  async *list<T extends object>(prefix: string): AsyncGenerator<{ name: string; record: T | Unopened; size: number }> {
    for await (const { name, bytes } of this.engine.store.authority.list(this.scope.id, prefix)) {
      yield { name, record: this.unseal<T>(name, bytes), size: bytes.length }
    }
  }

  /**
   * Changes a record atomically, and gives what it then holds. `change` may be called more than once. It gets
   * `undefined` for a record that is missing or does not open, returns its argument to leave the record alone, and
   * returns `undefined` to delete it.
   */
  async update<T extends object>(
    name: string,
    change: (record: T | undefined) => T | undefined,
    options?: SwapOptions,
  ): Promise<T | undefined> {
    const { authority } = this.engine.store
    for (let attempt = 0; attempt < MOST_SWAP_ATTEMPTS; attempt++) {
      const sealed = await authority.get(this.scope.id, name)
      // A record under another key may be a newer tenant's, which this vault must not overwrite.
      const opened = sealed && this.unseal<T>(name, sealed)
      if (opened === 'other_key' || attempt > 0) await this.checkCurrent()
      const record = typeof opened === 'string' ? undefined : opened
      const next = change(record)
      if (next === opened) return next
      if (await authority.swap(this.scope.id, name, sealed, next && this.seal(name, next), options)) return next
    }
    throw new SameworldError('store_unavailable', 'A record kept changing while it was being updated. Try again.')
  }

  async checkCurrent(): Promise<void> {
    const clock = await this.engine.store.authority.clock(this.scope.id, NO_NAMES)
    if (clock?.epoch !== this.clock.epoch) throw erasedError()
  }
}

export const erasedError = () =>
  new SameworldError('erased', 'The tenant was erased while this was under way, so nothing of it was stored.')
