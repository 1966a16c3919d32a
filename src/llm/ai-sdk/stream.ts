import { hasCode } from '../../base/errors.ts'
import { incomplete, type Negative } from '../../base/results.ts'
import type { Call } from '../../engine/call.ts'
import type { Run } from '../../engine/run.ts'
import { builtinStream, payloadOf } from '../../layers/builtin.ts'
import { startStream } from '../../layers/stream.ts'
import { Unsent, unsent } from '../fetch/record.ts'
import { checkReached, settle } from './generate.ts'
import { gathered, saidIn } from './judge.ts'
import { languagePassReason } from './pass-reasons.ts'
import type { Exchange, Input, Operation } from './site.ts'
import type { Generated, LanguageParams, Part, Streamed, Traffic } from './types.ts'
import { answered, asDenial, paramsOf } from './upstream.ts'

export const streaming: Operation<LanguageParams, Streamed> = {
  kind: 'stream',
  // `compute` has judged the answer by the time that it ends, and says so itself if it is not whole.
  define: (engine, name, definition) =>
    builtinStream(engine, name, { ...definition, compute, complete: () => true, same }),
  passReason: languagePassReason,

  async lookUp(task, exchange, input, options) {
    const { call, live } = await startStream(exchange.site.engine, task, exchange.caller, input, options)
    if (live) return answered<Streamed>({ stream: liveStream(call, live) }, call, exchange)
    checkReached(call)
    // A call's own stream is not live only if it had no part at all.
    const parts = call.computed ? [] : call.served?.state === 'found' && (call.served.copy() as Part[] | undefined)
    return parts ? answered<Streamed>({ stream: storedStream(parts) }, call, exchange) : undefined
  },

  async send({ model }, params, book) {
    const result = await model.doStream(params)
    const noted: Part[] = []
    const measure = new TransformStream<Part, Part>({
      async transform(part, controller) {
        if (part.type === 'response-metadata' || part.type === 'finish') noted.push(part)
        if (part.type === 'finish') await book(answerOf(noted, result))
        controller.enqueue(part)
      },
    })
    return { ...result, stream: result.stream.pipeThrough(measure) }
  },
}

const same = (a: Part[], b: Part[]) => saidIn(a) === saidIn(b)

function answerOf(parts: readonly Part[], { response }: Traffic): Generated {
  const answer = gathered(parts)
  return { ...answer, response: { ...response, ...answer.response } }
}

async function* compute(input: Input, run: Run): AsyncGenerator<Part, Negative | undefined> {
  const exchange = payloadOf(run) as Exchange
  const params = paramsOf<LanguageParams>(input, exchange, run)
  let result: Streamed
  try {
    result = await exchange.model.doStream(params)
  } catch (error) {
    return asDenial(error, exchange)
  }
  const { stream, ...traffic } = result
  exchange.traffic = traffic
  const reader = stream.getReader()
  const cancel = () => void reader.cancel(run.signal.reason).catch(() => {})
  // A model may ignore the signal.
  run.signal.addEventListener('abort', cancel, { once: true })
  const parts: Part[] = []
  try {
    while (!run.signal.aborted) {
      const { done, value } = await reader.read().catch(unsent)
      if (done) break
      parts.push(value)
      yield value
    }
  } finally {
    cancel()
  }
  const obstacle = await settle(exchange, answerOf(parts, traffic), params, run)
  return obstacle === undefined ? undefined : incomplete({ source: obstacle })
}

/** It closes once the answer is stored. One that is not whole is passed on as it came. */
function liveStream(call: Call, live: AsyncIterableIterator<unknown>): ReadableStream<Part> {
  return new ReadableStream({
    async pull(controller) {
      try {
        const { done, value } = await live.next()
        if (done) controller.close()
        else controller.enqueue(value as Part)
      } catch (error) {
        if (hasCode(error, 'incomplete') && call.served?.state === 'incomplete') controller.close()
        else throw error instanceof Unsent ? error.cause : error
      }
    },
    cancel: async () => void (await live.return?.()),
  })
}

function storedStream(parts: readonly Part[]): ReadableStream<Part> {
  return new ReadableStream({
    start(controller) {
      for (const part of parts) controller.enqueue(part)
      controller.close()
    },
  })
}
