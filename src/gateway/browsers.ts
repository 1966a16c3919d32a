/** Keeps out the pages of other sites, which a browser lets send requests to a port on its own machine. */
import type { HeaderMap } from '../llm/fetch/types.ts'
import { Refusal } from './refusal.ts'

/** No outside DNS server can point one of these at the gateway. */
const UNBINDABLE = /^((.+\.)?localhost|\d+\.\d+\.\d+\.\d+|\[[\da-f:.]+\])$/

/** `hosts` are further names by which the gateway is reached, or `*` for any. */
export function checkHost(host: string | undefined, hosts: readonly string[]): void {
  const name = host?.replace(/:\d*$/, '').toLowerCase() ?? ''
  if (UNBINDABLE.test(name) || hosts.includes('*') || hosts.some((known) => known.toLowerCase() === name)) return
  throw new Refusal(403, 'unknown_host', "The Host header is not one of this gateway's names. Add it to `hosts`.")
}

export function checkSameSite(headers: HeaderMap, host: string | undefined): void {
  const { origin, 'sec-fetch-site': site } = headers
  const isOwn =
    site === undefined
      ? origin === undefined || origin.replace(/^https?:\/\//, '') === host
      : site === 'same-origin' || site === 'none'
  if (!isOwn) throw new Refusal(403, 'cross_site', "The gateway takes no requests from other sites' pages.")
}
