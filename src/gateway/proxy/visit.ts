import type { MaybePromise } from '../../base/maybe.ts'
import type { HeaderMap, Outgoing, Reply } from '../../llm/fetch/types.ts'
import type { BodyLimits } from '../body.ts'
import { credentialsIn } from '../identity/credentials.ts'
import { requestHeaders } from './headers.ts'
import type { Target } from './targets.ts'

/** A client's request, from whatever server took it. */
export interface Incoming {
  readonly method: string
  /** The path and query. */
  readonly target: string
  readonly host: string | undefined
  readonly headers: HeaderMap
  /** Aborted when the client leaves. */
  readonly signal: AbortSignal
  readBody(limits: BodyLimits): MaybePromise<Uint8Array>
}

/** One request on its way through the proxy. */
export class Visit {
  readonly method: string
  readonly target: Target
  readonly signal: AbortSignal
  /** Those that may go upstream. */
  readonly headers: HeaderMap
  readonly keys: readonly string[]
  body: Uint8Array | undefined
  tenant: string | undefined

  constructor({ method, headers, signal }: Pick<Incoming, 'method' | 'headers' | 'signal'>, target: Target) {
    this.method = method
    this.target = target
    this.signal = signal
    this.headers = requestHeaders(headers, target)
    this.keys = credentialsIn(target.upstream.takesTokens ? headers : this.headers, target.credentials)
  }

  get isModelCall(): boolean {
    return this.method === 'POST' && this.target.route !== undefined
  }

  /** Hands it to the cached fetch, which calls `send` if it has to. */
  ask(tenant: string, send: (outgoing: Outgoing) => Promise<Response>, headers = this.headers): Promise<Reply> {
    const { method, target, body, signal } = this
    this.tenant = tenant
    return target.core.handle({ method, url: target.url, headers, body, signal, send }, { tenant })
  }
}
