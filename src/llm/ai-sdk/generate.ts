import { incomplete } from '../../base/results.ts'
import type { Call } from '../../engine/call.ts'
import { lookup } from '../../engine/lookup.ts'
import type { Run } from '../../engine/run.ts'
import { builtinTask, payloadOf } from '../../layers/builtin.ts'
import { checkAnswered } from '../fetch/replay.ts'
import { noteSnapshot } from '../fetch/snapshots.ts'
import { flawOf, saidIn } from './judge.ts'
import { languagePassReason } from './pass-reasons.ts'
import type { Exchange, Input, Operation } from './site.ts'
import type { Generated, LanguageParams } from './types.ts'
import { answered, asDenial, book, paramsOf } from './upstream.ts'

export const generating: Operation<LanguageParams, Generated> = {
  kind: 'generate',
  define: (engine, name, definition) => builtinTask(engine, name, { ...definition, compute, same }),
  passReason: languagePassReason,
  lookUp: (task, { site, caller }, input, options) => lookup(site.engine, task, caller, input, options, present),
  async send({ model }, params, book) {
    const result = await model.doGenerate(params)
    await book(result)
    return result
  },
}

const same = (a: Generated, b: Generated) => saidIn(a.content) === saidIn(b.content)

async function compute(input: Input, run: Run): Promise<unknown> {
  const exchange = payloadOf(run) as Exchange
  const params = paramsOf<LanguageParams>(input, exchange, run)
  let result: Generated
  try {
    result = await exchange.model.doGenerate(params)
  } catch (error) {
    return asDenial(error, exchange)
  }
  const { request, response, ...answer } = result
  const { body: _body, ...metadata } = response ?? {}
  exchange.traffic = { ...(request !== undefined && { request }), response }
  // Each caller gets headers of its own, and filling in a field is quicker than adding one.
  const value = { ...answer, response: { ...metadata, headers: undefined } }
  const obstacle = await settle(exchange, result, params, run)
  return obstacle === undefined ? value : incomplete({ source: obstacle, value })
}

/** Books an answer's cost and snapshot. Gives the reason when it may not be stored. */
export async function settle(exchange: Exchange, answer: Generated, params: LanguageParams, run: Run) {
  const flaw = flawOf(answer, params)
  await book(exchange, answer, run)
  if (flaw === 'upstream_error') return flaw
  const obstacle = await noteSnapshot(run, exchange.identity.alias, answer.response?.modelId)
  return flaw ?? obstacle
}

/** Throws what the call met, unless it is an answer that was merely not stored. */
export function checkReached(call: Call): void {
  checkAnswered(call)
  if (call.computed && call.served?.state === 'denied') throw (call.options.payload as Exchange).denial
}

function present(call: Call): Generated | undefined {
  checkReached(call)
  const value = call.served?.copy() as Generated | undefined
  return value && answered(value, call, call.options.payload as Exchange)
}
