import { DAY, HOUR, MINUTE } from '../../base/time.ts'
import type { Numbers } from '../column.ts'
import type { Intake } from '../intake.ts'
import type { Options } from '../options.ts'
import type { Report, Site } from '../report.ts'
import { link } from './link.ts'
import { bySite, hasOneSite, putInTimeOrder } from './order.ts'
import { replay } from './replay.ts'
import { capacityCurve, type Study, studySite } from './site.ts'

const LIFETIMES = [10_000, MINUTE, 5 * MINUTE, 15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY]

export function studyCalls(intake: Intake, options: Options, timed: boolean): Omit<Report, 'files' | 'notes'> {
  const { count: requests, sites: labels, tenants } = intake.calls
  const calls = intake.calls.columns()
  const { high, low } = intake.calls.keys()
  putInTimeOrder(calls, high, low)
  const lifetimes = timed && calls.time ? (options.lifetimes ?? usualLifetimes(calls.time)) : []
  const traffic = link(calls, high, low, labels.names.length, tenants.names.length)
  const study: Study = { intake, options, timed, lifetimes, sharedHits: traffic.sharedHits }

  // One cache for all sites has to be replayed before their calls are parted.
  const byCapacity = hasOneSite(calls) ? undefined : capacityCurve(traffic, replay(traffic).source, options.capacities)
  const sites = bySite(traffic, labels.names.length).map(([site, part]) => studySite(study, site, part))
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
function usualLifetimes(times: Numbers): number[] {
  const span = (times.at(-1) ?? 0) - (times[0] ?? 0)
  const onlyDates = times.every((time) => time % DAY < 1)
  const lifetimes = LIFETIMES.filter((lifetime) => !onlyDates || lifetime >= DAY)
  return lifetimes.filter((_, index) => (lifetimes[index - 1] ?? 0) <= span)
}
