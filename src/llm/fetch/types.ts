/** Names are in lower case. */
export type HeaderMap = Readonly<Record<string, string>>

export type Body = string | Uint8Array

/** A request to a provider, with no `Request` object around it. */
export interface ProviderRequest {
  /** In upper case. */
  readonly method: string
  /** The upstream's own URL. */
  readonly url: string
  readonly headers: HeaderMap
  /** It must not be edited while the request is under way. */
  readonly body: Body | undefined
  readonly signal?: AbortSignal | undefined
  /** Sends it upstream in place of the `fetch` option, for a request with more to it, such as a streamed upload. */
  readonly send?: ((outgoing: Outgoing) => Promise<Response>) | undefined
}

/** What goes upstream. */
export interface Outgoing {
  readonly headers: HeaderMap
  readonly body: Body | undefined
  readonly signal: AbortSignal | undefined
}

export interface Reply {
  readonly status: number
  /** Without `Set-Cookie`, which only `upstream` has. */
  readonly headers: Record<string, string>
  /** Leaving an iterable early, even before its first chunk, ends the upstream call unless another caller reads it. */
  readonly body: Uint8Array | AsyncIterable<Uint8Array> | undefined
  /** The provider's response, when the call was made for this very request. Its body is taken. */
  readonly upstream?: Response | undefined
}
