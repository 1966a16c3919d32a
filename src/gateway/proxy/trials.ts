/** Identical requests of a key that is not yet accepted share one upstream call, as the cache's own misses do. */

import { Buffer } from 'node:buffer'
import { createHash } from 'node:crypto'
import { sleep } from '../../base/host.ts'
import type { Engine } from '../../engine/engine.ts'
import { LEASE_PREFIX } from '../../engine/lease.ts'
import { directivesOf, hashHeaders } from '../../llm/fetch/request-headers.ts'
import type { Reply } from '../../llm/fetch/types.ts'
import { SYSTEM_SCOPE } from '../../tenancy/scope.ts'
import type { Claim } from '../identity/claims.ts'
import { SharedWork } from '../identity/shared-work.ts'
import type { Visit } from './visit.ts'

const LONGEST_WAIT_MS = 60_000
/** It is not renewed: past this, another gateway sends its own request. */
const LEASE_MS = 10_000
const POLL_MS = 25

/** The requests that wait for one call, which is cancelled when the last of them leaves. */
export class Party {
  readonly call = new AbortController()
  readonly #waiting = new Map<Visit, () => void>()
  /** The one that the response went to. */
  heir: Visit | undefined

  join(visit: Visit): this {
    visit.signal.throwIfAborted()
    const leave = () => {
      this.excuse(visit)
      if (this.#waiting.size === 0 || visit === this.heir) this.call.abort()
    }
    this.#waiting.set(visit, leave)
    visit.signal.addEventListener('abort', leave)
    return this
  }

  excuse(visit: Visit): void {
    const leave = this.#waiting.get(visit)
    if (leave) visit.signal.removeEventListener('abort', leave)
    this.#waiting.delete(visit)
  }

  /** The first that is still there. */
  chooseHeir(): Visit {
    this.heir = this.#waiting.keys().next().value
    if (this.heir === undefined) this.call.abort()
    this.call.signal.throwIfAborted()
    return this.heir as Visit
  }
}

export class Trials {
  readonly #engine: Engine
  readonly #work: SharedWork<Reply | undefined>
  /** By claim, then by request. */
  readonly #parties = new Map<string, Map<string, Party>>()

  constructor(engine: Engine) {
    this.#engine = engine
    this.#work = new SharedWork(engine.host, LONGEST_WAIT_MS)
  }

  /** Nothing, unless the same request is on trial. The promise gives no reply to one that is to ask again. */
  follow(visit: Visit, claim: Claim): Promise<Reply | undefined> | undefined {
    const parties = this.#parties.get(claim.name)
    if (parties === undefined) return undefined
    const name = nameOf(visit, claim)
    const party = parties.get(name)
    if (party === undefined || party.call.signal.aborted) return undefined
    party.join(visit)
    return Promise.resolve(this.#work.follow(name)).then((reply) => {
      if (party.heir === visit) return reply
      party.excuse(visit)
      // The wait may have run out on a trial that will never end.
      this.#forget(claim, name, party)
      return undefined
    })
  }

  async lead(visit: Visit, claim: Claim, attempt: (party: Party) => Promise<Reply | undefined>) {
    const name = nameOf(visit, claim)
    const party = new Party().join(visit)
    this.#parties.set(claim.name, (this.#parties.get(claim.name) ?? new Map()).set(name, party))
    const work = this.#inTurn(name, () => attempt(party)).finally(() => this.#forget(claim, name, party))
    this.#engine.background.add(work.catch(() => {}))
    const reply = await this.#work.lead(name, work)
    return party.heir === visit ? reply : undefined
  }

  #forget(claim: Claim, name: string, party: Party): void {
    const parties = this.#parties.get(claim.name)
    if (parties?.get(name) === party) parties.delete(name)
    if (parties?.size === 0) this.#parties.delete(claim.name)
  }

  /** Waits out another gateway's trial. The lease is in the system's scope, since the tenant may not exist. */
  async #inTurn<T>(name: string, attempt: () => Promise<T>): Promise<T> {
    const { store, host, background } = this.#engine
    if (store.entries.visibility !== 'immediate') return attempt()
    const orNothing = (error: unknown) => this.#engine.survive(error, 'authority', undefined)
    const token = Buffer.from(host.id())
    const swap = async (expected?: Uint8Array, next?: Uint8Array) =>
      store.authority.swap(SYSTEM_SCOPE.id, LEASE_PREFIX + name, expected, next, { lifetime: LEASE_MS })
    const isHeld = async () => (await store.authority.get(SYSTEM_SCOPE.id, LEASE_PREFIX + name)) !== undefined
    if (await swap(undefined, token).catch(orNothing)) {
      return attempt().finally(() => background.add(swap(token).catch(orNothing)))
    }
    const giveUpAt = host.elapsed() + LEASE_MS
    while (host.elapsed() < giveUpAt && (await isHeld().catch(orNothing))) await sleep(host, POLL_MS)
    return attempt()
  }
}

/** `claim.name` is a keyed hash, so this one cannot be guessed from a request. */
function nameOf({ headers, target, body }: Visit, claim: Claim): string {
  return createHash('sha256')
    .update(claim.name + hashHeaders(headers, directivesOf(headers, target.core.settings), []) + target.url)
    .update(body ?? '')
    .digest('hex')
}
