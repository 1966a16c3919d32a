import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { MaybePromise } from '../base/maybe.ts'
import type { Layer } from '../base/provenance.ts'
import type { DeclaredVersions } from '../key/versions.ts'
import type { Caller } from '../tenancy/caller.ts'
import type { Call } from './call.ts'
import type { Feed } from './feed.ts'
import type { Run } from './run.ts'

/** What makes a task a decision. */
export interface DecisionRules {
  live(input: unknown, run: Run): unknown
  recheck(decision: unknown, input: unknown, caller: Caller): MaybePromise<boolean>
}

/** The terms of the rule for whether caching pays that cannot be measured, in US dollars. */
export interface TaskEconomics {
  /** The share of hits that are stale, from 0 to 1. Audits and `observe` mode measure it instead. */
  readonly staleRate?: number
  /** The cost of one stale answer. */
  readonly staleCost?: number
  /** The cache's own cost for each call. */
  readonly overhead?: number
  /** The cost of a second of waiting. */
  readonly usdPerSecond?: number
}

/** A checked definition, as the engine sees it. Durations are milliseconds. */
export interface Task {
  readonly name: string
  /** The name that invalidating the task marks. */
  readonly mark: string
  readonly layer: Layer
  readonly versions: DeclaredVersions
  /** All that it depends on is in its input, so a parent's entry holds wherever the task is not defined. */
  readonly builtin: boolean
  readonly varyBy: readonly string[]
  readonly shared: string | undefined
  readonly normalize: ((input: unknown) => unknown) | undefined
  readonly output: StandardSchemaV1 | undefined
  readonly ttl: number
  readonly staleFor: number
  readonly absentFor: number
  readonly timeout: number | undefined
  readonly maxLag: number
  /** A stream's `compute` also gets the feed through which its chunks reach callers. */
  readonly compute: ((input: unknown, run: Run, feed: Feed) => unknown) | undefined
  readonly computeMany: ((inputs: unknown[], run: Run) => unknown) | undefined
  readonly batchSize: number
  /** A layer's check of a computed value. It throws to fail the call, and gives the access labels that the value needs. */
  readonly inspect: ((value: unknown, call: Call) => readonly string[]) | undefined
  readonly decision: DecisionRules | undefined
  readonly economics: TaskEconomics | undefined
  readonly audit: number
  readonly same: ((a: unknown, b: unknown) => MaybePromise<boolean>) | undefined
}
