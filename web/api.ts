/** The HTTP API, as the page sees it. */
import type { EntryDetail } from '../src/admin/entries.ts'
import type { Lineage, LineageStep } from '../src/admin/lineage.ts'
import type { Holdings } from '../src/admin/stats.ts'
import type { Figures, Site, SiteWindow } from '../src/economics/sites.ts'
import type { Mode } from '../src/engine/engine.ts'
import type { LedgerRecord } from '../src/engine/ledger.ts'
import type { ProxyLink } from '../src/gateway/api/operation.ts'
import type { Page } from '../src/gateway/api/pages.ts'

/** How many items each long list has lost. */
export type Cut<T> = T & { readonly omitted?: Readonly<Record<string, number>> }

export type Entry = Cut<EntryDetail>
export type Run = Cut<Omit<LedgerRecord, 'steps'> & { readonly stepCount: number }>
export type Trail = Cut<Omit<Lineage, 'steps'> & { readonly steps: readonly Cut<LineageStep>[] }>
export type SiteSummary = Omit<Site, 'windows'>

export interface Me {
  readonly role: 'operator' | 'tenant'
  readonly tenant: string | null
  readonly mode: Mode
  readonly store: string
  readonly upstreams: ProxyLink['upstreams']
}

export interface Stats extends Holdings {
  readonly tenantCount: number
  readonly siteCount: number
  readonly totals: Figures
  readonly windows: readonly SiteWindow[]
}

interface Replies {
  me: Me
  tenants: Page<string>
  stats: Stats
  sites: Page<SiteSummary>
  site: Site
  entries: Page<Entry>
  ledger: Page<Run>
  [entry: `entries/${string}`]: Entry
  [lineage: `lineage/${string}`]: Trail
}

export type Query = Readonly<Record<string, string | number | undefined>>
export type Target = { readonly key: string } | { readonly task: string } | { readonly entity: string }

export class ApiError extends Error {
  /** 0 when there was no answer. */
  readonly status: number

  constructor(status: number, message: string) {
    super(message)
    this.status = status
  }
}

/** Where the app is mounted, with a final slash. */
export const BASE = location.origin + location.pathname.replace(/\/?$/, '/')

export function searchOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value || value === 0 ? [[name, String(value)]] : []))
  return given.length > 0 ? `?${new URLSearchParams(given)}` : ''
}

export class Api {
  readonly #token: string
  readonly #signal: AbortSignal
  readonly #onRefused: () => void

  constructor(token: string, signal: AbortSignal, onRefused = () => {}) {
    this.#token = token
    this.#signal = signal
    this.#onRefused = onRefused
  }

  get<Path extends keyof Replies>(path: Path, query: Query = {}): Promise<Replies[Path]> {
    return this.#send(path + searchOf(query), { signal: this.#signal })
  }

  /** With no tenant, it reaches all that the token does. Leaving the page does not call it off. */
  invalidate(target: Target, tenant: string | undefined): Promise<unknown> {
    return this.#send(`invalidate${searchOf({ tenant })}`, { method: 'POST', body: JSON.stringify(target) })
  }

  async #send<T>(path: string, init: RequestInit): Promise<T> {
    const headers = { authorization: `Bearer ${this.#token}`, 'content-type': 'application/json' }
    const response = await fetch(`${BASE}api/${path}`, { ...init, headers }).catch(() => {
      throw new ApiError(0, 'The server cannot be reached. Check that it is still running.')
    })
    if (response.ok) return response.json()
    if (response.status === 401) this.#onRefused()
    // A proxy in front answers its own errors, in any format.
    const body = await response.json().catch(() => undefined)
    throw new ApiError(response.status, body?.error?.message ?? `The server answered with status ${response.status}.`)
  }
}
