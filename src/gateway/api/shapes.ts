/** What replies hold, for the OpenAPI document. Times are milliseconds since 1970, and money is in US dollars. */
import { z } from 'zod'
import { LAYERS, RUN_STATUSES, VALIDITIES } from '../../base/choices.ts'
import { figuresOf } from '../../economics/live.ts'

export const key = z.string().regex(/^[0-9a-f]{64}$/)
export const layer = z.enum(LAYERS)
export const status = z.enum(RUN_STATUSES)
export const validity = z.enum(VALIDITIES)

const stored = z
  .unknown()
  .optional()
  .describe('JSON, with `{ $type, value }` for other types. `omitted` counts what was cut to bound the size.')

export const changes = z.array(z.looseObject({ reason: z.string(), message: z.string() }))

export const run = z.looseObject({
  id: z.string(),
  key,
  owner: z.looseObject({ tenant: z.string().optional(), shared: z.string().optional() }),
  task: z.string(),
  layer,
  inputHash: z.string(),
  versions: z.record(z.string(), z.unknown()),
  entities: z.array(z.string()),
  access: z.array(z.string()),
  evidence: z.array(z.unknown()),
  nested: z.array(z.object({ id: z.string(), task: z.string(), key })),
  producedAt: z.number(),
  expiresAt: z.number().optional(),
  status,
  cost: z.object({ usd: z.number() }).optional(),
  durationMs: z.number(),
  omitted: z.record(z.string(), z.number()).optional().describe('How many items each long list has lost.'),
})

const finished = run.extend({ state: z.string(), input: stored, value: stored, live: stored })
export const entry = finished.extend({ validity, changes, size: z.number() })
export const record = finished.extend({ reason: z.string().optional(), error: stored, stepCount: z.number() })

export const lineage = z.looseObject({
  steps: z.array(finished.extend({ ownEvidence: z.array(z.unknown()) })),
  live: stored,
  artifacts: z.array(z.object({ ref: z.looseObject({ id: z.string() }), available: z.boolean() })),
  omitted: z.record(z.string(), z.number()).optional(),
})

export const explanation = z.object({
  cache: z.enum(['hit', 'miss', 'stale', 'bypass']),
  reason: z.string().optional(),
  changes,
  message: z.string(),
  key: key.optional(),
  provenance: run.optional(),
})

const shapeOf = (zero: unknown) =>
  zero === null ? z.number().nullable() : zero === 0 ? z.number() : z.record(z.string(), z.number())

const figures = z.object(Object.fromEntries(Object.entries(figuresOf([])).map(([name, zero]) => [name, shapeOf(zero)])))
const windows = z.array(figures.extend({ start: z.number(), end: z.number() }))
const amount = z.object({ count: z.number(), bytes: z.number() })

export const stats = z.object({
  entries: amount,
  artifacts: amount,
  decisions: amount,
  failures: amount,
  tenantCount: z.number(),
  siteCount: z.number(),
  totals: figures,
  windows,
})

export const site = z.looseObject({
  tenant: z.string().nullable(),
  task: z.string(),
  updatedAt: z.number(),
  totals: figures,
  windows: windows.optional(),
  terms: z.looseObject({}).describe('What `assess` of sameworld/economics takes.'),
  assessment: z.looseObject({ verdict: z.enum(['cache', 'do_not_cache', 'not_enough_data']), reason: z.string() }),
  drifts: z.array(z.object({ at: z.number(), before: z.number(), now: z.number() })),
  prefixBreaks: z.array(z.looseObject({ at: z.number(), cause: z.string(), message: z.string() })),
})

export const failure = z.object({ error: z.object({ code: z.string(), message: z.string() }) })
