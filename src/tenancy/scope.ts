import { LRUCache } from 'lru-cache'
import { hashValue } from '../key/encode.ts'
import { detach } from '../value/text.ts'

/** What one clock and one key cover: a tenant, the shared entries, or the cache's own records. */
export interface Scope {
  /** All that a store learns of a tenant's name, and safe in any key or path. */
  readonly id: string
  readonly tenant: string | undefined
}

export const SHARED_SCOPE: Scope = { id: 'shared', tenant: undefined }
export const SYSTEM_SCOPE: Scope = { id: 'system', tenant: undefined }

/** Remembers recent tenants' scopes, so that a hit does not hash the name. */
export class Scopes {
  readonly #recent = new LRUCache<string, Scope>({ maxSize: 2 ** 24, sizeCalculation: (_, name) => 200 + name.length })

  #last = SHARED_SCOPE

  of(tenant: string): Scope {
    if (this.#last.tenant === tenant) return this.#last
    let scope = this.#recent.get(tenant)
    if (scope === undefined) {
      // In one piece, since a store reads it letter by letter on every hit.
      scope = { id: detach(hashValue(tenant).slice(0, 32)), tenant }
      this.#recent.set(tenant, scope)
    }
    this.#last = scope
    return scope
  }
}
