import { Buffer } from 'node:buffer'
import { hkdfSync, scryptSync } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import { SameworldError } from '../base/errors.ts'
import type { MaybePromise } from '../base/maybe.ts'
import { checkOption } from '../base/options.ts'
import type { Scope } from './scope.ts'
import { SealingKey } from './seal.ts'

type KeyMaterial = string | Uint8Array
/** Of several, the first wraps and any unwraps, which lets running processes live through a rotation. */
type Keys = KeyMaterial | readonly KeyMaterial[]

/** A function gives each tenant its own key. It gets `undefined` for shared entries and the cache's own records. */
export type MasterKey = Keys | ((tenant: string | undefined) => MaybePromise<Keys | undefined>)

const PLAIN = 'plain:'
const WRAPPED = 'wrapped:'
const ADDRESS = 'scope key'
const SALT = 'sameworld master key'

/**
 * Turns a scope's key into the text that the authority keeps, and back. The tenant's name stays readable beside it,
 * since whoever walks all scopes needs the name to ask for that tenant's master key.
 */
export class KeyWrapper {
  readonly #masterKey: MasterKey | undefined
  readonly #stretched = new LRUCache<string, Uint8Array>({ maxSize: 10_000, sizeCalculation: () => 1 })

  constructor(masterKey: MasterKey | undefined) {
    if (typeof masterKey !== 'function') listOf(masterKey)
    this.#masterKey = masterKey
  }

  /** Whether one setting covers the whole store, so that it can be checked before any tenant is created. */
  get isStoreWide(): boolean {
    return typeof this.#masterKey !== 'function'
  }

  static tenantOf(secret: string): string | undefined {
    return parse(secret).tenant
  }

  async wrap(scope: Scope, key: Uint8Array): Promise<string> {
    const [master] = await this.#mastersOf(scope)
    const text = (master ? WRAPPED : PLAIN) + Buffer.from(master?.seal(ADDRESS, key) ?? key).toString('base64')
    return JSON.stringify({ key: text, tenant: scope.tenant })
  }

  async unwrap(scope: Scope, secret: string): Promise<Uint8Array> {
    const masters = await this.#mastersOf(scope)
    const { key } = parse(secret)
    if (key.startsWith(PLAIN)) {
      if (masters.length === 0) return Buffer.from(key.slice(PLAIN.length), 'base64')
      // Accepting it would let anyone who can write to the store choose the key.
      throw wrongKey(
        'This store was written without a masterKey. Leave it out, or add one with `sameworld rotate-key`.',
      )
    }
    if (masters.length === 0) throw wrongKey('This store was written with a masterKey. Pass the same one.')
    for (const master of masters) {
      const opened = master.open(ADDRESS, Buffer.from(key.slice(WRAPPED.length), 'base64'))
      if (typeof opened !== 'string') return opened
    }
    throw wrongKey('masterKey is not the one that this store was written with. Pass that one; nothing was changed.')
  }

  async #mastersOf(scope: Scope): Promise<SealingKey[]> {
    const keys = typeof this.#masterKey === 'function' ? await this.#masterKey(scope.tenant) : this.#masterKey
    return listOf(keys).map((material) => new SealingKey(this.#stretch(Buffer.from(material)), scope.id))
  }

  #stretch(material: Buffer): Uint8Array {
    if (material.length >= 32) return new Uint8Array(hkdfSync('sha256', material, SALT, '', 32))
    // A short key is a password, so each guess at it has to cost something.
    const name = material.toString('base64')
    const stretched = this.#stretched.get(name) ?? scryptSync(material, SALT, 32)
    this.#stretched.set(name, stretched)
    return stretched
  }
}

const wrongKey = (message: string) => new SameworldError('wrong_master_key', message)

function listOf(keys: Keys | undefined): readonly KeyMaterial[] {
  if (keys === undefined) return []
  const list: readonly unknown[] = Array.isArray(keys) ? keys : [keys]
  const isKey = (key: unknown) => (typeof key === 'string' || key instanceof Uint8Array) && key.length > 0
  checkOption(list.length > 0 && list.every(isKey), 'masterKey', 'text or bytes, not empty; 32 random bytes are best')
  return list as readonly KeyMaterial[]
}

function parse(secret: string): { key: string; tenant?: string } {
  try {
    const parsed = JSON.parse(secret)
    if (parsed.key.startsWith(PLAIN) || parsed.key.startsWith(WRAPPED)) return parsed
  } catch {}
  throw new SameworldError(
    'corrupt_record',
    "A tenant's key is damaged. Restore it from a backup, or erase the tenant.",
  )
}
