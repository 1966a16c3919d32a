import type { Intake } from '../intake.ts'
import type { Options } from '../options.ts'
import type { Report, Site } from '../report.ts'
import { bySite, inTimeOrder, scratchFor } from './order.ts'
import { link, replay } from './replay.ts'
import { capacityCurve, type Study, studySite } from './site.ts'

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000]
const LIFETIMES = [10_000, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY]

export function studyCalls(intake: Intake, options: Options, timed: boolean): Omit<Report, 'files' | 'notes'> {
  const { calls } = intake
  const requests = calls.count
  const space = { scratch: scratchFor(requests), previous: new Int32Array(requests) }
  const rows = inTimeOrder(calls, space.scratch)
  const span = calls.time.get(rows.at(-1) ?? 0) - calls.time.get(rows[0] ?? 0)
  const lifetimes = timed
    ? (options.lifetimes ??
      usualLifetimes(
        span,
        rows.every((row) => calls.time.get(row) % DAY < 1),
      ))
    : []
  const study: Study = { intake, options, space, timed, lifetimes }

  // One cache for all sites has to be replayed before their calls are parted.
  const together = rows.some((row) => calls.site.get(row) !== calls.site.get(0))
    ? link(calls, rows, 'tenant', space)
    : undefined
  const byCapacity =
    together && capacityCurve(together, replay(together, Infinity, space.scratch).source, options.capacities)
  const parts = together ? bySite(calls, rows, space.scratch) : new Map([[calls.site.get(0), rows]])
  const sites = [...parts].map(([site, part]) => studySite(study, site, part))
  sites.sort((a, b) => b.requests - a.requests || (a.name < b.name ? -1 : 1))

  const total = (of: (site: Site) => number) => sites.reduce((sum, site) => sum + of(site), 0)
  const overall = (rate: (site: Site) => number) => total((site) => Math.round(rate(site) * site.requests)) / requests
  return {
    requests,
    distinct: total((site) => site.distinct),
    hits: total((site) => site.hits),
    hitRate: overall((site) => site.hitRate),
    sharedHitRate: overall((site) => site.sharedHitRate),
    byCapacity: byCapacity ?? sites[0]?.byCapacity ?? [],
    byLifetime: lifetimes.map((lifetime, index) => ({
      lifetime,
      hitRate: overall((site) => site.byLifetime[index]?.hitRate ?? 0),
    })),
    ttl: options.ttl ?? null,
    sites,
  }
}

/** Up to the first that outlasts the log. Dates alone say nothing of lifetimes under a day. */
function usualLifetimes(span: number, onlyDates: boolean): number[] {
  const lifetimes = LIFETIMES.filter((lifetime) => !onlyDates || lifetime >= DAY)
  return lifetimes.filter((_, index) => (lifetimes[index - 1] ?? 0) <= span)
}
