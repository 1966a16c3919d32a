import { z } from 'zod'
import { operatorViewer, tenantViewer, type Viewer, type Whose } from '../../admin/viewer.ts'
import type { Cache } from '../../cache.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Explanation } from '../../engine/explain.ts'
import type { HeaderMap } from '../../llm/fetch/types.ts'
import type { BodyLimits } from '../body.ts'
import { Refusal } from '../refusal.ts'

/** A tenant is known by a token, or by the provider key that it brought. */
export type Identity =
  { readonly role: 'operator' } | { readonly role: 'tenant'; readonly tenant: string; readonly key?: string }

export interface RequestToExplain {
  readonly path: string
  readonly headers: HeaderMap
  readonly body: string
}

/** What the API needs of the proxy, where there is one. */
export interface ProxyLink {
  readonly upstreams: readonly { readonly name: string; readonly provider: string; readonly holdsKey: boolean }[]
  readonly limits: BodyLimits
  /** The tenant of a provider key that its provider accepts. */
  tenantOfKey(key: string, upstream: string | undefined): Promise<string | undefined>
  explain(request: RequestToExplain, tenant: string, key: string | undefined): Promise<Explanation[]>
}

export interface Asking {
  readonly cache: Cache
  readonly engine: Engine
  readonly proxy: ProxyLink | undefined
  readonly identity: Identity
}

/** One route. Its validation and its part of the OpenAPI document are both made from this. */
export interface Operation<Query extends z.ZodObject = z.ZodObject, Body extends z.ZodType = z.ZodType> {
  readonly id: string
  /** With `:name` for a member of `query` that stands in the path. */
  readonly path: string
  readonly summary: string
  readonly operatorOnly?: true
  readonly query: Query
  /** An operation with a body is a POST. */
  readonly body?: Body
  readonly reply: z.ZodType
  run(asking: Asking, query: z.output<Query>, body: z.output<Body>): Promise<object>
}

export const operation = <Query extends z.ZodObject, Body extends z.ZodType>(given: Operation<Query, Body>) =>
  given as unknown as Operation

export const name = z.string().min(1).max(1024)

const WHOSE = {
  tenant: name.optional().describe("Whose data. The operator's default is all; a tenant may name only itself."),
  shared: z.literal('true').optional().describe('The shared entries alone. For the operator.'),
  upstream: name.optional().describe('When the bearer is a provider key: the upstream that it is for.'),
}

export const queryOf = <Shape extends z.ZodRawShape>(shape: Shape) => z.strictObject({ ...WHOSE, ...shape })

export interface Named {
  readonly tenant?: string | undefined
  readonly shared?: 'true' | undefined
}

export function whoseOf({ identity }: Asking, { tenant, shared }: Named): Whose {
  if (identity.role === 'tenant') {
    if (shared || (tenant ?? identity.tenant) !== identity.tenant) throw operatorOnly()
    return { tenant: identity.tenant }
  }
  if (shared && tenant !== undefined) throw new Refusal(400, 'invalid_option', 'Give `tenant` or `shared`, not both.')
  return tenant !== undefined ? { tenant } : shared ? { shared: true } : { all: true }
}

/** A tenant goes through the cache's `authorize`, and does not see what varies by user. */
export function viewerOf(asking: Asking, named: Named): Viewer {
  const whose = whoseOf(asking, named)
  return asking.identity.role === 'tenant' ? tenantViewer(asking.engine, whose) : operatorViewer(asking.engine, whose)
}

export const operatorOnly = () =>
  new Refusal(403, 'operator_only', "This reaches beyond one tenant, so it needs the operator's token.")
