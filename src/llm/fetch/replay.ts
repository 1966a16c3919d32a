/** Turns the chunks of an answer, stored or still arriving, into a reply. */
import { Buffer } from 'node:buffer'
import { hasCode, SameworldError } from '../../base/errors.ts'
import type { Call } from '../../engine/call.ts'
import type { Entry } from '../../engine/entry.ts'
import { leavable } from './bodies.ts'
import type { Exchange } from './exchange.ts'
import type { Chunks, Head, Payload } from './record.ts'
import { ageOf, forwarded, HIT, ownHeaders, withStatus } from './replies.ts'
import type { Reply } from './types.ts'

const isBytes = (chunk: unknown) => chunk instanceof Uint8Array

/** Throws what the call met, unless it is an upstream answer that was merely not stored. */
export function checkAnswered(call: Call): void {
  const { served } = call
  if (served?.state === 'error') throw served.value
  if (served !== undefined) return
  const action = call.options.refresh ? "'read' or 'write' (Cache-Control: no-cache needs both)" : "'read'"
  throw new SameworldError('denied', `authorize refused ${action} on '${call.task.name}' for this caller.`)
}

export function storedReply(call: Call): Reply {
  const chunks = (call.served as Entry).value as Chunks
  const [{ status, headers }] = chunks
  return {
    status,
    headers: {
      ...headers,
      'cache-status': call.status === 'hit' ? HIT : forwarded(call, status),
      age: String(ageOf(call)),
      'sameworld-key': call.address.key,
    },
    body: Buffer.concat(chunks.filter(isBytes)),
  }
}

export function ownReply({ ownReply }: Exchange, call: Call): Reply | undefined {
  return ownReply && { ...ownReply, headers: withStatus(ownReply.headers, forwarded(call, ownReply.status)) }
}

/** A stream is passed on as it comes. Any other body is gathered, so that it is stored once the reply is given. */
export async function liveReply(call: Call, live: AsyncIterableIterator<unknown>): Promise<Reply> {
  const { exchange, question } = call.options.payload as Payload
  const { status, headers } = (await live.next()).value as Head
  const bytes = bytesOf(call, live)
  const upstream = call.computed ? exchange.response : undefined
  const streams = status === 200 && (question.streams || headers['content-type']?.includes('event-stream'))
  const body = streams ? leavable(bytes, () => live.return?.()) : await gather(bytes, call)
  const given = withStatus(upstream ? ownHeaders(upstream) : headers, forwarded(call, status))
  return { status, headers: { ...given, 'sameworld-key': call.address.key }, body, upstream }
}

async function* bytesOf(call: Call, live: AsyncIterable<unknown>): AsyncGenerator<Uint8Array> {
  let closing: Uint8Array[] | undefined
  try {
    for await (const chunk of live) {
      if (!isBytes(chunk)) closing = []
      else if (closing) closing.push(chunk)
      else yield chunk
    }
  } catch (error) {
    // The engine throws for a result that it did not store. To the client that is the upstream's answer, as it came.
    const isAnswer = call.served !== undefined && hasCode(error, 'incomplete', 'upstream_unavailable')
    if (!isAnswer || call.served?.state === 'error') throw error
  }
  if (closing?.length) yield new Uint8Array(Buffer.concat(closing))
}

async function gather(bytes: AsyncIterable<Uint8Array>, call: Call): Promise<Reply['body']> {
  const received: Uint8Array[] = []
  try {
    for await (const chunk of bytes) received.push(chunk)
    return Buffer.concat(received)
  } catch (error) {
    if (call.served?.state !== 'error') throw error
    // The connection broke after the headers, which a client learns from reading the body.
    return (async function* () {
      yield* received
      throw error
    })()
  }
}
