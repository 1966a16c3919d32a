/** Requests that go around the cache. */
import { SameworldError } from '../../base/errors.ts'
import { askerOf, Run } from '../../engine/run.ts'
import { passThrough } from '../../layers/builtin.ts'
import { JudgedBody, leavable } from './bodies.ts'
import type { Exchange } from './exchange.ts'
import { asksForStream } from './question.ts'
import { bypassed, ownHeaders, withStatus } from './replies.ts'
import type { Reply } from './types.ts'

export interface Passing {
  /** A code. */
  readonly why: string
  /** Whether it is a known API's request, whose usage can be measured. */
  readonly isReadable: boolean
  readonly onlyIfCached: boolean
}

export async function pass(exchange: Exchange, caller: unknown, passing: Passing): Promise<Reply> {
  const { site, request, task } = exchange
  const { engine } = site
  const { why, isReadable } = passing
  if (engine.mode === 'replay' || passing.onlyIfCached) {
    await engine.authorizer.demand(askerOf(engine, caller).caller, task, 'read')
    const fix = why === 'variety' ? 'Record it with cacheVariety: true.' : "It needs mode 'on' and no only-if-cached."
    throw new SameworldError('replay_miss', `This request is never cached (${why}), and may not go upstream. ${fix}`)
  }
  await passThrough(engine, caller, task, why)
  if (why === 'variety' && engine.mode !== 'off') engine.events.warn(exchange.tenant, task, why, varietyWarning(task))

  const signals = [request.signal, Run.frameOf(caller)?.cancellation.signal].filter((given) => given !== undefined)
  const signal = signals.length > 1 ? AbortSignal.any(signals) : signals[0]
  const upstream = await (isReadable ? exchange.ask(signal) : exchange.send(signal))
  const headers = withStatus(ownHeaders(upstream), bypassed(why))
  const length = upstream.headers.get('content-length')
  if (length !== null && !upstream.headers.has('content-encoding')) headers['content-length'] = length
  const body = isReadable && upstream.status === 200 ? measured(exchange, upstream, caller) : upstream.body
  return { status: upstream.status, headers, body: body ?? undefined, upstream }
}

const varietyWarning = (task: string) =>
  `Task '${task}' sent a request that asks for variety (a temperature above 0 with no seed, or n above 1), so it was ` +
  'not cached. Set cacheVariety: true to reuse one answer, or give each repeat a sample number to keep several.'

/** The provider's prompt cache matters most to the requests that ours cannot serve. */
function measured(exchange: Exchange, upstream: Response, caller: unknown): AsyncIterable<Uint8Array> {
  const { route, expected, keyed, body: asked } = exchange.read
  const body = new JudgedBody(upstream, { route, expected, streams: asksForStream(route, keyed.url, asked) })
  let accounted: Promise<void> | undefined
  const finish = () => {
    body.cancel()
    accounted ??= exchange.account(body.answer.end()).then((usd) => {
      if (usd !== undefined) Run.frameOf(caller)?.trace.spend(usd)
    })
    return accounted
  }
  async function* chunks() {
    try {
      for (let bytes = await body.read(); bytes; bytes = await body.read()) yield bytes
    } finally {
      await finish()
    }
  }
  return leavable(chunks(), finish)
}
