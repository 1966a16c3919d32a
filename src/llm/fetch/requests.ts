/** The arguments of `fetch` as a plain request, and back. */
import { routeOf } from '../providers/index.ts'
import type { Settings } from './options.ts'
import { standIn } from './stand-in.ts'
import type { Body, HeaderMap, ProviderRequest } from './types.ts'

type Input = string | URL | Request

function headerMapOf(given: RequestInit['headers']): HeaderMap {
  const headers: Record<string, string> = {}
  const isIterable = given !== undefined && given !== null && Symbol.iterator in given
  for (const [name, value] of isIterable ? (given as Iterable<[string, string]>) : Object.entries(given ?? {})) {
    const lower = name.toLowerCase()
    headers[lower] = Object.hasOwn(headers, lower) ? `${headers[lower]}, ${value}` : String(value)
  }
  return headers
}

/** Uploads and other routes keep their bodies as they are. A promise only where a body has to be read. */
export function requestOf(
  input: Input,
  init: RequestInit | undefined,
  fetch: Settings['fetch'],
): ProviderRequest | Promise<ProviderRequest> {
  const whole = typeof input === 'object' && 'url' in input ? input : undefined
  const url = whole?.url ?? String(input)
  const method = (init?.method ?? whole?.method ?? 'GET').toUpperCase()
  const headers = headerMapOf(init?.headers ?? whole?.headers)
  const signal = init?.signal ?? whole?.signal
  const withBody = (body: Body | undefined): ProviderRequest => ({
    method,
    url,
    headers,
    body,
    signal,
    send(outgoing) {
      const sent = { ...init, ...outgoing, body: outgoing.body ?? init?.body }
      // The upstream may look at the `Request` alone, and the given one has our headers and a body that was read.
      return fetch(whole instanceof Request ? new Request(whole, sent) : (whole ?? url), sent)
    },
  })
  const body = init?.body ?? whole?.body
  if (typeof body === 'string') return withBody(body)
  const isForm = body instanceof FormData || body instanceof URLSearchParams
  if (!body || isForm || method !== 'POST' || routeOf(url) === undefined) return withBody(undefined)
  if (body instanceof Blob && body.type && !headers['content-type'])
    Object.assign(headers, { 'content-type': body.type })
  return new Response(body).arrayBuffer().then((bytes) => withBody(new Uint8Array(bytes)))
}

/** What a `caller` function gets. Most only look at the URL or a header, which needs no real `Request`. */
export class LightRequest {
  readonly #request: ProviderRequest
  #headers: Headers | undefined
  #real: Request | undefined

  constructor(request: ProviderRequest) {
    this.#request = request
  }

  get url(): string {
    return this.#request.url
  }

  get method(): string {
    return this.#request.method
  }

  get headers(): Headers {
    this.#headers ??= new Headers(this.#request.headers)
    return this.#headers
  }

  static {
    standIn(LightRequest.prototype, Request.prototype, (light) => {
      const { url, method, headers, body, signal } = light.#request
      light.#real ??= new Request(url, { method, headers, body, signal })
      return light.#real
    })
  }
}
