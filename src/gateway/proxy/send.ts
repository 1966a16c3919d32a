/** The one place from which a request leaves for an upstream. */
import { bypassed, ownHeaders, withStatus } from '../../llm/fetch/replies.ts'
import type { Outgoing, Reply } from '../../llm/fetch/types.ts'
import type { Settings } from '../options.ts'
import { Refusal } from '../refusal.ts'
import type { Upstream } from './upstreams.ts'

export type Send = (method: string, url: string, outgoing: Outgoing, timeout?: number) => Promise<Response>

/** It follows no redirect, since that would take the key to a host that the operator never named. */
export function senderOf({ fetch = (url, init) => globalThis.fetch(url, init), upstreamTimeout }: Settings): Send {
  return async (method, url, { headers, body, signal }, timeout = upstreamTimeout) => {
    signal?.throwIfAborted()
    const own = new AbortController()
    signal?.addEventListener('abort', () => own.abort(signal.reason), { once: true })
    const timer = setTimeout(() => own.abort(), timeout)
    try {
      return await fetch(url, { method, headers, body, signal: own.signal, redirect: 'manual' })
    } catch (error) {
      if (signal?.aborted) throw error
      if (own.signal.aborted) throw new Refusal(504, 'upstream_timeout', `The upstream was silent for ${timeout} ms.`)
      throw unreachable(error)
    } finally {
      clearTimeout(timer)
    }
  }
}

export const unreachable = (cause: unknown) =>
  new Refusal(502, 'upstream_unreachable', 'The upstream cannot be reached.', cause)

/** The upstream's answer to a request that the cache never saw. */
export function relayed(response: Response, why: string): Reply {
  const headers = withStatus(ownHeaders(response), bypassed(why))
  return { status: response.status, headers, body: response.body ?? undefined, upstream: response }
}

/** Cancelling fails only for a body that has already failed. */
export const discard = (response: Response) => void response.body?.cancel().catch(() => {})

/** Gemini answers a bad key with 400 or 403, and names it in the body. */
export async function refusesKey({ provider }: Upstream, response: Response): Promise<boolean> {
  if (provider !== 'gemini' || (response.status !== 400 && response.status !== 403)) return response.status === 401
  return /API.key|CONSUMER_SUSPENDED/i.test(
    await response
      .clone()
      .text()
      .catch(() => ''),
  )
}
