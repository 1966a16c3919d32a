// What `sameworld analyze --json` prints. Rates are fractions, times are milliseconds and money is dollars.
import type { Assessment, Comparisons } from '../economics/index.ts'

export interface Report {
  readonly requests: number
  /** Different keys: call site, tenant and input. */
  readonly distinct: number
  readonly hits: number
  /** Of an unbounded cache with no expiry, keyed by tenant. */
  readonly hitRate: number
  readonly sharedHitRate: number
  /** One LRU cache for all call sites. */
  readonly byCapacity: readonly CapacityPoint[]
  readonly byLifetime: readonly LifetimePoint[]
  /** The lifetime that the verdicts assume. */
  readonly ttl: number | null
  /** Busiest first. */
  readonly sites: readonly Site[]
  readonly files: readonly FileReport[]
  readonly notes: readonly string[]
}

export interface CapacityPoint {
  readonly capacity: number
  readonly hitRate: number
}

export interface LifetimePoint {
  readonly lifetime: number
  readonly hitRate: number
}

export interface Period {
  /** A time or, where the log has none, a request's number. */
  readonly from: number
  readonly requests: number
  readonly hits: number
}

export interface Site {
  readonly name: string
  readonly requests: number
  readonly distinct: number
  readonly hits: number
  readonly hitRate: number
  /** If all tenants shared their entries. */
  readonly sharedHitRate: number
  readonly tenants: number
  readonly busiestTenants: readonly { tenant: string; requests: number; hitRate: number }[]
  /** Calls that failed or were cut short, and so would store nothing. */
  readonly failed: number
  /** Calls that the cache would pass through, by reason. */
  readonly passedThrough: Readonly<Record<string, number>>
  /** Calls that ask for variety. They are counted, as `cachedFetch` does with `cacheVariety: true`. */
  readonly variety: { readonly requests: number; readonly hits: number }
  readonly timed: boolean
  readonly overTime: readonly Period[]
  readonly byLifetime: readonly LifetimePoint[]
  readonly byCapacity: readonly CapacityPoint[]
  readonly normalization: Normalization
  /** Hits that began while the first call was still running. `null` without times and durations. */
  readonly joined: number | null
  /** Hits set against the answer that they would have been served. `null` if no repeat has a logged answer. */
  readonly comparisons: Comparisons | null
  readonly spend: number | null
  /** What the hits cost, before stale answers and overhead. */
  readonly saving: number | null
  readonly prefix: PrefixSaving | null
  readonly blocks: BlockReuse | null
  readonly economics: Assessment
  readonly warnings: readonly Warning[]
}

export interface Normalization {
  /** Whether the gains are estimated from a sample of the inputs. */
  readonly sampled: boolean
  readonly gains: readonly {
    readonly name: string
    /** The rise in the hit rate. */
    readonly gain: number
    /** Pairs of inputs that it would merge, cut to where they differ. */
    readonly examples: readonly (readonly [string, string])[]
  }[]
}

export interface PrefixSaving {
  /** The requests simulated: the first ones of a long log. */
  readonly requests: number
  /** With no answer cache. */
  readonly instead: PrefixUse
  /** On the requests that miss the answer cache. */
  readonly asWell: PrefixUse
}

export interface PrefixUse {
  /** The share of input tokens that the provider would read from its cache. */
  readonly tokenReuse: number
  /** Over the requests simulated. `null` for an unpriced model. */
  readonly saving: number | null
}

/** Prefix reuse in a log that gives block hashes in place of text. */
export interface BlockReuse {
  readonly requests: number
  readonly tokenReuse: number
  readonly blockReuse: number
  /** Capacities count blocks. */
  readonly byCapacity: readonly CapacityPoint[]
}

export interface Warning {
  readonly code: 'wants_variety' | 'few_repeats' | 'differs_by_user'
  readonly message: string
}

export type ProblemKind = 'broken' | 'no_input' | 'empty' | 'total_row' | 'bad_time' | 'bad_number'

export interface Problem {
  readonly kind: ProblemKind
  readonly count: number
  /** The first few. */
  readonly lines: readonly number[]
  readonly message: string
}

export interface FileReport {
  readonly name: string
  readonly format: string
  readonly requests: number
  /** The fields taken for each purpose, and under `unused` the rest. */
  readonly fields: Readonly<Record<string, readonly string[]>>
  readonly problems: readonly Problem[]
}
