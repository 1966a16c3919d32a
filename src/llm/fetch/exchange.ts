import type { Engine } from '../../engine/engine.ts'
import { type ReadRequest, readRequest, type Verdict } from '../providers/index.ts'
import type { Accounts } from './accounts.ts'
import type { Landings } from './landings.ts'
import type { Settings } from './options.ts'
import { bodyText } from './question.ts'
import { withoutOurs } from './request-headers.ts'
import type { Body, ProviderRequest, Reply } from './types.ts'

/** What all the requests of one `cachedFetch` share. */
export interface Site {
  readonly engine: Engine
  readonly settings: Settings
  readonly landings: Landings
  /** Loads the price list and the prefix layer, which a process that only has hits never needs. */
  accounts(): Promise<Accounts>
}

/** One request's dealings with the upstream. It holds the credentials and the bytes, so it is never keyed or stored. */
export class Exchange {
  readonly site: Site
  readonly request: ProviderRequest
  readonly tenant: string
  readonly task: string
  /** The upstream's response, if this request was the one to call it. */
  response: Response | undefined
  /** An answer for this request alone, which no waiter is given. */
  ownReply: Reply | undefined
  /** When it went upstream. */
  began = 0
  #read: ReadRequest | undefined

  constructor(site: Site, request: ProviderRequest, tenant: string, task: string, read: ReadRequest | undefined) {
    this.site = site
    this.request = request
    this.tenant = tenant
    this.task = task
    this.#read = read
  }

  /** Only for a body known to be readable. One found in the memo is parsed if it misses. */
  get read(): ReadRequest {
    this.#read ??= readRequest(this.request.url, bodyText(this.request.body as Body)) as ReadRequest
    return this.#read
  }

  /** Sends the original bytes, unless given another body. */
  async send(signal: AbortSignal | undefined, replacement?: string): Promise<Response> {
    const { method, url, send } = this.request
    const { fetch } = this.site.settings
    const headers = withoutOurs(this.request.headers)
    const body = replacement ?? this.request.body
    if (replacement) delete headers['content-length']
    this.response = await (send ? send({ headers, body, signal }) : fetch(url, { method, headers, body, signal }))
    return this.response
  }

  /** Sends a prompt, with markers for the provider's cache if they were asked for. */
  async ask(signal: AbortSignal | undefined): Promise<Response> {
    const { site } = this
    this.began = site.engine.host.now()
    if (site.settings.prefix === 'auto') return this.send(signal, (await site.accounts()).plan(this))
    const response = this.send(signal)
    // It loads while the provider thinks.
    site.engine.background.add(site.accounts())
    return response
  }

  /** Reports what the provider's own cache did, and gives the cost in US dollars. Unset for an unpriced model. */
  async account(verdict: Verdict): Promise<number | undefined> {
    return (await this.site.accounts()).settle(this, verdict)
  }
}
