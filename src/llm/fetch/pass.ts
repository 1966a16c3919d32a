/** Requests that go around the cache. */
import { spend } from '../../layers/builtin.ts'
import { goAround } from '../go-around.ts'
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
  const { why, isReadable, onlyIfCached } = passing
  const { economics } = site.settings.definition
  const signal = await goAround(site.engine, caller, { task, why, onlyIfCached, economics, signal: request.signal })
  const upstream = await (isReadable ? exchange.ask(signal) : exchange.send(signal))
  const headers = withStatus(ownHeaders(upstream), bypassed(why))
  const length = upstream.headers.get('content-length')
  if (length !== null && !upstream.headers.has('content-encoding')) headers['content-length'] = length
  const body = isReadable && upstream.status === 200 ? measured(exchange, upstream, caller) : upstream.body
  return { status: upstream.status, headers, body: body ?? undefined, upstream }
}

/** The provider's prompt cache matters most to the requests that ours cannot serve. */
function measured(exchange: Exchange, upstream: Response, caller: unknown): AsyncIterable<Uint8Array> {
  const { route, expected, keyed, body: asked } = exchange.read
  const body = new JudgedBody(upstream, { route, expected, streams: asksForStream(route, keyed.url, asked) })
  let accounted: Promise<void> | undefined
  const finish = () => {
    body.cancel()
    accounted ??= exchange.account(body.answer.end()).then((usd) => {
      if (usd !== undefined) spend(exchange.site.engine, caller, exchange, usd)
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
