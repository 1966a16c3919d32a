/** The types that users write tasks against. */
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Duration } from '../base/duration.ts'
import type { MaybePromise } from '../base/maybe.ts'
import type { Negative, Result } from '../base/results.ts'
import type { CallOptions } from '../engine/call.ts'
import type { Explanation } from '../engine/explain.ts'
import type { Run } from '../engine/run.ts'
import type { TaskEconomics } from '../engine/task.ts'
import type { PerTenant } from '../key/versions.ts'
import type { Caller } from '../tenancy/caller.ts'

/** The caller of a cache whose `authorize` does not name a type of its own. */
// biome-ignore lint/suspicious/noExplicitAny: only an index signature of `any` admits the users' own interfaces
export type AnyCaller = Caller & Record<string, any>

export type VersionValues = Readonly<Record<string, unknown>>

/** Naming `model` makes `prompt` and `params` required. `Needed` adds the layer's own. A function is no version. */
export type CheckedVersions<V, Needed extends string = never> = V & {
  readonly [Name in Needed | ('model' extends keyof V ? 'prompt' | 'params' : never)]: NonNullable<unknown> | null
} & { readonly [Name in keyof V]: V[Name] extends (...args: never) => unknown ? never : unknown }

/** Keeps the literals of `versions` but not their `readonly`, which SDKs refuse. Each run has its own copy. */
type Writable<T> = T extends readonly [] | readonly [unknown, ...unknown[]] | Readonly<Record<string, unknown>>
  ? { -readonly [Key in keyof T]: Writable<T[Key]> }
  : T

type ResolvedVersions<V> = { readonly [Name in keyof V]: V[Name] extends PerTenant<infer T> ? T : Writable<V[Name]> }

export type Field<C> = keyof C & string

/** The `run` of a task with these versions, `varyBy` fields and `shared` setting. */
export type RunOf<C extends Caller, V, F extends Field<C>, Shared, Live = undefined> = Run<
  ResolvedVersions<V>,
  Readonly<Pick<C, F>> & (Shared extends string ? unknown : { readonly tenant: string }),
  Shared extends string ? undefined : C['context'],
  Live
>

/** What the caller gets when `compute` returns `R` and the schema is `S`. */
export type ValueOf<R, S> = S extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<S>
  : Exclude<Awaited<R>, Negative<unknown>>

export interface CommonOptions<I, T, F> {
  /** Caller fields that join the key, and that `run.caller` then shows. */
  readonly varyBy?: readonly F[]
  /** Applied before keying. `compute` receives its result. */
  readonly normalize?: (input: I) => NoInfer<I>
  /** How long an entry may be served. By default, until it is invalidated. */
  readonly ttl?: Duration | undefined
  /** A limit on `compute`, past which the result is `upstream_unavailable`. */
  readonly timeout?: Duration | undefined
  readonly economics?: TaskEconomics
  /** The share of hits, from 0 to 1, that are computed again in the background to measure staleness. */
  readonly audit?: number
  /** Whether two answers mean the same, for audits and `observe` mode. By default, whether they are equal. */
  readonly same?: (a: NoInfer<T>, b: NoInfer<T>) => MaybePromise<boolean>
}

export interface EvidenceOptions<I, T, F, Shared> extends CommonOptions<I, T, F> {
  /** Why one entry may serve all tenants. */
  readonly shared?: Shared
  /** How long after expiry the old value is served while a new one is computed. Never after an invalidation. */
  readonly staleFor?: Duration | undefined
  /** How long `absent` is stored. Without it, it is not. */
  readonly absentFor?: Duration | undefined
  /** Lets a hit rely on a clock read this long ago, which delays other processes' invalidations by as much. */
  readonly maxLag?: Duration | undefined
}

export type Computation<I, R, TheRun> =
  | { readonly compute: (input: I, run: TheRun) => MaybePromise<R>; readonly computeMany?: never }
  | {
      /** Gets only the inputs that missed, and returns one result for each, in order. */
      readonly computeMany: (inputs: I[], run: TheRun) => MaybePromise<readonly R[] | Negative>
      readonly batchSize?: number
      readonly compute?: never
    }

/** A task whose `compute` takes no input may be called without one. */
export type Arguments<C, I> = undefined extends I
  ? [caller: C | Run, input?: I, options?: CallOptions]
  : [caller: C | Run, input: I, options?: CallOptions]

export interface TaskHandle<I, T, C = AnyCaller> {
  /** The value. Any other state rejects with an error that has `code` and `result`. */
  (...call: Arguments<C, I>): Promise<T>
  /** The result in any state, with how the cache answered and why. */
  lookup(...call: Arguments<C, I>): Promise<Result<T>>
  /** The values, in order. With `computeMany`, the misses go out together. */
  many(caller: C | Run, inputs: readonly I[], options?: CallOptions): Promise<T[]>
  lookupMany(caller: C | Run, inputs: readonly I[], options?: CallOptions): Promise<Result<T>[]>
  /** Why the call would hit or miss. It computes nothing. */
  explain(...call: Arguments<C, I>): Promise<Explanation>
}
