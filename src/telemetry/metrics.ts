/** Which metrics there are, and what each event adds to them. OpenTelemetry and Prometheus both report these. */
import type { CacheEvent, LookupEvent } from '../base/events.ts'
import type { Labels, SiteLabels } from './labels.ts'

export interface Metric {
  readonly help: string
  readonly unit?: 'seconds' | 'usd' | 'bytes'
  /** A counter when unset. A `sum` may go down. */
  readonly kind?: 'histogram' | 'sum'
}

export const METRICS = {
  lookups: { help: 'Calls to tasks, nested ones included.' },
  lookup_duration: { help: 'How long callers waited.', unit: 'seconds', kind: 'histogram' },
  spent: { help: 'What computations cost, refreshes and audits included.', unit: 'usd' },
  saved: { help: 'What the reused answers cost to compute.', unit: 'usd' },
  saved_time: { help: 'Waiting that reused answers spared their callers.', unit: 'seconds' },
  would_save: { help: 'What hits would have saved, in observe mode.', unit: 'usd' },
  prefix_tokens: { help: "Input tokens, by how the provider's prefix cache treated them." },
  prefix_saved: { help: "The prefix cache's discount, less its premium on writes.", unit: 'usd', kind: 'sum' },
  refreshes: { help: 'Computations behind a stale answer.' },
  audits: { help: 'Stored answers set against fresh ones.' },
  invalidations: { help: 'Invalidations recorded.' },
  artifact_transfer: { help: 'Artifacts put and read.', unit: 'bytes' },
  store_errors: { help: 'Failures of a store.' },
  alerts: { help: 'Events that someone should look at.' },
  erasures: { help: 'Tenants erased.' },
} as const satisfies Record<string, Metric>

export type MetricName = keyof typeof METRICS
export type Recorder = (metric: MetricName, value: number, site: Labels, labels: Labels) => void

type Add = (metric: MetricName, value: number, labels: Labels) => void

/** Seconds: from a hit in memory to a long generation. */
export const BUCKETS = [0.0001, 0.001, 0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60]

/** Apart from the tenant and the task, every label's value comes from a short, fixed list. */
export function measure(event: CacheEvent, sites: SiteLabels, record: Recorder): void {
  if (event.type === 'erase') {
    record('erasures', 1, {}, {})
    return
  }
  const site = sites.of(event)
  const add: Add = (metric, value, labels) => {
    if (value !== 0) record(metric, value, site, labels)
  }
  if ('spentUsd' in event) add('spent', event.spentUsd, {})
  switch (event.type) {
    case 'lookup':
      record('lookup_duration', event.durationMs / 1000, site, { cache: event.cache })
      measureLookup(event, add)
      break
    case 'prefix': {
      const { provider, inputTokens, readTokens, writtenTokens } = event
      const tokens = { read: readTokens, written: writtenTokens, uncached: inputTokens - readTokens - writtenTokens }
      for (const [kind, count] of Object.entries(tokens)) add('prefix_tokens', Math.max(0, count), { provider, kind })
      add('prefix_saved', event.savedUsd ?? 0, { provider })
      break
    }
    case 'refresh':
      add('refreshes', 1, { stored: String(event.stored) })
      break
    case 'spend':
      break
    case 'audit':
      add('audits', 1, { finding: event.finding })
      break
    case 'invalidate':
      add('invalidations', 1, { kind: event.kind })
      break
    case 'artifact':
      add('artifact_transfer', event.size, { action: event.action })
      break
    case 'store_error':
      add('store_errors', 1, { role: event.role })
      break
    default:
      add('alerts', 1, { type: event.type })
  }
}

function measureLookup(event: LookupEvent, add: Add): void {
  const { layer, cache, state, reason = 'none' } = event
  add('lookups', 1, { layer, cache, state, reason, nested: String(event.nested) })
  add('saved', savedUsd(event), {})
  if (isReused(event)) add('saved_time', Math.max(0, (event.computeMs ?? 0) - event.durationMs) / 1000, {})
  // Nested calls run in observe mode and report for themselves, so each call adds its own part alone.
  if (event.wouldHit && isAnswer(event)) add('would_save', event.spentUsd, {})
}

const isAnswer = ({ state }: LookupEvent) => state === 'found' || state === 'absent'
const isReused = (event: LookupEvent) => isAnswer(event) && event.cache !== 'miss' && event.cache !== 'bypass'

/** A reused answer's nested calls are never made, so its whole cost counts here and nowhere else. */
export const savedUsd = (event: LookupEvent): number => (isReused(event) ? (event.costUsd ?? 0) : 0)
