import { z } from 'zod'
import { MODES } from '../../base/choices.ts'
import { Vault } from '../../engine/vault.ts'
import { Refusal } from '../refusal.ts'
import { name, operation, queryOf, whoseOf } from './operation.ts'
import * as shapes from './shapes.ts'
import { IN_A_LIST, shown } from './shown.ts'

const whoAmI = operation({
  id: 'whoAmI',
  path: '/me',
  summary: 'Who the bearer is, and what this server does.',
  query: queryOf({}).pick({ upstream: true }),
  reply: z.object({
    role: z.enum(['operator', 'tenant']),
    tenant: z.string().nullable(),
    mode: z.enum(MODES),
    store: z.string(),
    upstreams: z
      .array(z.object({ name: z.string(), provider: z.string(), holdsKey: z.boolean() }))
      .describe('Empty where no requests are proxied.'),
  }),
  run: async ({ identity, engine, proxy }) => ({
    role: identity.role,
    tenant: identity.role === 'tenant' ? identity.tenant : null,
    mode: engine.mode,
    store: engine.store.authority.name,
    upstreams: proxy?.upstreams ?? [],
  }),
})

const invalidate = operation({
  id: 'invalidate',
  path: '/invalidate',
  summary: 'Invalidates, and answers once that is recorded. The operator reaches all tenants unless it names one.',
  query: queryOf({}).omit({ shared: true }),
  body: z.union(
    [
      z.strictObject({ entity: z.union([name, z.array(name).min(1).max(10_000)]) }),
      z.strictObject({ task: name }),
      z.strictObject({ key: shapes.key }),
      z.strictObject({ all: z.literal(true) }),
    ],
    'Give exactly one of {"entity": "order:42"} (or a list), {"task": "name"}, {"key": "…"} and {"all": true}',
  ),
  reply: z.object({ invalidated: z.literal(true) }),
  async run(asking, query, target) {
    const { cache, engine, identity } = asking
    const whose = whoseOf(asking, query)
    if (!('tenant' in whose)) await cache.admin.invalidate(target)
    else if (identity.role === 'tenant' || (await Vault.open(engine, engine.scopes.of(whose.tenant)))) {
      await cache.invalidate({ tenant: whose.tenant, operator: identity.role === 'operator' }, target)
    } else throw new Refusal(404, 'not_found', 'This store has no such tenant. /api/tenants lists them.')
    return { invalidated: true }
  },
})

const MOST_EXPLAINED = 2048

const explainRequest = operation({
  id: 'explainRequest',
  path: '/explain',
  summary: 'Why a provider request would hit or miss. It is not sent. A batch gets one explanation for each input.',
  query: queryOf({}).omit({ shared: true }),
  body: z.strictObject({
    path: z.string().max(8192).describe('As the gateway would get it, such as /openai/v1/chat/completions.'),
    headers: z
      .record(z.string(), z.string())
      .default({})
      .describe("Those that join the key, such as anthropic-version. A provider key defaults to the bearer's."),
    body: z.union([z.string(), z.record(z.string(), z.unknown())]),
  }),
  reply: z.object({ explanations: z.array(shapes.explanation), omitted: z.number().optional() }),
  async run(asking, query, { path, headers, body }) {
    const { proxy, identity } = asking
    if (proxy === undefined) throw new Refusal(501, 'no_proxy', 'Only a gateway that proxies can explain a request.')
    const whose = whoseOf(asking, query)
    if (!('tenant' in whose)) throw new Refusal(400, 'invalid_option', 'Give `tenant`: whose request it would be.')
    const request = {
      path,
      headers: Object.fromEntries(Object.entries(headers).map(([header, value]) => [header.toLowerCase(), value])),
      body: typeof body === 'string' ? body : JSON.stringify(body),
    }
    const all = await proxy.explain(request, whose.tenant, identity.role === 'tenant' ? identity.key : undefined)
    const explanations = all
      .slice(0, MOST_EXPLAINED)
      .map(({ provenance, ...rest }) => ({ ...rest, provenance: provenance && shown(provenance, IN_A_LIST) }))
    return { explanations, omitted: all.length - explanations.length || undefined }
  },
})

export const ACTION_OPERATIONS = [whoAmI, invalidate, explainRequest]
