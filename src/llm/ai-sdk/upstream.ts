/** The model's side of a call: what is sent, what it cost, and what of the reply is the caller's alone. */

import { denied, type Negative } from '../../base/results.ts'
import type { Call } from '../../engine/call.ts'
import { Run } from '../../engine/run.ts'
import { spend } from '../../layers/builtin.ts'
import { isDenial, unsent } from '../fetch/record.ts'
import { ageOf, forwarded, HIT, withStatus } from '../fetch/replies.ts'
import { withoutOurs } from '../fetch/request-headers.ts'
import type { HeaderMap } from '../fetch/types.ts'
import type { Usage } from '../providers/index.ts'
import { countOf, objectOf } from '../providers/json.ts'
import { providerNamedIn } from '../providers/routes.ts'
import type { Exchange, Input } from './site.ts'
import type { Embedded, Generated, Headers, Params, Traffic } from './types.ts'

/** The parameters as they were keyed. The signal is the computation's, so that one caller's abort ends no other's wait. */
export function paramsOf<P extends Params>(input: Input, exchange: Exchange, run: Run): P {
  const { providerOptions, params } = exchange
  run.dependsOn(...input.entities)
  return {
    ...input.params,
    providerOptions,
    headers: params.headers && withoutOurs(params.headers),
    abortSignal: run.signal,
  } as P
}

/** A refusal of the credentials is kept for its own caller. Any other error is thrown on, hidden from the ledger. */
export function asDenial(error: unknown, exchange: Exchange): Negative {
  if (!isDenial({ status: Number(objectOf(error).statusCode) })) unsent(error)
  exchange.denial = error
  return denied({ source: 'upstream_error' })
}

/** The result with `Cache-Status`, and with the raw traffic if it was this caller's own. */
export function withTraffic<R extends Traffic>(result: R, traffic: Traffic | undefined, status: string, age = 0): R {
  const headers = withStatus({ age: String(age), ...traffic?.response?.headers } as HeaderMap, status)
  return Object.assign(result, traffic, { response: { ...result.response, ...traffic?.response, headers } })
}

export function answered<R extends Traffic>(result: R, call: Call, exchange: Exchange): R {
  if (call.status !== 'hit')
    return withTraffic(result, call.computed ? exchange.traffic : undefined, forwarded(call, 200))
  // A hit's result is a fresh copy, so it is filled in where it is.
  const own: { response?: { headers?: Headers } } = result
  own.response ??= {}
  own.response.headers = { age: String(ageOf(call)), 'cache-status': HIT }
  return result
}

/** Reports an answer's cost to a computation, if there is one, and the provider's own caching to the listeners. */
export async function book(exchange: Exchange, answer: Traffic, callerOrRun: unknown): Promise<void> {
  const { site, tenant, task, model, identity } = exchange
  const usage = usageOf(answer as Generated | Embedded)
  if (usage === undefined) return
  const { prices, sellerAt } = await site.prices()
  const provider = providerNamedIn(`${model.provider} ${model.modelId}`)
  const seller = sellerAt(identity.alias.url) ?? provider
  const { model: name, usd, savedUsd } = prices.bill(seller, [answer.response?.modelId, model.modelId], usage) ?? {}
  const trace = Run.frameOf(callerOrRun)?.trace
  // A `cachedFetch` or gateway under the model has counted the spend. Here it is only what a hit will save.
  if (answer.response?.headers?.['cache-status']?.includes('sameworld')) {
    if (trace && usd !== undefined) trace.nestedUsd = (trace.nestedUsd ?? 0) + usd
    return
  }
  if (usd !== undefined) spend(site.engine, callerOrRun, exchange, usd)
  if ('embeddings' in answer) return
  const { inputTokens, readTokens, writtenTokens } = usage
  const measured = { provider, model: name ?? model.modelId, inputTokens, readTokens, writtenTokens, savedUsd }
  site.engine.events.emit({ type: 'prefix', tenant, task, ...measured })
}

function usageOf({ usage = {} }: Generated | Embedded): Usage | undefined {
  const { inputTokens, outputTokens, raw } = 'tokens' in usage ? { inputTokens: { total: usage.tokens } } : usage
  if (!Number.isFinite(inputTokens?.total)) return undefined
  const { cache_creation, prompt_tokens_details, input_tokens_details = prompt_tokens_details } = objectOf(raw)
  const long =
    objectOf(cache_creation).ephemeral_1h_input_tokens ??
    objectOf(objectOf(input_tokens_details).cache_write_tokens_details).ttl_12h_tokens
  const writtenTokens = countOf(inputTokens?.cacheWrite)
  return {
    inputTokens: countOf(inputTokens?.total),
    readTokens: countOf(inputTokens?.cacheRead),
    writtenTokens,
    writtenLongTokens: Math.min(writtenTokens, countOf(long)),
    outputTokens: countOf(outputTokens?.total),
  }
}
