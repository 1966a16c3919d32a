/** The headers that the cache adds (RFC 9211), and its own refusals. */
import { Buffer } from 'node:buffer'
import type { ErrorCode, SameworldError } from '../../base/errors.ts'
import type { Call } from '../../engine/call.ts'
import type { Entry } from '../../engine/entry.ts'
import { liveStatusOf } from '../../layers/stream.ts'
import { type Route, routeOf } from '../providers/index.ts'
import type { HeaderMap, Reply } from './types.ts'

export const HIT = 'sameworld; hit'

/** These describe the bytes on the wire, which `fetch` has already decoded. */
const WIRE = ['content-encoding', 'content-length', 'transfer-encoding', 'connection', 'keep-alive', 'set-cookie']
const SHARED = ['content-type', 'retry-after', 'retry-after-ms', 'x-should-retry']
const STALE = ['expired', 'invalidated', 'clock_lost', 'marks_pruned']
const SERVER_FAULTS: readonly ErrorCode[] = ['store_unavailable', 'upstream_unavailable', 'erased']

/** The upstream's headers, for the caller whose request it answered. */
export function ownHeaders(response: Response): Record<string, string> {
  return Object.fromEntries([...response.headers].filter(([name]) => !WIRE.includes(name)))
}

/** The few that other callers get. Request ids, cookies and rate limits belong to the first. */
export function sharedHeaders({ headers, status }: Response): HeaderMap {
  return Object.fromEntries(
    [...headers].filter(([name]) => (status === 200 ? name === SHARED[0] : SHARED.includes(name))),
  )
}

/** Ours goes last in the list, as the cache nearest the caller. */
export function withStatus(headers: HeaderMap, status: string): Record<string, string> {
  const before = headers['cache-status']
  return { age: '0', ...headers, 'cache-status': before ? `${before}, ${status}` : status }
}

export const bypassed = (why: string) => `sameworld; fwd=bypass; detail=${why}`

/** For a call that was no hit, finished or not. `forward` replaces `miss`. */
export function forwarded(call: Call, upstreamStatus: number, forward = 'miss'): string {
  const { cache, reason = 'cold' } = call.status ? { cache: call.status, reason: call.reason } : liveStatusOf(call)
  if (cache === 'bypass') return bypassed(reason)
  const cause = call.changes[0]?.reason ?? ''
  const fwd = `sameworld; fwd=${call.options.refresh ? 'request' : STALE.includes(cause) ? 'stale' : forward}`
  const collapsed = cache === 'joined' ? '; collapsed' : ''
  if (upstreamStatus !== 200) return `${fwd}; fwd-status=${upstreamStatus}${collapsed}; detail=upstream_error`
  return `${fwd}${collapsed}; detail=${call.served?.source ?? reason}`
}

/** In whole seconds, by the authority's time. */
export const ageOf = (call: Call) =>
  Math.max(0, Math.floor((call.now - (call.served as Entry).provenance.producedAt) / 1000))

/** For one answer made of several lookups. `computed` says whether any of them went upstream for this caller. */
export function batchStatus(calls: readonly Call[]): { status: string; age: number; computed: boolean } {
  const missed = calls.find((call) => call.computed) ?? calls.find((call) => call.status !== 'hit')
  const hits = calls.filter((call) => call.status === 'hit')
  return {
    status: missed ? forwarded(missed, 200, hits.length > 0 ? 'partial' : 'miss') : HIT,
    age: hits.reduce((oldest, call) => Math.max(oldest, ageOf(call)), 0),
    computed: missed?.computed === true,
  }
}

/** A response rather than an exception, which an SDK would retry and then report as a connection error. */
export function refusal(error: SameworldError, url: string, isOnlyIfCached: boolean): Reply {
  const { code } = error
  // Clients that ignore `x-should-retry` still retry no 400. HTTP fixes 504 for `only-if-cached`.
  let status = SERVER_FAULTS.includes(code) ? 503 : 400
  if (code === 'denied') status = 403
  if (code === 'replay_miss' && isOnlyIfCached) status = 504
  const route = routeOf(url) ?? (routeOf('/completions') as Route)
  return {
    status,
    headers: {
      'content-type': 'application/json',
      'x-should-retry': String(status === 503),
      'cache-status': `sameworld; detail=${code}`,
    },
    body: Buffer.from(JSON.stringify(route.errorBody(status, code, `sameworld: ${error.message}`))),
  }
}
