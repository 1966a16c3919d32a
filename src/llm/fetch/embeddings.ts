/** Embeddings are cached for each input, and only the misses go upstream. */
import { Buffer } from 'node:buffer'
import { denied, incomplete, unavailable } from '../../base/results.ts'
import type { LookupOptions } from '../../engine/call.ts'
import type { Run } from '../../engine/run.ts'
import type { Task } from '../../engine/task.ts'
import { payloadOf } from '../../layers/builtin.ts'
import { lookupEach } from '../../layers/handle.ts'
import { readAnswer } from '../providers/index.ts'
import type { BatchFormat } from '../providers/types.ts'
import { combine, divide, type Share, withoutIndex } from './embedding-text.ts'
import { bodyText } from './question.ts'
import { type FetchInput, isDenial, type Payload, settle, unsent, wholeReply } from './record.ts'
import { checkAnswered, ownReply } from './replay.ts'
import { batchStatus, ownHeaders, withStatus } from './replies.ts'
import type { Reply } from './types.ts'

interface Embedding extends Share {
  readonly snapshot: string | undefined
  readonly contentType: string
}

export const areSameVector = (a: Embedding, b: Embedding) => withoutIndex(a) === withoutIndex(b)

export async function embedMisses(misses: readonly FetchInput[], run: Run): Promise<unknown> {
  const { exchange, question } = payloadOf(run) as Payload
  const { route, inputs: hashes = [] } = question
  const format = route.batch as BatchFormat
  const { body } = exchange.read
  const byHash = new Map(format.inputsOf(body).map((input, index) => [hashes[index], input]))
  const inputs = misses.map(({ input }) => byHash.get(input))
  const isAll = misses.length === hashes.length
  run.dependsOn(...(misses[0]?.entities ?? []))

  const part = isAll ? undefined : JSON.stringify({ ...body, [format.inputField]: inputs })
  const reply = await wholeReply(await exchange.send(run.signal, part).catch(unsent))
  if (reply.status !== 200) {
    exchange.ownReply = reply
    return (isDenial(reply) ? denied : unavailable)({ source: 'upstream_error' })
  }
  const text = bodyText(reply.body)
  const verdict = readAnswer(route, text, inputs.length)
  const obstacle = await settle(run, { exchange, question }, verdict)
  const weights = inputs.map((input) => JSON.stringify(input).length)
  const shares = verdict.flaw ? undefined : divide(text, format.resultField, weights)
  if (shares === undefined) {
    // An answer to part of the request would put vectors on the wrong inputs.
    if (isAll) exchange.ownReply = reply
    return unavailable({ source: verdict.flaw ?? 'malformed' })
  }
  return shares.map((share) => {
    const value = {
      ...share,
      snapshot: verdict.model,
      contentType: reply.headers['content-type'] ?? 'application/json',
    }
    return obstacle === undefined ? value : incomplete({ source: obstacle, value })
  })
}

/** Gives nothing when no one answer can be made of the parts. */
export async function embed(
  task: Task,
  caller: unknown,
  input: FetchInput,
  options: LookupOptions,
): Promise<Reply | undefined> {
  const { exchange, question } = options.payload as Payload
  const hashes = question.inputs as readonly string[]
  const distinct = [...new Set(hashes)]
  const inputs = distinct.map((hash) => ({ ...input, input: hash }))
  const calls = await lookupEach(exchange.site.engine, task, caller, inputs, options, (call) => call)
  calls.forEach(checkAnswered)
  const failed = calls.find(({ served }) => served?.value === undefined)
  if (failed) return ownReply(exchange, calls.find((call) => call.computed && !call.served?.value) ?? failed)

  const byHash = new Map(calls.map((call, index) => [distinct[index], call.served?.value as Embedding]))
  const embeddings = hashes.map((hash) => byHash.get(hash) as Embedding)
  const { snapshot, contentType } = embeddings[0] as Embedding
  // Vectors from two snapshots cannot be compared, and a miss may have just shown that the hits are old.
  if (embeddings.some((embedding) => embedding.snapshot !== snapshot)) return undefined

  const { status, age, computed } = batchStatus(calls)
  const upstream = computed ? exchange.response : undefined
  const headers = { ...(upstream ? ownHeaders(upstream) : { 'content-type': contentType }), age: String(age) }
  return {
    status: 200,
    headers: withStatus(headers, status),
    body: Buffer.from(combine(embeddings, question.route.provider === 'openai')),
    upstream,
  }
}
