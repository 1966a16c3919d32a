import { randomBytes } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { MaybePromise } from '../base/maybe.ts'
import type { Authority } from '../stores/types.ts'
import { KeyWrapper, type MasterKey } from './master-key.ts'
import { type Scope, SYSTEM_SCOPE } from './scope.ts'
import { SealingKey } from './seal.ts'

/** Makes and finds each scope's key. A key is only ever handed out for the epoch of the clock that holds it. */
export class Keyring {
  readonly wrapper: KeyWrapper
  readonly #authority: Authority
  readonly #keys = new LRUCache<string, { epoch: string; key: MaybePromise<SealingKey | undefined> }>({
    maxSize: 50_000,
    sizeCalculation: () => 1,
  })
  readonly #creating = new Map<string, Promise<void>>()
  /** For work that calls share. On Workers it would stop with the request that began it, and hang the others. */
  readonly #keepAlive: (work: Promise<unknown>) => void
  #masterKeyChecked = false

  constructor(authority: Authority, masterKey: MasterKey | undefined, keepAlive: (work: Promise<unknown>) => void) {
    this.#keepAlive = keepAlive
    this.#authority = authority
    this.wrapper = new KeyWrapper(masterKey)
  }

  /** `undefined` when the clock of that epoch is gone. */
  keyOf(scope: Scope, epoch: string): MaybePromise<SealingKey | undefined> {
    const known = this.#keys.get(scope.id)
    if (known?.epoch === epoch) return known.key
    const reading = this.#read(scope, epoch)
    const slot = { epoch, key: reading as MaybePromise<SealingKey | undefined> }
    this.#keys.set(scope.id, slot)
    reading.then(
      (key) => {
        slot.key = key
      },
      () => this.forget(scope),
    )
    this.#keepAlive(reading)
    return reading
  }

  /** Gives the scope a clock and a key, unless it has them. */
  create(scope: Scope): Promise<void> {
    let creating = this.#creating.get(scope.id)
    if (!creating) {
      creating = this.#create(scope).finally(() => this.#creating.delete(scope.id))
      this.#creating.set(scope.id, creating)
      this.#keepAlive(creating)
    }
    return creating
  }

  forget(scope: Scope): void {
    this.#keys.delete(scope.id)
  }

  async #read(scope: Scope, epoch: string): Promise<SealingKey | undefined> {
    const held = await this.#authority.secret(scope.id)
    if (held?.epoch !== epoch) return undefined
    return new SealingKey(await this.wrapper.unwrap(scope, held.secret), scope.id)
  }

  async #create(scope: Scope): Promise<void> {
    if (scope !== SYSTEM_SCOPE && this.wrapper.isStoreWide && !this.#masterKeyChecked) await this.#checkMasterKey()
    await this.#authority.create(scope.id, await this.wrapper.wrap(scope, randomBytes(32)))
  }

  /** Without this, a process with the wrong key would add tenants that no other process can read. */
  async #checkMasterKey(): Promise<void> {
    await this.create(SYSTEM_SCOPE)
    const held = await this.#authority.secret(SYSTEM_SCOPE.id)
    if (held) await this.wrapper.unwrap(SYSTEM_SCOPE, held.secret)
    this.#masterKeyChecked = true
  }
}
