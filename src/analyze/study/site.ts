import { assess } from '../../economics/index.ts'
import { FAILED } from '../calls.ts'
import type { Numbers } from '../column.ts'
import type { Intake } from '../intake.ts'
import type { Options } from '../options.ts'
import type { CapacityPoint, Period, Site } from '../report.ts'
import { compareNeighbours, compareWithServed, staleRateOf } from './answers.ts'
import {
  countDistinct,
  endOf,
  isHit,
  lifetimeHits,
  lruHits,
  NONE,
  replay,
  type Traffic,
  usualCapacities,
} from './replay.ts'
import { warningsOf } from './warnings.ts'

const PERIODS = 24
const BUSIEST_TENANTS = 10

export interface Study {
  readonly intake: Intake
  readonly options: Options
  /** Whether the log's times can measure a lifetime. */
  readonly timed: boolean
  readonly lifetimes: readonly number[]
  readonly sharedHits: Int32Array
}

export function studySite(study: Study, site: number, traffic: Traffic): Site {
  const { intake, options, timed } = study
  const { calls } = traffic
  const requests = traffic.previous.length
  const distinct = countDistinct(traffic)
  const hitsByLifetime = lifetimeHits(traffic, study.lifetimes)
  const byLifetime = study.lifetimes.map((lifetime, index) => ({
    lifetime,
    hitRate: (hitsByLifetime[index] ?? 0) / requests,
  }))

  const unbounded = replay(traffic)
  const { hits } = unbounded
  const byCapacity = capacityCurve(traffic, unbounded.source, options.capacities)
  const overTime = periodsOf(traffic, unbounded.source, timed)
  const tenants = tenantsOf(traffic, unbounded.source, intake.calls.tenants.names)
  const variety = varietyOf(traffic, unbounded.source)

  // From here on, the cache has the lifetime that the verdict assumes.
  const served = options.ttl === undefined ? unbounded : replay(traffic, options.ttl)
  const cost = amountsOf(calls.cost, served.source)
  const wait = amountsOf(calls.duration, served.source)
  const joined = timed && wait ? countJoined(traffic, served.source) : null
  const prefix = intake.prompts.study(traffic, served.source, timed)
  const neighbours = compareNeighbours(traffic, timed)
  const comparisons = compareWithServed(traffic, served.source, neighbours.fresh)
  const callCost = options.callCost ?? cost?.perHit

  return {
    name: intake.calls.sites.names[site] || (calls.site ? '(unnamed)' : '(all)'),
    requests,
    distinct,
    hits,
    hitRate: hits / requests,
    sharedHitRate: (study.sharedHits[site] as number) / requests,
    ...tenants,
    failed: countOf(calls.state, FAILED),
    passedThrough: intake.passedThrough.get(site) ?? {},
    variety,
    timed,
    overTime,
    byLifetime,
    byCapacity,
    normalization: intake.inputs.study(site, distinct, requests),
    joined,
    comparisons,
    spend: callCost === undefined ? null : (options.callCost ?? cost?.perCall ?? 0) * requests,
    saving: callCost === undefined ? null : callCost * served.hits,
    prefix,
    blocks: intake.blocks.study(calls.blocks, options.capacities),
    economics: assess({
      hitRate: { hits: served.hits, calls: requests },
      callCost,
      latency: wait?.perHit,
      usdPerSecond: options.usdPerSecond,
      staleRate: options.staleRate ?? (comparisons ? staleRateOf(comparisons, neighbours.sameUser) : undefined),
      staleCost: options.staleCost,
      overhead: options.overhead,
    }),
    warnings: warningsOf({ requests, hits, wantingVariety: variety.requests, ...neighbours }),
  }
}

export function capacityCurve(traffic: Traffic, source: Int32Array, chosen: Options['capacities']): CapacityPoint[] {
  const capacities = chosen ?? usualCapacities(countDistinct(traffic))
  const hits = lruHits(traffic.previous, (at) => source[at] !== NONE, capacities)
  return capacities.map((capacity, index) => ({ capacity, hitRate: (hits[index] ?? 0) / source.length }))
}

function periodsOf({ calls: { time } }: Traffic, source: Int32Array, timed: boolean): Period[] {
  const momentOf = (at: number) => (timed && time ? Math.floor(time[at] as number) : at + 1)
  const start = momentOf(0)
  const length = Math.ceil((Math.max(0, momentOf(source.length - 1) - start) + 1) / PERIODS)
  const periods = Array.from({ length: PERIODS }, (_, index) => ({
    from: start + index * length,
    requests: 0,
    hits: 0,
  }))
  for (let at = 0; at < source.length; at++) {
    const period = periods[Math.max(0, Math.min(PERIODS - 1, Math.floor((momentOf(at) - start) / length)))]
    if (!period) continue
    period.requests++
    if (isHit(source, at)) period.hits++
  }
  return periods.filter(({ requests }) => requests > 0)
}

function tenantsOf({ calls }: Traffic, source: Int32Array, names: string[]): Pick<Site, 'tenants' | 'busiestTenants'> {
  if (!calls.tenant) return { tenants: 0, busiestTenants: [] }
  const [requests, hits] = [new Int32Array(names.length), new Int32Array(names.length)]
  const seen: number[] = []
  for (let at = 0; at < source.length; at++) {
    const tenant = calls.tenant[at] as number
    if ((requests[tenant] as number)++ === 0) seen.push(tenant)
    if (isHit(source, at)) (hits[tenant] as number)++
  }
  const requestsOf = (tenant: number) => requests[tenant] as number
  const busiest = seen.sort((a, b) => requestsOf(b) - requestsOf(a)).slice(0, BUSIEST_TENANTS)
  return {
    tenants: seen.length,
    busiestTenants: busiest.map((tenant) => ({
      tenant: names[tenant] || '(none)',
      requests: requestsOf(tenant),
      hitRate: (hits[tenant] as number) / requestsOf(tenant),
    })),
  }
}

/** Means over the calls that show the amount. The calls that repeat are often the cheap ones, so hits have their own. */
function amountsOf(column: Numbers | undefined, source: Int32Array): { perCall: number; perHit: number } | undefined {
  if (!column) return undefined
  let [calls, total, hits, ofHits] = [0, 0, 0, 0]
  for (let at = 0; at < source.length; at++) {
    const amount = column[at] as number
    if (amount === 0) continue
    calls++
    total += amount
    if (!isHit(source, at)) continue
    hits++
    ofHits += amount
  }
  // The column keeps seven digits.
  const mean = (sum: number, count: number) => Number((sum / count).toPrecision(6))
  return calls === 0
    ? undefined
    : { perCall: mean(total, calls), perHit: hits > 0 ? mean(ofHits, hits) : mean(total, calls) }
}

function varietyOf({ calls: { wantsVariety } }: Traffic, source: Int32Array): Site['variety'] {
  const variety = { requests: 0, hits: 0 }
  for (let at = 0; wantsVariety && at < source.length; at++) {
    if (wantsVariety[at] === 0) continue
    variety.requests++
    if (isHit(source, at)) variety.hits++
  }
  return variety
}

function countJoined({ calls }: Traffic, source: Int32Array): number {
  let joined = 0
  for (let at = 0; at < source.length; at++) {
    if (isHit(source, at) && (calls.time?.[at] ?? 0) < endOf(calls, source[at] as number)) joined++
  }
  return joined
}

function countOf(column: Numbers | undefined, value: number): number {
  let count = 0
  for (const each of column ?? []) if (each === value) count++
  return count
}
