import type { Listener } from '../base/events.ts'
import { checkOptions } from '../base/options.ts'
import { clipped, type LabelOptions, type Labels, SiteLabels } from './labels.ts'
import { BUCKETS, METRICS, type Metric, type MetricName, measure, type Recorder } from './metrics.ts'

export interface PrometheusOptions extends LabelOptions {}

export interface Prometheus {
  /** Pass it to `cache.on`. Several caches may share it. */
  readonly listener: Listener
  /** The metrics in Prometheus's text format. They name tenants, so serve them to the operator alone. */
  text(): string
  readonly contentType: string
}

interface Series {
  readonly labels: Labels
  sum: number
  /** For a histogram: the observations in each bucket, and past the last. */
  readonly buckets: number[] | undefined
}

export function prometheus(options: PrometheusOptions = {}): Prometheus {
  checkOptions(options, ['maxSites'], 'prometheus()')
  const sites = new SiteLabels(options)
  /** By metric, then site, then the other labels. */
  const families = new Map<MetricName, Map<string, Map<string, Series>>>()
  const siteIds = new WeakMap<Labels, string>()

  const record: Recorder = (name, value, site, labels) => {
    const family = kept(families, name, () => new Map())
    const siteId = kept(siteIds, site, () => JSON.stringify(site))
    const series = kept(
      kept(family, siteId, () => new Map()),
      Object.values(labels).join(),
      () => {
        const isHistogram = (METRICS[name] as Metric).kind === 'histogram'
        return {
          labels: { ...site, ...labels },
          sum: 0,
          buckets: isHistogram ? new Array(BUCKETS.length + 1).fill(0) : undefined,
        }
      },
    )
    series.sum += value
    if (series.buckets === undefined) return
    const bucket = BUCKETS.findLastIndex((bound) => bound < value) + 1
    series.buckets[bucket] = (series.buckets[bucket] ?? 0) + 1
  }

  function forget(tenant: string): void {
    sites.forget(tenant)
    for (const family of families.values()) {
      for (const siteId of family.keys()) if (JSON.parse(siteId).tenant === clipped(tenant)) family.delete(siteId)
    }
  }

  return {
    listener(event) {
      if (event.type === 'erase') forget(event.tenant)
      measure(event, sites, record)
    },
    text: () =>
      [...families]
        .flatMap(([name, family]) =>
          linesOf(
            name,
            [...family.values()].flatMap((site) => [...site.values()]),
          ),
        )
        .join(''),
    contentType: 'text/plain; version=0.0.4; charset=utf-8',
  }
}

function kept<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: V): unknown },
  key: K,
  make: () => NoInfer<V>,
): V {
  const known = map.get(key)
  if (known !== undefined) return known
  const made = make()
  map.set(key, made)
  return made
}

function linesOf(metric: MetricName, family: readonly Series[]): string[] {
  const { help, unit, kind }: Metric = METRICS[metric]
  const name = ['sameworld', metric, unit, kind ? undefined : 'total'].filter(Boolean).join('_')
  const type = kind === 'sum' ? 'gauge' : (kind ?? 'counter')
  const samples = family.flatMap(({ labels, sum, buckets }) => {
    if (buckets === undefined) return sample(name, labels, sum)
    let count = 0
    const cumulative = buckets.map((observed, index) => {
      count += observed
      return sample(`${name}_bucket`, { ...labels, le: String(BUCKETS[index] ?? '+Inf') }, count)
    })
    return [...cumulative, sample(`${name}_sum`, labels, sum), sample(`${name}_count`, labels, count)]
  })
  return [`# HELP ${name} ${help}\n`, `# TYPE ${name} ${type}\n`, ...samples]
}

function sample(name: string, labels: Labels, value: number): string {
  const escaped = (text: string) => text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')
  const pairs = Object.entries(labels).map(([label, text]) => `${label}="${escaped(text)}"`)
  return `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}\n`
}
