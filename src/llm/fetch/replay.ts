/** Turns the chunks of an answer, stored or still arriving, into a reply. */
import { Buffer } from 'node:buffer'
import { hasCode, SameworldError } from '../../base/errors.ts'
import type { Call } from '../../engine/call.ts'
import type { Entry } from '../../engine/entry.ts'
import { leavable } from './bodies.ts'
import type { Exchange } from './exchange.ts'
import { type Chunks, type Closing, type Head, type Payload, Unsent } from './record.ts'
import { ageOf, forwarded, HIT, ownHeaders, withStatus } from './replies.ts'
import type { Reply } from './types.ts'

type Arriving = AsyncGenerator<Uint8Array | Closing>

const isBytes = (chunk: unknown) => chunk instanceof Uint8Array

/** Throws what the call met, unless it is an upstream answer that was merely not stored. */
export function checkAnswered(call: Call): void {
  const { served } = call
  if (served?.state === 'error') throw served.value instanceof Unsent ? served.value.cause : served.value
  if (served !== undefined) return
  const action = call.options.refresh ? "'read' or 'write' (Cache-Control: no-cache needs both)" : "'read'"
  throw new SameworldError('denied', `authorize refused ${action} on '${call.task.name}' for this caller.`)
}

export function storedReply(call: Call): Reply {
  const chunks = (call.served as Entry).value as Chunks
  const { status, headers: stored } = chunks[0]
  const headers: Record<string, string> = {
    'cache-status': call.status === 'hit' ? HIT : forwarded(call, status),
    age: String(ageOf(call)),
    'sameworld-key': call.address.key,
  }
  // Spreading would cost a tenth of a hit.
  const type = stored['content-type']
  if (type !== undefined) headers['content-type'] = type
  return { status, headers, body: Buffer.concat(chunks.filter(isBytes)) }
}

export function ownReply({ ownReply }: Exchange, call: Call): Reply | undefined {
  return ownReply && { ...ownReply, headers: withStatus(ownReply.headers, forwarded(call, ownReply.status)) }
}

/** A stream is passed on as it comes. Any other body is gathered first, so that the headers can name its flaw. */
export async function liveReply(call: Call, live: AsyncIterableIterator<unknown>): Promise<Reply> {
  const { exchange, question } = call.options.payload as Payload
  const { status, headers } = (await live.next()).value as Head
  const chunks = untilStored(call, live)
  const upstream = call.computed ? exchange.response : undefined
  const streams = status === 200 && (question.streams || headers['content-type']?.includes('event-stream'))
  const body = streams ? leavable(streamOf(chunks), () => live.return?.()) : await gather(chunks, call)
  const given = withStatus(upstream ? ownHeaders(upstream) : headers, forwarded(call, status))
  return { status, headers: { ...given, 'sameworld-key': call.address.key }, body, upstream }
}

async function* untilStored(call: Call, live: AsyncIterable<unknown>): Arriving {
  try {
    yield* live as Arriving
  } catch (error) {
    // The engine throws for a result that it did not store. To the client that is the upstream's answer, as it came.
    const isAnswer = call.served !== undefined && hasCode(error, 'incomplete', 'upstream_unavailable')
    if (!isAnswer || call.served?.state === 'error') throw error
  }
}

async function restOf(chunks: Arriving): Promise<Uint8Array[]> {
  const rest: Uint8Array[] = []
  for await (const chunk of chunks) if (isBytes(chunk)) rest.push(chunk)
  return rest
}

async function* streamOf(chunks: Arriving): AsyncGenerator<Uint8Array> {
  for await (const chunk of chunks) {
    if (isBytes(chunk)) yield chunk
    else yield* await restOf(chunks)
  }
}

async function gather(chunks: Arriving, call: Call): Promise<Reply['body']> {
  const received: Uint8Array[] = []
  try {
    for (let step = await chunks.next(); !step.done; step = await chunks.next()) {
      if (isBytes(step.value)) received.push(step.value)
      else if (step.value.isStorable) {
        // The bytes need not wait for the store. Only the end of the body does.
        const rest = restOf(chunks)
        const { exchange, question } = call.options.payload as Payload
        exchange.site.landings.add(call.tenant, question, rest)
        return followedBy(received, () => rest)
      }
    }
    return Buffer.concat(received)
  } catch (error) {
    if (call.served?.state !== 'error') throw error
    // The connection broke after the headers, which a client learns from reading the body.
    return followedBy(received, () => Promise.reject(error))
  }
}

async function* followedBy(first: Uint8Array[], rest: () => Promise<Uint8Array[]>): AsyncGenerator<Uint8Array> {
  yield* first
  yield* await rest()
}
