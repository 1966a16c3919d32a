/**
 * The three roles a store can fill. `sameworld/testing` checks each rule stated here.
 *
 * A `scope` is 1 to 32 characters of `[a-z0-9]`. Every other name is 1 to 128 characters of `[a-z0-9/-]`. Stores never
 * see a tenant's name, an entity or plaintext. A failure throws; it is never reported as "not there". A store that has
 * the answer at hand returns it without a promise, which keeps a hit free of event-loop turns.
 */
import type { MaybePromise } from '../base/maybe.ts'

/** Raised when the layout or meaning of anything stored changes. A store refuses data of a newer format. */
export const STORE_FORMAT = 1

interface Role {
  /** Names the backend in errors and events, such as `redis`. */
  readonly name: string
  /** Milliseconds that one call may take. Unset for a store that cannot hang. */
  readonly deadline?: number
  /** Releases connections and files. It may be called more than once. */
  close?(): MaybePromise<void>
}

export interface Listed {
  readonly name: string
  readonly size: number
}

export interface EntryWrite {
  /** The sealed record. A store in this process may put the call off until someone reads the entry. */
  bytes(): Uint8Array
  /** An estimate of the bytes held, for a store that puts `bytes` off. */
  readonly size: number
  /** What losing the entry would cost, in US dollars. Positive. */
  readonly cost: number
  /** Milliseconds after which the entry is useless. Expiry is checked on read, so this only frees space. */
  readonly lifetime?: number | undefined
}

/** Holds sealed entries. It may be stale, lossy or local without ever causing a wrong answer. */
export interface EntryStore extends Role {
  /** Who sees a write once `set` has resolved: this process, everyone in time, or everyone at once. */
  readonly visibility: 'local' | 'eventual' | 'immediate'
  /** The overall byte budget, where the store enforces one. */
  readonly budget?: number
  get(scope: string, name: string): MaybePromise<Uint8Array | undefined>
  /** Gives `false` when the store declines the entry, as when it is larger than the budget. */
  set(scope: string, name: string, write: EntryWrite): MaybePromise<boolean>
  delete(scope: string, name: string): MaybePromise<void>
  /** Lazily, in any order. */
  list?(scope: string, prefix: string): AsyncIterable<Listed>
  /** Counts a use that was served from the local tier. Called in bursts, so it does no I/O. */
  touch?(scope: string, name: string): void
  /** Reports entries that this process evicts or deletes. Returns a function that ends the reports. */
  onDrop?(listener: (scope: string, name: string) => void): () => void
}

/** Holds the sealed parts of artifacts, each a little over 4 MiB at most. Nothing here is ever evicted. */
export interface ArtifactStore extends Role {
  /** Whether a part outlives the process once `put` has resolved. */
  readonly durable: boolean
  get(scope: string, name: string): MaybePromise<Uint8Array | undefined>
  /** The first write wins; a later one gives `false`. Throws `budget_exceeded` past a budget. */
  put(scope: string, name: string, bytes: Uint8Array): MaybePromise<boolean>
  delete(scope: string, name: string): MaybePromise<void>
  list(scope: string, prefix: string): AsyncIterable<Listed>
}

/** A mark's name starts with its kind. Only entity and key marks are ever pruned. */
export const MARK_KIND = { entity: 'e', key: 'k', task: 't', all: 'a' } as const

export interface Mark {
  readonly revision: number
  /** The authority's time when the mark was made. */
  readonly at: number
}

/** One atomic reading of a scope's head and of the marks asked for. */
export interface Clock {
  /** Random. It changes whenever a mark may have been lost, and never comes back. */
  readonly epoch: string
  /** Starts at 0. */
  readonly revision: number
  /** The highest revision among the pruned marks of each kind, or 0. */
  readonly floors: { readonly entity: number; readonly key: number }
  /** The authority's time, in milliseconds since 1970. */
  readonly now: number
  /** One for each name asked for, in order. May be left empty when the head equals `unlessAt`. */
  readonly marks: readonly (Mark | undefined)[]
}

export interface Stamp {
  readonly epoch: string
  readonly revision: number
}

/** The scope's wrapped key, opaque to the store, with the epoch of the clock that holds it. */
export interface ScopeSecret {
  readonly epoch: string
  readonly secret: string
}

export interface SwapOptions {
  /** Milliseconds, by the authority's time, after which the record reads as missing and its space is freed. */
  readonly lifetime?: number | undefined
  /** The write must survive a crash once acknowledged. Leases and counters do without. */
  readonly durable?: boolean
  /** The record counts against the budget for artifacts and decisions, and is refused past it. */
  readonly budgeted?: boolean
}

export interface StoredRecord {
  readonly name: string
  readonly bytes: Uint8Array
}

/** The source of truth. Every call is linearizable: it sees all that was acknowledged before it began. */
export interface Authority extends Role {
  /** Whether an acknowledged write can be lost while the cache runs. */
  readonly lossy: boolean
  /** Whether its contents outlive the process. */
  readonly durable: boolean

  /** `undefined` when the scope has no clock. Names may number in the thousands. */
  clock(scope: string, names: readonly string[], unlessAt?: Stamp): MaybePromise<Clock | undefined>
  /** Gives the scope a clock that holds `secret`, durably. `false`, and no change, when it has one. */
  create(scope: string, secret: string): MaybePromise<boolean>
  /** Raises the revision by one and marks the names with it, atomically and durably. Without a clock: nothing. */
  mark(scope: string, names: readonly string[]): MaybePromise<Stamp | undefined>
  /** Removes entity and key marks up to `revision` and raises the floors over them, atomically. Gives their number. */
  prune(scope: string, revision: number): MaybePromise<number>
  /** Destroys the clock, its marks, its secret and the scope's records. Clock and secret go together. */
  reset(scope: string): MaybePromise<void>
  /** Every scope that has a clock, or a failure. */
  scopes(): AsyncIterable<string>

  secret(scope: string): MaybePromise<ScopeSecret | undefined>
  /** Replaces the secret if it still is `expected`, leaving the clock as it is. */
  rewrap(scope: string, expected: string, next: string): MaybePromise<boolean>

  get(scope: string, name: string): MaybePromise<Uint8Array | undefined>
  /**
   * Compare-and-swap on a record's bytes, where `undefined` stands for no record. Gives `false` when the record is not
   * `expected` or the scope has no clock. Records may be as large as entries.
   */
  swap(
    scope: string,
    name: string,
    expected: Uint8Array | undefined,
    next: Uint8Array | undefined,
    options?: SwapOptions,
  ): MaybePromise<boolean>
  /** Lazily, in ascending order of name. */
  list(scope: string, prefix: string): AsyncIterable<StoredRecord>
}

/** What `createCache` takes as `store`: a preset such as `disk(dir)`, or roles picked from several. */
export interface Store {
  readonly entries: EntryStore
  readonly authority: Authority
  readonly artifacts?: ArtifactStore | undefined
}
