/** Hands a request of Node's own server to the proxy, and writes the reply. */

import { Buffer } from 'node:buffer'
import { once } from 'node:events'
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Socket } from 'node:net'
import type { MaybePromise } from '../base/maybe.ts'
import { HIT } from '../llm/fetch/replies.ts'
import type { HeaderMap } from '../llm/fetch/types.ts'
import { type BodyLimits, cutShort, tooLarge, tooSlow } from './body.ts'
import type { ProviderProxy } from './proxy/index.ts'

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

export async function throughProxy(
  proxy: ProviderProxy,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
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
