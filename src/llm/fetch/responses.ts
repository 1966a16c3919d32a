/** A reply as a `Response`. */
import { parseExactly } from '../../base/parse-json.ts'
import { standIn } from './stand-in.ts'
import type { Reply } from './types.ts'

/** Lets a short stream finish and be stored though nobody reads it, while a long one still feels backpressure. */
const READ_AHEAD_BYTES = 64 * 1024
const NO_BODY = [204, 205, 304]
const decoder = new TextDecoder()

/** Elsewhere a response may be handed to the runtime itself, which takes only its own. */
const isNode = ((globalThis as { navigator?: { userAgent: string } }).navigator?.userAgent ?? 'Node').startsWith('Node')

export function responseOf(reply: Reply, url: string): Response {
  const { body, upstream } = reply
  if (isNode && body instanceof Uint8Array && !upstream)
    return new LightResponse(reply, body, url) as unknown as Response
  const response = realResponse(reply)
  for (const cookie of upstream?.headers.getSetCookie() ?? []) response.headers.append('set-cookie', cookie)
  const redirected = upstream?.redirected === true
  return Object.defineProperties(response, { url: { value: upstream?.url || url }, redirected: { value: redirected } })
}

function realResponse({ status, headers, body, upstream }: Reply): Response {
  const init = { status, headers, statusText: upstream?.statusText ?? '' }
  if (body === undefined || NO_BODY.includes(status)) return new Response(null, init)
  return new Response(body instanceof Uint8Array || body instanceof ReadableStream ? body : streamOf(body), init)
}

function streamOf(body: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array> {
  const chunks = body[Symbol.asyncIterator]()
  let failure: { error: unknown } | undefined
  let isCancelled = false
  return new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        try {
          if (failure) throw failure.error
          const { done, value } = await chunks.next()
          if (isCancelled) return
          if (done) controller.close()
          else controller.enqueue(value)
        } catch (error) {
          // A stream that fails drops its queue, so the failure waits until the client has read what came before it.
          failure = { error }
          if (controller.desiredSize === READ_AHEAD_BYTES) throw error
        }
      },
      async cancel() {
        isCancelled = true
        await chunks.return?.()
      },
    },
    { highWaterMark: READ_AHEAD_BYTES, size: (chunk) => chunk.length },
  )
}

/**
 * On Node a real `Response` builds a web stream for its body, which takes several times as long as the whole of a hit.
 * This one gives text and JSON straight from the bytes, and builds the real one only for whatever else is asked of it.
 */
class LightResponse {
  readonly #reply: Reply
  readonly #bytes: Uint8Array
  readonly #url: string
  #headers: Headers | undefined
  #real: Response | undefined
  #wasRead = false

  constructor(reply: Reply, bytes: Uint8Array, url: string) {
    this.#reply = reply
    this.#bytes = bytes
    this.#url = url
  }

  get status(): number {
    return this.#reply.status
  }

  get ok(): boolean {
    return this.status >= 200 && this.status < 300
  }

  get statusText(): string {
    return this.status === 200 ? 'OK' : ''
  }

  get url(): string {
    return this.#url
  }

  get headers(): Headers {
    this.#headers ??= new Headers(this.#reply.headers)
    return this.#headers
  }

  get bodyUsed(): boolean {
    return this.#real?.bodyUsed ?? this.#wasRead
  }

  async text(): Promise<string> {
    return this.#isUntouched() ? this.#take() : this.#made().text()
  }

  async json(): Promise<unknown> {
    return this.#isUntouched() ? parseExactly(this.#take()) : this.#made().json()
  }

  #isUntouched(): boolean {
    return this.#real === undefined && !this.#wasRead
  }

  #take(): string {
    this.#wasRead = true
    return decoder.decode(this.#bytes)
  }

  #made(): Response {
    if (this.#real) return this.#real
    this.#real = new Response(this.#bytes, { status: this.status, statusText: this.statusText, headers: this.headers })
    if (this.#wasRead) void this.#real.arrayBuffer()
    return this.#real
  }

  static {
    standIn(LightResponse.prototype, Response.prototype, (light) => light.#made())
  }
}
