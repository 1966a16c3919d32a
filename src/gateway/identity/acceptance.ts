/** Whether a provider has lately accepted a client's own key. Nothing is stored for a key that it never has. */
import { LRUCache } from 'lru-cache'
import type { Engine } from '../../engine/engine.ts'
import { finite } from '../../engine/shelf.ts'
import { Vault } from '../../engine/vault.ts'
import type { Send } from '../proxy/send.ts'
import { type Claim, claimOf, type Papers } from './claims.ts'
import { LISTING_TIMEOUT_MS, Listing } from './listing.ts'
import { createVault, Records } from './records.ts'
import { SharedWork } from './shared-work.ts'

interface Verdict {
  readonly isAccepted: boolean
  /** When an accepted request was sent, or a refusal came: so a slow answer cannot undo a later refusal. */
  readonly at: number
}

export interface Standing extends Claim {
  readonly isAccepted: boolean
}

/** A busy key is written this many times in one window at most. */
const RENEWALS = 10
const RELIST_AFTER_MS = 30_000

export class Acceptance {
  readonly #engine: Engine
  readonly #records: Records<Verdict>
  readonly #listing: Listing
  readonly #listings: SharedWork<boolean>
  /** By their text: papers that were accepted, so that their next request needs no hashing. */
  readonly #recent = new LRUCache<string, Standing>({
    maxSize: 2 ** 24,
    sizeCalculation: (_, text) => 1000 + 3 * text.length,
  })
  readonly #unlisted = new LRUCache<string, true>({ max: 10_000, ttl: RELIST_AFTER_MS })

  constructor(engine: Engine, send: Send) {
    this.#engine = engine
    this.#records = new Records(engine)
    this.#listing = new Listing(send)
    this.#listings = new SharedWork(engine.host, 3 * LISTING_TIMEOUT_MS)
  }

  /** The store is asked each time, so a refusal met by one gateway counts at once in all. */
  async standingOf(papers: Papers): Promise<Standing> {
    const known = this.#recent.get(papers.text)
    const verdict = known && this.#unlessOld(await this.#records.get(known.scope.id, known.name), known)
    return known && verdict?.isAccepted ? known : this.#check(papers)
  }

  /** By what is on record: the provider is not asked. */
  async isAccepted(claim: Claim): Promise<boolean> {
    return (await this.#verdictOn(claim))?.isAccepted === true
  }

  async exists({ scope }: Claim): Promise<boolean> {
    return (await Vault.open(this.#engine, scope)) !== undefined
  }

  /** Makes the tenant, if it is new. */
  async accept(claim: Claim, sentAt: number): Promise<boolean> {
    return this.#write(await createVault(this.#engine, claim.scope), claim, { isAccepted: true, at: sentAt })
  }

  async renew(claim: Claim, sentAt: number): Promise<void> {
    const last = await this.#verdictOn(claim)
    if (last && sentAt - last.at < claim.papers.upstream.acceptFor / RENEWALS) return
    await this.#write(await Vault.open(this.#engine, claim.scope), claim, { isAccepted: true, at: sentAt })
  }

  async end(claim: Claim): Promise<void> {
    if (!(await this.#records.get(claim.scope.id, claim.name))?.isAccepted) return
    const refusal = { isAccepted: false, at: this.#engine.host.now() }
    await this.#write(await Vault.open(this.#engine, claim.scope), claim, refusal)
  }

  async #verdictOn(claim: Claim): Promise<Verdict | undefined> {
    return this.#unlessOld(await this.#records.get(claim.scope.id, claim.name), claim)
  }

  /** Its writer may have had a longer window. */
  #unlessOld(verdict: Verdict | undefined, { papers }: Claim): Verdict | undefined {
    return verdict && this.#engine.host.now() < verdict.at + papers.upstream.acceptFor ? verdict : undefined
  }

  async #check(papers: Papers): Promise<Standing> {
    const claim = await claimOf(this.#engine, papers)
    if (this.#engine.mode === 'replay') return { ...claim, isAccepted: await this.exists(claim) }
    // After a refusal the list is not asked: a key may still list the models that it may no longer call.
    const isAccepted = (await this.#verdictOn(claim))?.isAccepted ?? (await this.#isListed(claim))
    const standing = { ...claim, isAccepted }
    if (isAccepted) this.#recent.set(papers.text, standing)
    return standing
  }

  async #isListed(claim: Claim): Promise<boolean> {
    if (this.#unlisted.has(claim.name)) return false
    return (await (this.#listings.follow(claim.name) ?? this.#listings.lead(claim.name, this.#list(claim)))) === true
  }

  async #list(claim: Claim): Promise<boolean> {
    const sentAt = this.#engine.host.now()
    if (await this.#listing.proves(claim.papers)) return this.accept(claim, sentAt)
    this.#unlisted.set(claim.name, true)
    return false
  }

  /** Gives whether the key then stands accepted. */
  async #write(vault: Vault | undefined, { name, papers }: Claim, verdict: Verdict): Promise<boolean> {
    const lifetime = verdict.at + papers.upstream.acceptFor - this.#engine.host.now()
    if (lifetime <= 0) return verdict.isAccepted
    const latest = (held: Verdict | undefined) => (held && verdict.isAccepted && held.at >= verdict.at ? held : verdict)
    const options = { lifetime: finite(lifetime), durable: true }
    return (await vault?.update<Verdict>(name, latest, options))?.isAccepted === true
  }
}
