/** Embeddings are cached for each value, and only the misses reach the model. */
import { incomplete, type NotFound, unavailable } from '../../base/results.ts'
import type { LookupOptions } from '../../engine/call.ts'
import { notFoundError, resultOf } from '../../engine/present.ts'
import type { Run } from '../../engine/run.ts'
import type { Task } from '../../engine/task.ts'
import { builtinTask, payloadOf } from '../../layers/builtin.ts'
import { lookupEach } from '../../layers/handle.ts'
import { equal } from '../../value/equal.ts'
import { batchStatus } from '../fetch/replies.ts'
import { noteSnapshot } from '../fetch/snapshots.ts'
import { objectOf, objectsOf, textOf } from '../providers/json.ts'
import { checkReached } from './generate.ts'
import { embeddingPassReason } from './pass-reasons.ts'
import type { Exchange, Input, Operation } from './site.ts'
import type { Embedded, EmbeddingParams } from './types.ts'
import { asDenial, book, paramsOf, withTraffic } from './upstream.ts'

interface ValueInput extends Input {
  readonly value: string
}

interface Share {
  readonly vector: readonly number[]
  /** Its part of the call's tokens, by length. */
  readonly tokens: number | undefined
  readonly warnings: Embedded['warnings']
  readonly snapshot: string | undefined
}

export const embedding: Operation<EmbeddingParams, Embedded> = {
  kind: 'embed',
  define: (engine, name, definition) => builtinTask(engine, name, { ...definition, computeMany, same }),
  passReason: embeddingPassReason,
  lookUp: async (task, exchange, input, options) =>
    (await lookUp(task, exchange, input, options)) ?? lookUp(task, exchange, input, { ...options, maxAge: 0 }),
  async send({ model }, params, book) {
    const result = await model.doEmbed(params)
    await book(result)
    return result
  },
}

const same = (a: Share, b: Share) => equal(a.vector, b.vector)

async function computeMany(misses: readonly ValueInput[], run: Run): Promise<unknown> {
  const exchange = payloadOf(run) as Exchange
  const values = misses.map(({ value }) => value)
  const params = { ...paramsOf(misses[0] as Input, exchange, run), values }
  let result: Embedded
  try {
    result = await exchange.model.doEmbed(params)
  } catch (error) {
    return asDenial(error, exchange)
  }
  const { embeddings, usage, warnings, ...traffic } = result
  exchange.traffic = traffic
  await book(exchange, result, run)
  // Too few or too many vectors could not be put on their values.
  if (embeddings.length !== values.length || embeddings.some((vector) => !vector?.length)) {
    return unavailable({ source: 'malformed' })
  }
  const snapshot = textOf(objectOf(result.response?.body).model)
  const obstacle = await noteSnapshot(run, exchange.identity.alias, snapshot)
  const length = values.reduce((sum, value) => sum + value.length + 1, 0)
  return inOrder(result).map((vector, index) => {
    const tokens = usage && (usage.tokens * ((values[index] as string).length + 1)) / length
    const value: Share = { vector, tokens, warnings, snapshot }
    return obstacle === undefined ? value : incomplete({ source: obstacle, value })
  })
}

/** OpenAI's format numbers its results and need not sort them, but the SDK's providers take them as they come. */
function inOrder({ embeddings, response }: Embedded): Embedded['embeddings'] {
  const data = objectsOf(objectOf(response?.body).data)
  const isShuffled = data.length === embeddings.length && data.some(({ index = 0 }, at) => index !== at)
  if (!isShuffled || !data.every((item, at) => equal(embeddings[at], item.embedding))) return embeddings
  const sorted = data.toSorted((a, b) => Number(a.index ?? 0) - Number(b.index ?? 0))
  return sorted.map((item) => item.embedding as number[])
}

async function lookUp(task: Task, exchange: Exchange, input: Input, options: LookupOptions) {
  const { values, ...params } = input.params as EmbeddingParams
  const places = new Map<string, number>()
  const order = values.map((value) => places.get(value) ?? places.set(value, places.size).size - 1)
  const inputs = Array.from(places.keys(), (value): ValueInput => ({ ...input, params, value }))
  const calls = await lookupEach(exchange.site.engine, task, exchange.caller, inputs, options, (call) => call)
  calls.forEach(checkReached)
  const failed = calls.find(({ served }) => served?.value === undefined)
  if (failed) throw notFoundError(task.name, resultOf(failed) as NotFound<unknown>)

  const shares = calls.map((call) => call.served?.value as Share)
  // Vectors from two snapshots cannot be compared, and a miss may have just shown that the hits are old.
  if (shares.some(({ snapshot }) => snapshot !== shares[0]?.snapshot)) return undefined
  const tokens = shares.reduce((sum, share) => sum + (share.tokens ?? Number.NaN), 0)
  const result: Embedded = {
    embeddings: order.map((place) => (shares[place] as Share).vector.slice()),
    usage: Number.isNaN(tokens) ? undefined : { tokens: Math.round(tokens) },
    warnings: shares[0]?.warnings?.length ? structuredClone(shares[0].warnings) : [],
  }
  const { status, age, computed } = batchStatus(calls)
  return withTraffic(result, computed ? exchange.traffic : undefined, status, age)
}
