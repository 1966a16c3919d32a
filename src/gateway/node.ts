/** Serves a gateway, or any app, on Node. */
import { Buffer } from 'node:buffer'
import { once } from 'node:events'
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http'
import type { AddressInfo, Socket } from 'node:net'
import { getRequestListener } from '@hono/node-server'
import type { MaybePromise } from '../base/maybe.ts'
import { HIT } from '../llm/fetch/replies.ts'
import type { HeaderMap } from '../llm/fetch/types.ts'
import { proxyOf } from './app.ts'
import { type BodyLimits, cutShort, tooLarge, tooSlow } from './body.ts'
import type { ProviderProxy } from './proxy/index.ts'

export interface Listening {
  readonly url: string
  /** Takes no more connections, and lets the requests under way finish for `drainFor` milliseconds at most. */
  close(drainFor?: number): Promise<void>
}

interface App {
  fetch(request: Request): Response | Promise<Response>
}

const HEADERS_TIMEOUT_MS = 10_000
/** Longer than clients and load balancers keep a connection, so that they close it first. */
const KEEP_ALIVE_MS = 65_000

export async function listen(app: App, { port, host }: { port: number; host: string }): Promise<Listening> {
  const proxy = proxyOf(app)
  const throughApp = getRequestListener((request) => app.fetch(request), { overrideGlobalObjects: false })
  const timeouts = {
    headersTimeout: HEADERS_TIMEOUT_MS,
    // A slow body is refused before this. It ends one that keeps coming after its refusal.
    requestTimeout: HEADERS_TIMEOUT_MS + Math.ceil(proxy?.limits.timeout ?? 30_000),
    keepAliveTimeout: KEEP_ALIVE_MS,
    connectionsCheckingInterval: 1000,
  }
  const server = createServer(timeouts, (request, response) => {
    const { url = '' } = request
    if (!server.listening) response.shouldKeepAlive = false
    // Making a `Request` and a `Response` takes longer than a hit. The proxy refuses a target that is no path.
    if (proxy && (url[0] !== '/' || proxy.targets.upstreamAt(url))) {
      throughProxy(proxy, request, response).catch(() => response.destroy())
    } else void throughApp(request, response)
  })
  await once(server.listen({ port, host, backlog: 4096 }), 'listening')

  const { address, port: bound } = server.address() as AddressInfo
  const name = address === '0.0.0.0' || address === '::' ? '127.0.0.1' : address
  return {
    url: `http://${name.includes(':') ? `[${name}]` : name}:${bound}`,
    async close(drainFor = 30_000) {
      const sweeping = setInterval(() => server.closeIdleConnections(), 50)
      const deadline = setTimeout(() => server.closeAllConnections(), drainFor)
      await new Promise((closed) => server.close(closed))
      clearInterval(sweeping)
      clearTimeout(deadline)
    },
  }
}

/** A signal is dear to make, so the hits on one connection share one. */
const connections = new WeakMap<Socket, { spare: AbortController | undefined; inUse: Set<AbortController> }>()

function connectionOf(socket: Socket) {
  const known = connections.get(socket)
  if (known) return known
  const connection = { spare: undefined, inUse: new Set<AbortController>() }
  connections.set(socket, connection)
  socket.once('close', () => {
    for (const leaving of connection.inUse) leaving.abort()
  })
  return connection
}

let turn: Promise<void> | undefined

/**
 * Requests that arrive in one turn of the event loop are answered together. Small bodies are whole by then, they share
 * the reading of a token or key, and their replies wake a client once.
 */
function endOfTurn(): Promise<void> {
  turn ??= new Promise((resolve) =>
    setImmediate(() => {
      turn = undefined
      resolve()
    }),
  )
  return turn
}

async function throughProxy(proxy: ProviderProxy, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const connection = connectionOf(request.socket)
  const leaving = connection.spare ?? new AbortController()
  connection.spare = undefined
  connection.inUse.add(leaving)
  await endOfTurn()
  const { status, headers, body } = await proxy.handle({
    method: request.method as string,
    target: request.url as string,
    host: request.headers.host,
    headers: request.headers as HeaderMap,
    signal: leaving.signal,
    readBody: (limits) => bodyOf(request, limits),
  })
  if (status === 408) response.shouldKeepAlive = false
  if (body === undefined || body instanceof Uint8Array) {
    if (body) headers['content-length'] = String(body.length)
    response.writeHead(status, headers).end(body)
  } else await pour(body, response.writeHead(status, headers), leaving.signal)
  connection.inUse.delete(leaving)
  // A call that went upstream may have left listeners on it.
  if (headers['cache-status'] === HIT) connection.spare = leaving
}

function bodyOf(request: IncomingMessage, limits: BodyLimits): MaybePromise<Uint8Array> {
  if (request.complete && !request.destroyed && request.readableLength <= limits.maxBytes) {
    return request.read() ?? new Uint8Array()
  }
  return new Promise((resolve, reject) => {
    if (Number(request.headers['content-length']) > limits.maxBytes) throw tooLarge(limits)
    if (request.destroyed) throw cutShort()
    const chunks: Buffer[] = []
    let size = 0
    const timer = setTimeout(() => fail(tooSlow(limits)), limits.timeout)
    const take = (chunk: Buffer) => {
      size += chunk.length
      if (size > limits.maxBytes) fail(tooLarge(limits))
      else chunks.push(chunk)
    }
    // The rest is read and dropped, or a client that is still sending would never see the refusal.
    const fail = (refusal: Error) => {
      clearTimeout(timer)
      request.off('data', take)
      chunks.length = 0
      reject(refusal)
    }
    request.on('data', take)
    request.on('error', () => fail(cutShort()))
    request.on('end', () => {
      clearTimeout(timer)
      resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks))
    })
  })
}

/** Reads no faster than the client does. */
async function pour(body: AsyncIterable<Uint8Array>, response: ServerResponse, signal: AbortSignal): Promise<void> {
  response.flushHeaders()
  try {
    for await (const chunk of body) {
      if (!response.write(chunk)) await once(response, 'drain', { signal })
    }
    response.end()
  } catch {
    // What did arrive goes out first. With no last chunk after it, the client knows that it is not whole.
    if (response.socket) response.socket.destroySoon()
    else response.destroy()
  }
}

interface Dispatcher {
  dispatch(options: object, handler: unknown): boolean
}

/** Node's `fetch`, with `limit` in place of its five minutes of silence, which a reasoning model can exceed. */
export function patientFetch(limit: number): (url: string, init: RequestInit) => Promise<Response> {
  const dispatcher: Dispatcher = {
    dispatch(options, handler) {
      const shared = (version: number) => Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${version}`))
      const usual: Dispatcher = shared(2) ?? shared(1)
      return usual.dispatch({ ...options, headersTimeout: 0, bodyTimeout: Math.ceil(limit) }, handler)
    },
  }
  return (url, init) => fetch(url, { ...init, dispatcher } as RequestInit)
}
