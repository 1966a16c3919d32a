/** Requests that bring the client's own provider key, which is then the tenant. */
import type { Engine } from '../../engine/engine.ts'
import { NO_NAMES } from '../../engine/marks.ts'
import { parseBody } from '../../llm/fetch/question.ts'
import { directivesOf, withoutOurs } from '../../llm/fetch/request-headers.ts'
import type { Outgoing, Reply } from '../../llm/fetch/types.ts'
import { SHARED_SCOPE } from '../../tenancy/scope.ts'
import { Acceptance, type Standing } from '../identity/acceptance.ts'
import { type Claim, claimOf, papersIn, papersOf } from '../identity/claims.ts'
import { isSameSecret, isToken } from '../identity/tokens.ts'
import { Refusal } from '../refusal.ts'
import { withDirective } from './headers.ts'
import { discard, refusesKey, relayed, type Send } from './send.ts'
import { Party, Trials } from './trials.ts'
import { carriersOf, type Upstream } from './upstreams.ts'
import type { Visit } from './visit.ts'

export class OwnKeys {
  readonly #engine: Engine
  readonly #send: Send
  readonly #acceptance: Acceptance
  readonly #trials: Trials
  readonly #operatorToken: string | undefined

  constructor(engine: Engine, send: Send, operatorToken: string | undefined) {
    this.#engine = engine
    this.#send = send
    this.#acceptance = new Acceptance(engine, send)
    this.#trials = new Trials(engine)
    this.#operatorToken = operatorToken
  }

  admit(keys: readonly string[]): void {
    const operators = this.#operatorToken
    const isOurs = (key: string) => isToken(key) || (key.length === operators?.length && isSameSecret(key, operators))
    if (!keys.some(isOurs)) return
    throw new Refusal(401, 'invalid_token', "This upstream takes the provider's own key, so the token was not sent on.")
  }

  async answer(visit: Visit, mayWait = true): Promise<Reply> {
    visit.signal.throwIfAborted()
    if (this.#engine.mode === 'off') return this.#relay(visit, 'mode_off')
    const papers = papersIn(visit.headers, visit.keys, visit.target)
    let standing: Standing
    try {
      standing = await this.#acceptance.standingOf(papers)
    } catch (error) {
      this.#engine.survive(error, 'authority', undefined)
      if (!this.#mayGoUpstream(visit)) throw error
      return this.#relay(visit, 'store_unavailable')
    }
    const mayShare = mayWait && visit.isModelCall
    // Also when it is accepted: the trial that did that may not have reached the cache yet.
    let shared = mayShare ? this.#trials.follow(visit, standing) : undefined
    if (shared === undefined) {
      if (standing.isAccepted) return visit.ask(standing.tenant, (outgoing) => this.#forward(visit, standing, outgoing))
      this.#checkMayGoUpstream(visit)
      if (!mayShare) return this.#try(visit, standing, new Party().join(visit))
      shared = this.#trials.lead(visit, standing, async (party) => {
        // Another gateway may have had it accepted meanwhile.
        const now = await this.#orNothing(this.#acceptance.standingOf(papers))
        return now?.isAccepted ? undefined : this.#try(visit, standing, party)
      })
    }
    return (await shared) ?? this.answer(visit, false)
  }

  /** A key is shown only to the upstream that is named, or to one that has accepted it before. */
  async tenantOf(key: string, candidates: readonly Upstream[], isNamed: boolean): Promise<string | undefined> {
    const known: Claim[] = []
    for (const upstream of candidates) {
      const claim = await this.#claimFor(upstream, key)
      if (isNamed || (await this.#acceptance.exists(claim))) known.push(claim)
    }
    if (known.length > 1) {
      throw new Refusal(400, 'invalid_option', 'This key is a tenant at several upstreams. Add ?upstream=NAME.')
    }
    const standing = known[0] && (await this.#acceptance.standingOf(known[0].papers))
    return standing?.isAccepted ? standing.tenant : undefined
  }

  /** The key in the header in which it stands accepted, or else in the usual one. */
  async #claimFor(upstream: Upstream, key: string): Promise<Claim> {
    const claims = await Promise.all(
      carriersOf(upstream, key).map((headers) => claimOf(this.#engine, papersOf(upstream, [key], headers, []))),
    )
    for (const claim of claims) if (await this.#acceptance.isAccepted(claim)) return claim
    return claims[0] as Claim
  }

  /**
   * Lets the request itself prove the key. It goes out before the cache sees it, so that a refused one leaves nothing
   * behind. Once it is accepted, the cache takes the response as that of its own call.
   */
  async #try(first: Visit, claim: Claim, party: Party): Promise<Reply> {
    const clocksBefore = await this.#orNothing(this.#clocksOf(claim))
    const sentAt = this.#engine.host.now()
    const response = await this.#sendAsItIs(first, party.call.signal)
    await this.#noteRefusal(claim, response)
    const isProof = response.status === 200 && first.isModelCall
    const isAccepted = isProof && (await this.#orNothing(this.#acceptance.accept(claim, sentAt)))
    const visit = party.chooseHeir()
    if (!isAccepted) return relayed(response, 'key_not_accepted')

    let isTaken = false
    const send = async (outgoing: Outgoing) => {
      if (isTaken || !(await this.#mayStandFor(outgoing, visit, visit === first, claim, clocksBefore))) {
        return this.#forward(visit, claim, outgoing)
      }
      outgoing.signal?.throwIfAborted()
      isTaken = true
      party.excuse(visit)
      outgoing.signal?.addEventListener('abort', () => party.call.abort())
      return response
    }
    // The answer is paid for, so it takes the place of a stored one.
    const headers = this.#engine.mode === 'on' ? withDirective(visit.headers, 'max-age=0') : visit.headers
    return visit.ask(claim.tenant, send, headers).finally(() => {
      if (!isTaken) discard(response)
      isTaken = true
    })
  }

  /** The response is older than the cache's stamp, so it may be stored only if nothing was invalidated in between. */
  async #mayStandFor(
    outgoing: Outgoing,
    visit: Visit,
    isSender: boolean,
    claim: Claim,
    clocksBefore: string | undefined,
  ) {
    const read = parseBody(visit.target.url, visit.body, Infinity)
    // These are never stored or shared, and may act when they are sent.
    if (typeof read === 'string' || read.pass) return isSender
    if (read.route.batch && outgoing.body !== visit.body) return false
    return clocksBefore !== undefined && clocksBefore === (await this.#orNothing(this.#clocksOf(claim)))
  }

  /** A tenant that has never been invalidated reads the same before and after it is made. */
  async #clocksOf({ scope }: Claim): Promise<string> {
    const { authority } = this.#engine.store
    const clocks = await Promise.all([scope, SHARED_SCOPE].map(({ id }) => authority.clock(id, NO_NAMES)))
    return clocks.map((clock) => (clock?.revision ? clock.epoch + clock.revision : '')).join()
  }

  async #forward(visit: Visit, claim: Claim, outgoing: Outgoing): Promise<Response> {
    const sentAt = this.#engine.host.now()
    const response = await this.#send(visit.method, visit.target.url, outgoing)
    if (response.status !== 200) await this.#noteRefusal(claim, response)
    else if (visit.isModelCall) this.#engine.background.add(this.#orNothing(this.#acceptance.renew(claim, sentAt)))
    return response
  }

  async #noteRefusal(claim: Claim, response: Response): Promise<void> {
    if (await refusesKey(claim.papers.upstream, response)) await this.#orNothing(this.#acceptance.end(claim))
  }

  async #relay(visit: Visit, why: string): Promise<Reply> {
    this.#checkMayGoUpstream(visit)
    return relayed(await this.#sendAsItIs(visit, visit.signal), why)
  }

  #sendAsItIs({ method, target, headers, body }: Visit, signal: AbortSignal): Promise<Response> {
    return this.#send(method, target.url, { headers: withoutOurs(headers), body, signal })
  }

  #mayGoUpstream({ headers, target }: Visit): boolean {
    return this.#engine.mode !== 'replay' && !directivesOf(headers, target.core.settings).onlyIfCached
  }

  #checkMayGoUpstream(visit: Visit): void {
    if (this.#mayGoUpstream(visit)) return
    const status = this.#engine.mode === 'replay' ? 400 : 504
    throw new Refusal(status, 'replay_miss', 'Nothing can be served for this key, and the request may not go upstream.')
  }

  /** A request that the provider has answered is not failed for the store's sake. */
  #orNothing<T>(work: Promise<T>): Promise<T | undefined> {
    return work.catch((error) => this.#engine.survive(error, 'authority', undefined))
  }
}
