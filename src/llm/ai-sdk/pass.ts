import { bypassed } from '../fetch/replies.ts'
import { withoutOurs } from '../fetch/request-headers.ts'
import { goAround } from '../go-around.ts'
import type { Exchange, Operation } from './site.ts'
import type { Params, Traffic } from './types.ts'
import { book, withTraffic } from './upstream.ts'

/** Takes a call around the cache. `why` is a code. */
export async function passAround<P extends Params, R extends Traffic>(
  operation: Operation<P, R>,
  exchange: Exchange,
  why: string,
): Promise<R> {
  const { site, caller, task, params } = exchange
  const { onlyIfCached } = exchange.directives
  const { economics } = site.settings.definition
  const abortSignal = await goAround(site.engine, caller, {
    task,
    why,
    onlyIfCached,
    economics,
    signal: params.abortSignal,
  })
  const sent = { ...params, headers: params.headers && withoutOurs(params.headers), abortSignal }
  const result = await operation.send(exchange, sent, (answer) => book(exchange, answer, caller))
  return withTraffic({ ...result }, { response: result.response }, bypassed(why))
}
