import { createHash, randomBytes, timingSafeEqual } from 'node:crypto'
import { allScopes, vaultsOf } from '../../admin/scopes.ts'
import { type Duration, optionalDuration } from '../../base/duration.ts'
import { SameworldError } from '../../base/errors.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import { engineOf } from '../../cache.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Vault } from '../../engine/vault.ts'
import { sha256 } from '../../key/encode.ts'
import { checkTenant } from '../../tenancy/caller.ts'
import { Refusal } from '../refusal.ts'
import { createVault, Records } from './records.ts'

export interface TokenInfo {
  /** The start of the token's hash. */
  readonly id: string
  readonly tenant: string
  readonly label: string | undefined
  readonly createdAt: number
  readonly expiresAt: number | undefined
}

export interface TokenOptions {
  /** Says what the token is for. */
  readonly label?: string | undefined
  /** By default it lasts until it is revoked. */
  readonly ttl?: Duration | undefined
}

const TOKEN_PREFIX = 'g/token/'
const ID_LENGTH = 16
/** It names the scope that holds its hash. */
const TENANT_TOKEN = /^sameworld-([0-9a-f]{32})-[\w-]{43}$/

/** The operator's tokens start alike, so that neither kind is ever taken for a provider's key. */
export const isToken = (text: string) => text.startsWith('sameworld-')
export const newToken = (start = '') => `sameworld-${start}${randomBytes(32).toString('base64url')}`

export function isSameSecret(given: string, expected: string): boolean {
  const digest = (text: string) => createHash('sha256').update(text).digest()
  return timingSafeEqual(digest(given), digest(expected))
}

export const badToken = () =>
  new Refusal(401, 'invalid_token', 'The token is unknown, expired or revoked. `sameworld token create` makes one.')

/** Tenants' tokens. Each one's hash is sealed in its tenant's scope, so erasure ends it, and is read at every use. */
export class Tokens {
  readonly #engine: Engine
  readonly #records: Records<TokenInfo>

  constructor(cache: object) {
    this.#engine = engineOf(cache)
    this.#records = new Records(this.#engine)
  }

  /** The token itself is given this once. */
  async create(tenant: string, options: TokenOptions = {}): Promise<TokenInfo & { readonly token: string }> {
    checkTenant(tenant, "The token's tenant")
    checkOptions(options, ['label', 'ttl'], 'tokens.create()')
    const { label } = options
    checkOption(label === undefined || typeof label === 'string', 'label', 'text')
    const ttl = optionalDuration(options.ttl, 'ttl')
    checkOption(ttl !== 0, 'ttl', 'longer than 0')
    this.checkAuthority()
    const lifetime = ttl === Infinity ? undefined : ttl
    const vault = await createVault(this.#engine, this.#engine.scopes.of(tenant))
    const token = newToken(`${vault.scope.id}-`)
    const hash = sha256(token)
    const createdAt = vault.clock.now
    const info = { id: hash.slice(0, ID_LENGTH), tenant, label, createdAt, expiresAt: lifetime && createdAt + lifetime }
    await vault.update(TOKEN_PREFIX + hash, () => info, { durable: true, lifetime })
    return { ...info, token }
  }

  /** Oldest first. */
  async list(): Promise<TokenInfo[]> {
    const tokens: TokenInfo[] = []
    for await (const { info } of this.#stored('')) tokens.push(info)
    return tokens.sort((a, b) => a.createdAt - b.createdAt)
  }

  /** Once it resolves, no process admits the token. */
  async revoke(idOrToken: string): Promise<TokenInfo> {
    const id = TENANT_TOKEN.test(idOrToken) ? sha256(idOrToken).slice(0, ID_LENGTH) : idOrToken
    checkOption(/^[0-9a-f]{16}$/.test(id), 'What to revoke', 'a token, or its id as `sameworld token list` shows')
    for await (const { vault, name, info } of this.#stored(id)) {
      await vault.update(name, () => undefined, { durable: true })
      return info
    }
    throw new SameworldError('not_found', `There is no token ${id}. \`sameworld token list\` shows them.`)
  }

  async tenantOf(token: string): Promise<string | undefined> {
    const scopeId = TENANT_TOKEN.exec(token)?.[1]
    if (scopeId === undefined || this.#engine.store.authority.lossy) return undefined
    return (await this.#records.get(scopeId, TOKEN_PREFIX + sha256(token)))?.tenant
  }

  async *#stored(idPrefix: string): AsyncGenerator<{ vault: Vault; name: string; info: TokenInfo }> {
    for await (const vault of vaultsOf(this.#engine, await allScopes(this.#engine))) {
      for await (const { name, record } of vault.list<TokenInfo>(TOKEN_PREFIX + idPrefix)) {
        if (typeof record === 'object') yield { vault, name, info: record }
      }
    }
  }

  checkAuthority(): void {
    const { name, lossy } = this.#engine.store.authority
    if (!lossy) return
    throw new SameworldError(
      'unsafe_store',
      `The ${name} authority can lose a revocation, so it holds no tokens. Use disk, Postgres or a Durable Object.`,
    )
  }
}
