/** The computation behind a missed request: it calls the upstream, and yields what comes back. */
import { deferred } from '../../base/maybe.ts'
import { denied, incomplete, type Negative, unavailable } from '../../base/results.ts'
import type { Run } from '../../engine/run.ts'
import { sha256 } from '../../key/encode.ts'
import { payloadOf } from '../../layers/builtin.ts'
import type { Verdict } from '../providers/index.ts'
import { fitSchemas } from '../providers/outputs.ts'
import { JudgedBody } from './bodies.ts'
import type { Exchange } from './exchange.ts'
import type { Question } from './question.ts'
import { ownHeaders, sharedHeaders } from './replies.ts'
import { noteSnapshot } from './snapshots.ts'
import type { HeaderMap, Reply } from './types.ts'

/** What is keyed. */
export interface FetchInput {
  readonly url: string
  /** Hashes. */
  readonly body: string
  readonly headers: string
  /** Keyed, or a request could be served an entry that its own entities do not reach. */
  readonly entities: readonly string[]
  /** The hash of one input of a batch. */
  readonly input?: string
}

export interface Payload {
  readonly exchange: Exchange
  readonly question: Question
}

export interface Head {
  readonly status: number
  readonly headers: HeaderMap
}

/** The bytes that follow it end the answer. Readers keep them back until the answer is stored. */
export interface Closing {
  /** The hash of what the answer says. */
  readonly said: string
  readonly isStorable: boolean
}

export type Chunks = readonly [Head, ...(Uint8Array | Closing)[]]

/** How long the upstream has to end its body once the answer looks finished. It normally does so at once. */
const CLOSING_GRACE_MS = 250
const LATE = Symbol('late')

/** What `fetch` threw may quote a URL or a header, so the ledger gets this in its place, and the caller its `cause`. */
export class Unsent extends Error {}

export function unsent(cause: unknown): never {
  throw new Unsent('The request to the provider failed before any response.', { cause })
}

export const isDenial = ({ status }: { status: number }) => status === 401 || status === 403

export async function wholeReply(response: Response): Promise<Reply & { body: Uint8Array }> {
  const body = new Uint8Array(await response.arrayBuffer())
  return { status: response.status, headers: ownHeaders(response), body, upstream: response }
}

export async function* record(input: FetchInput, run: Run): AsyncGenerator<Chunks[number], Negative | undefined> {
  const { exchange, question } = payloadOf(run) as Payload
  run.dependsOn(...input.entities)
  const response = await exchange.ask(run.signal).catch(unsent)
  if (isDenial(response)) {
    exchange.ownReply = await wholeReply(response)
    return denied({ source: 'upstream_error' })
  }
  const body = new JudgedBody(response, question)
  const held: Uint8Array[] = []
  // An upstream `fetch` of the user's own may ignore the signal.
  run.signal.addEventListener('abort', () => body.cancel(), { once: true })
  try {
    yield { status: response.status, headers: sharedHeaders(response) }
    yield* untilClosing(body, held, exchange)
  } catch (error) {
    await charge(run, exchange, body.answer.end())
    yield* held
    throw error
  } finally {
    body.cancel()
  }
  if (response.status !== 200) return unavailable({ source: 'upstream_error' })
  const verdict = body.answer.end()
  const obstacle = await settle(run, { exchange, question }, verdict)
  yield { said: sha256(verdict.said), isStorable: obstacle === undefined }
  yield* held
  return obstacle === undefined ? undefined : incomplete({ source: obstacle })
}

/**
 * Yields bytes as they arrive, but leaves in `held` those from the stop reason on. A client may hang up as soon as it
 * sees them, and by then the answer has to be stored.
 */
async function* untilClosing(body: JudgedBody, held: Uint8Array[], exchange: Exchange): AsyncGenerator<Uint8Array> {
  const { progress } = body.answer
  let grace: { over: Promise<typeof LATE>; cancel(): void } | undefined
  let reading: Promise<Uint8Array | undefined> | undefined
  try {
    for (;;) {
      reading ??= body.read()
      const bytes = await (grace ? Promise.race([reading, grace.over]) : reading)
      if (bytes === undefined || (bytes === LATE && progress.ended)) return
      if (bytes !== LATE) {
        reading = undefined
        held.push(bytes)
      }
      if (bytes !== LATE && (progress.finished || progress.ended)) {
        if (grace) continue
        const { promise: over, resolve } = deferred<typeof LATE>()
        grace = { over, cancel: exchange.site.engine.host.after(CLOSING_GRACE_MS, () => resolve(LATE)) }
      } else {
        grace?.cancel()
        grace = undefined
        yield* held.splice(0)
      }
    }
  } finally {
    grace?.cancel()
  }
}

async function charge(run: Run, exchange: Exchange, verdict: Verdict): Promise<void> {
  const usd = await exchange.account(verdict)
  if (usd !== undefined) run.cost({ usd })
}

/** Books an answer's cost and snapshot. Gives the reason when it may not be stored. */
export async function settle(run: Run, { exchange, question }: Payload, verdict: Verdict): Promise<string | undefined> {
  await charge(run, exchange, verdict)
  const isAnswer = verdict.flaw !== 'upstream_error' && verdict.flaw !== 'malformed'
  const obstacle = isAnswer ? await noteSnapshot(run, question, verdict.model) : undefined
  const schemas = question.route.schemas?.(exchange.read.body)
  return verdict.flaw ?? (schemas && !fitSchemas(verdict.outputs, schemas) ? 'invalid_output' : obstacle)
}

const saidIn = (chunks: Chunks) => chunks.find((chunk) => 'said' in chunk)?.said

export const saySame = (a: Chunks, b: Chunks) => saidIn(a) === saidIn(b)
