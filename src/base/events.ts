import type { EconomicsEvent } from './economics-events.ts'
import type { Layer } from './provenance.ts'
import type { ProviderEvent } from './provider-events.ts'
import type { Change, Reason } from './reasons.ts'
import type { CacheStatus, State } from './results.ts'

/** One for every call to a task, nested ones too, except those under a background refresh or audit. */
export interface LookupEvent {
  readonly type: 'lookup'
  readonly tenant: string | undefined
  readonly task: string
  readonly layer: Layer
  readonly key: string | undefined
  readonly cache: CacheStatus
  /** `error` when the call threw. */
  readonly state: State | 'error'
  readonly reason: Reason | undefined
  readonly changes: readonly Change[] | undefined
  /** Whether another task made this call. Its cost is then part of its parent's as well. */
  readonly nested: boolean
  /** How long the caller waited. */
  readonly durationMs: number
  /** What the computation behind the answer took and cost, nested runs included: saved, unless it ran for this call. */
  readonly computeMs: number | undefined
  readonly costUsd: number | undefined
  /** What this call's own `compute` reported, nested runs left out. Summing it counts each dollar once. */
  readonly spentUsd: number
  /** In `observe` mode: whether a stored answer would have been served. */
  readonly wouldHit: boolean | undefined
}

/** A stale entry was computed again behind the caller's back. */
export interface RefreshEvent {
  readonly type: 'refresh'
  readonly tenant: string | undefined
  readonly task: string
  readonly key: string
  readonly stored: boolean
  readonly reason: Reason | undefined
  readonly spentUsd: number
}

/** Money that no caller's lookup accounts for: a request that passed through, or work that outlived its call. */
export interface SpendEvent {
  readonly type: 'spend'
  readonly tenant: string
  readonly task: string
  readonly spentUsd: number
}

export interface ArtifactEvent {
  readonly type: 'artifact'
  readonly tenant: string
  readonly action: 'put' | 'get'
  readonly id: string
  readonly size: number
  /** For a put: `hit` when the bytes were already there. */
  readonly cache: 'hit' | 'miss'
  readonly durationMs: number
}

export interface InvalidateEvent {
  readonly type: 'invalidate'
  /** Unset for `admin.invalidate`. */
  readonly tenant: string | undefined
  readonly kind: 'entity' | 'task' | 'key' | 'all'
  readonly names: readonly string[]
}

export interface EraseEvent {
  readonly type: 'erase'
  readonly tenant: string
}

/** A retrieval task returned a chunk that is not its tenant's. The other tenant is not named. */
export interface ForeignChunkEvent {
  readonly type: 'foreign_chunk'
  readonly tenant: string | undefined
  readonly task: string
  readonly index: number
}

/** A store failed, and the call went on without it or refused. */
export interface StoreErrorEvent {
  readonly type: 'store_error'
  readonly tenant: string | undefined
  readonly role: 'entries' | 'artifacts' | 'authority'
  readonly message: string
}

/** Raised once for each task and code. It goes to `console.warn` as well. */
export interface WarningEvent {
  readonly type: 'warning'
  readonly tenant: string | undefined
  readonly task: string
  readonly code: string
  readonly message: string
}

/** No event holds an input, a value or a secret. */
export type CacheEvent =
  | LookupEvent
  | RefreshEvent
  | SpendEvent
  | ArtifactEvent
  | InvalidateEvent
  | EraseEvent
  | ForeignChunkEvent
  | StoreErrorEvent
  | WarningEvent
  | ProviderEvent
  | EconomicsEvent

export type Listener = (event: CacheEvent) => void
