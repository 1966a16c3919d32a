/** Checks a key at no cost, by listing models with it. */
import { randomBytes } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { HeaderMap } from '../../llm/fetch/types.ts'
import { discard, type Send } from '../proxy/send.ts'
import { keyHeaderOf, type Upstream } from '../proxy/upstreams.ts'
import type { Papers } from './claims.ts'

export const LISTING_TIMEOUT_MS = 5000
const GUARD_TRUSTED_MS = 5 * 60_000

export class Listing {
  readonly #send: Send
  readonly #guarded = new LRUCache<Upstream, boolean>({ max: 1000, ttl: GUARD_TRUSTED_MS })

  constructor(send: Send) {
    this.#send = send
  }

  /** `false` says nothing against the key: a restricted one may call models that it cannot list. */
  async proves({ upstream, keys, headers, query }: Papers): Promise<boolean> {
    if (keys.length === 0 || this.#guarded.get(upstream) === false) return false
    return (await this.#statusOf(upstream, headers, query)) === 200 && (await this.#isGuarded(upstream))
  }

  /** Many compatible servers list their models for anyone. */
  async #isGuarded(upstream: Upstream): Promise<boolean> {
    if (upstream.isOfficial || this.#guarded.get(upstream)) return true
    const status = await this.#statusOf(upstream, keyHeaderOf(upstream, `sk-${randomBytes(24).toString('hex')}`), [])
    const isGuarded = status === 400 || status === 401 || status === 403
    if (isGuarded || status === 200) this.#guarded.set(upstream, isGuarded)
    return isGuarded
  }

  async #statusOf({ provider, modelsUrl }: Upstream, given: HeaderMap, query: readonly string[]) {
    const headers = provider === 'anthropic' ? { 'anthropic-version': '2023-06-01', ...given } : given
    const url = query.length > 0 ? `${modelsUrl}${modelsUrl.includes('?') ? '&' : '?'}${query.join('&')}` : modelsUrl
    const outgoing = { headers, body: undefined, signal: undefined }
    const response = await this.#send('GET', url, outgoing, LISTING_TIMEOUT_MS).catch(() => undefined)
    if (response) discard(response)
    return response?.status
  }
}
