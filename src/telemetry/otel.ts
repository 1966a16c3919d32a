import {
  type Attributes,
  type Meter,
  type MeterProvider,
  metrics,
  SpanStatusCode,
  type TracerProvider,
  trace,
} from '@opentelemetry/api'
import type { CacheEvent, Listener } from '../base/events.ts'
import { checkOptions } from '../base/options.ts'
import { type LabelOptions, SiteLabels } from './labels.ts'
import { BUCKETS, METRICS, type Metric, type MetricName, measure, type Recorder, savedUsd } from './metrics.ts'

export interface OtelOptions extends LabelOptions {
  /** Both default to the global ones. */
  readonly tracerProvider?: TracerProvider | undefined
  readonly meterProvider?: MeterProvider | undefined
}

const SCOPE = 'sameworld'
const UNITS = { seconds: 's', usd: '{USD}', bytes: 'By' }

/** A listener for `cache.on` that reports each event as a span, and adds it to the metrics. */
export function otel(options: OtelOptions = {}): Listener {
  checkOptions(options, ['tracerProvider', 'meterProvider', 'maxSites'], 'otel()')
  const sites = new SiteLabels(options)
  const tracer = (options.tracerProvider ?? trace).getTracer(SCOPE)
  let provider: MeterProvider | undefined
  let record: Recorder

  return (event) => {
    // Unlike a tracer, a meter that was taken before the global provider was set stays silent for ever.
    const current = options.meterProvider ?? metrics.getMeterProvider()
    if (current !== provider) record = recorderOn(current.getMeter(SCOPE))
    provider = current
    measure(event, sites, record)

    const endTime = Date.now()
    const startTime = endTime - ('durationMs' in event ? event.durationMs : 0)
    const span = tracer.startSpan(`${SCOPE}.${event.type}`, { startTime, attributes: attributesOf(event) })
    if (hasFailed(event)) span.setStatus({ code: SpanStatusCode.ERROR })
    span.end(endTime)
  }
}

const named = (fields: Attributes): Attributes =>
  Object.fromEntries(
    Object.entries(fields).flatMap(([name, value]) => (value === undefined ? [] : [[`${SCOPE}.${name}`, value]])),
  )

function recorderOn(meter: Meter): Recorder {
  const instruments = Object.entries(METRICS).map(([metric, { help, unit, kind }]: [string, Metric]) => {
    const name = `${SCOPE}.${metric}`
    const about = { description: help, unit: unit && UNITS[unit] }
    if (kind === 'histogram') {
      const histogram = meter.createHistogram(name, { ...about, advice: { explicitBucketBoundaries: BUCKETS } })
      return [metric, histogram.record.bind(histogram)]
    }
    const counter = kind === 'sum' ? meter.createUpDownCounter(name, about) : meter.createCounter(name, about)
    return [metric, counter.add.bind(counter)]
  })
  const add: Record<MetricName, (value: number, attributes: Attributes) => void> = Object.fromEntries(instruments)
  return (metric, value, site, labels) => add[metric](value, named({ ...site, ...labels }))
}

function hasFailed(event: CacheEvent): boolean {
  if (event.type === 'lookup') return event.state === 'error' || event.state === 'upstream_unavailable'
  return event.type === 'store_error' || event.type === 'foreign_chunk'
}

function attributesOf(event: CacheEvent): Attributes {
  const task = 'task' in event ? event.task : undefined
  const spent = 'spentUsd' in event ? event.spentUsd : undefined
  return named({ tenant: event.tenant, task, spent_usd: spent, ...detailsOf(event) })
}

/** Fields are picked one by one. Entities and messages stay out, since they are often made from an input. */
function detailsOf(event: CacheEvent): Attributes {
  switch (event.type) {
    case 'lookup': {
      const { layer, key, cache, state, reason, nested, wouldHit, changes = [] } = event
      const versions = changes.filter((change) => change.reason.endsWith('_changed'))
      const changed = versions.map(({ task, name }) => (task === undefined ? `${name}` : `${task}.${name}`))
      const outcome = { layer, key, cache, state, reason, nested, would_hit: wouldHit }
      return { ...outcome, changed: changed.length > 0 ? changed : undefined, saved_usd: savedUsd(event) }
    }
    case 'prefix': {
      const { provider, model, inputTokens, readTokens, writtenTokens } = event
      // Not under `gen_ai.usage`, or tools that sum it would count the client's own span and this one.
      const tokens = { input_tokens: inputTokens, read_tokens: readTokens, written_tokens: writtenTokens }
      return { provider, model, ...tokens, prefix_saved_usd: event.savedUsd }
    }
    case 'refresh':
      return { key: event.key, stored: event.stored, reason: event.reason }
    case 'audit':
      return { key: event.key, finding: event.finding, dropped: event.dropped }
    case 'artifact':
      return { action: event.action, artifact: event.id, size: event.size, cache: event.cache }
    case 'invalidate':
      return { kind: event.kind, count: event.names.length }
    case 'store_error':
      return { role: event.role }
    case 'warning':
      return { code: event.code }
    case 'prefix_break':
      return { cause: event.cause, lost_tokens: event.lostTokens, lost_usd: event.lostUsd }
    case 'drift':
      return { hit_rate_before: event.before, hit_rate: event.now }
    case 'not_paying':
      return { decided_by: event.decidedBy }
    default:
      return {}
  }
}
