/** Who a request says it is from, before the provider has confirmed it. */
import { createHmac, randomBytes } from 'node:crypto'
import type { Engine } from '../../engine/engine.ts'
import { directivesOf } from '../../llm/fetch/request-headers.ts'
import type { HeaderMap } from '../../llm/fetch/types.ts'
import { type Scope, SHARED_SCOPE, SYSTEM_SCOPE } from '../../tenancy/scope.ts'
import type { Target } from '../proxy/targets.ts'
import type { Upstream } from '../proxy/upstreams.ts'
import { createVault } from './records.ts'

/**
 * All that might have made the provider accept a request. Acceptance is tied to the whole of it, so a valid key in
 * one header cannot vouch for a revoked one in another, nor one organization for another.
 */
export interface Papers {
  readonly upstream: Upstream
  readonly keys: readonly string[]
  readonly headers: HeaderMap
  readonly query: readonly string[]
  /** Equal for equal papers. */
  readonly text: string
}

export interface Claim {
  readonly papers: Papers
  readonly tenant: string
  readonly scope: Scope
  /** Of the record that says when these papers were last accepted. */
  readonly name: string
}

const SECRET_NAME = 'g/secret'
const ACCEPTANCE_PREFIX = 'g/key/'

/** They shape the answer, and admit nobody. */
const BEHAVIOUR = new Set(['anthropic-version', 'anthropic-beta', 'openai-beta'])
const isBehaviour = (pair: string) => /^(alt|beta|api-version)=/.test(pair)

export function papersOf(upstream: Upstream, keys: readonly string[], headers: HeaderMap, query: string[]): Papers {
  // None of these can hold a line end.
  let text = `${upstream.name}\n${query.join('&')}`
  for (const name in headers) text += `\n${name}:${headers[name]}`
  return { upstream, keys, headers, query, text }
}

export function papersIn(given: HeaderMap, keys: readonly string[], { upstream, query, core }: Target): Papers {
  const headers: Record<string, string> = {}
  for (const name of directivesOf(given, core.settings).keyed.sort()) {
    if (!BEHAVIOUR.has(name)) headers[name] = given[name] as string
  }
  return papersOf(upstream, keys, headers, query.length > 0 ? query.filter((pair) => !isBehaviour(pair)) : [])
}

/** The same for every gateway on the store. It is read afresh, since a store that loses its data gets a new one. */
export async function secretOf(engine: Engine): Promise<Uint8Array> {
  const vault = await createVault(engine, SYSTEM_SCOPE)
  const held = await vault.get<{ secret: Uint8Array }>(SECRET_NAME)
  if (typeof held === 'object') return held.secret
  // Its clock shows an operator's invalidation to a request whose tenant does not exist yet.
  await createVault(engine, SHARED_SCOPE)
  const made = { secret: Uint8Array.from(randomBytes(32)) }
  return ((await vault.update<typeof made>(SECRET_NAME, (first) => first ?? made, { durable: true })) ?? made).secret
}

/** A key is a different tenant at each upstream, or a server that accepts any key could vouch for it. */
export async function claimOf(engine: Engine, papers: Papers): Promise<Claim> {
  const secret = await secretOf(engine)
  const { upstream, keys, text } = papers
  const hash = (of: unknown) => createHmac('sha256', secret).update(JSON.stringify(of)).digest('hex')
  const tenant = `${upstream.name}-${hash([upstream.url, keys]).slice(0, 24)}`
  return { papers, tenant, scope: engine.scopes.of(tenant), name: ACCEPTANCE_PREFIX + hash([tenant, text]) }
}
