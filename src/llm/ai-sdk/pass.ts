import { SameworldError } from '../../base/errors.ts'
import { askerOf, Run } from '../../engine/run.ts'
import { passThrough } from '../../layers/builtin.ts'
import { bypassed } from '../fetch/replies.ts'
import type { Exchange, Operation } from './site.ts'
import type { Params, Traffic } from './types.ts'
import { book, withoutOurs, withTraffic } from './upstream.ts'

/** Takes a call around the cache. `why` is a code. */
export async function passAround<P extends Params, R extends Traffic>(
  operation: Operation<P, R>,
  exchange: Exchange,
  why: string,
): Promise<R> {
  const { site, caller, tenant, task, params } = exchange
  const { engine } = site
  if (engine.mode === 'replay' || exchange.directives.onlyIfCached) {
    await engine.authorizer.demand(askerOf(engine, caller).caller, task, 'read')
    const fix = why === 'variety' ? 'Record it with cacheVariety: true.' : "It needs mode 'on' and no only-if-cached."
    throw new SameworldError('replay_miss', `This call is never cached (${why}), and may not reach the model. ${fix}`)
  }
  await passThrough(engine, caller, task, why)
  if (why === 'variety' && engine.mode !== 'off') {
    const message =
      `Task '${task}' asks for variety (a temperature above 0 with no seed), so it was not cached. ` +
      'Set cacheVariety: true to reuse one answer, or give each repeat a sample number to keep several.'
    engine.events.warn(tenant, task, why, message)
  }
  const signals = [params.abortSignal, Run.frameOf(caller)?.cancellation.signal].filter((given) => given !== undefined)
  const abortSignal = signals.length > 1 ? AbortSignal.any(signals) : signals[0]
  const sent = { ...params, headers: withoutOurs(params.headers), abortSignal }
  const result = await operation.send(exchange, sent, (answer) => book(exchange, answer, caller))
  return withTraffic({ ...result }, { response: result.response }, bypassed(why))
}
