import { LRUCache } from 'lru-cache'
import { Cancellation } from '../base/cancellation.ts'
import { type Duration, parseDuration } from '../base/duration.ts'
import { Emitter } from '../base/emitter.ts'
import { hasCode, messageOf, SameworldError } from '../base/errors.ts'
import type { StoreErrorEvent } from '../base/events.ts'
import type { Host } from '../base/host.ts'
import type { Stamp, Store } from '../stores/types.ts'
import { type Authorize, Authorizer } from '../tenancy/authorizer.ts'
import { Keyring } from '../tenancy/keyring.ts'
import type { MasterKey } from '../tenancy/master-key.ts'
import { type Scope, Scopes, SHARED_SCOPE } from '../tenancy/scope.ts'
import { Background } from './background.ts'
import { type Call, nextMoment } from './call.ts'
import type { Entry } from './entry.ts'
import { type Flight, flightsOn, type Outcome } from './flight.ts'
import { LocalTier } from './local-tier.ts'
import { ENTRY_PREFIX } from './shelf.ts'
import type { Task } from './task.ts'
import { Uses } from './uses.ts'

export type Mode = 'on' | 'observe' | 'replay' | 'off'

export interface EngineSettings {
  readonly store: Store
  readonly host: Host
  readonly mode: Mode
  readonly version: unknown
  readonly authorize: Authorize | undefined
  readonly masterKey: MasterKey | undefined
  readonly retention: ((tenant: string) => Duration | undefined) | undefined
  readonly waitUntil: ((work: Promise<unknown>) => void) | undefined
}

/** Measures how often stored answers are stale. It is told, and never waited for. */
export interface Auditor {
  /** A task with `audit` was served from the cache. */
  hit(call: Call, entry: Entry): void
  /** In `observe` mode, `fresh` was computed where `stored` would have been served. */
  observed(call: Call, stored: Entry, fresh: Outcome): void
}

/** The last clock that a task with `maxLag` read. */
export interface RecentClock {
  readonly stamp: Stamp
  readonly now: number
  readonly sentAt: number
}

const LOCAL_TIER_BYTES = 64 * 2 ** 20
/** How long `close` lets computations finish before it aborts them. */
const CLOSE_GRACE_MS = 5000
const ABORT_GRACE_MS = 1000

/** The parts that one cache's lookups share. The logic is in the functions that take it. */
export class Engine {
  readonly store: Store
  readonly host: Host
  readonly mode: Mode
  readonly version: unknown
  readonly authorizer: Authorizer
  readonly keyring: Keyring
  readonly localTier: LocalTier
  readonly uses: Uses
  readonly waitUntil: EngineSettings['waitUntil']
  readonly background: Background
  readonly events = new Emitter()
  readonly scopes = new Scopes()
  /** The latest definition of each name, against which parents are checked. */
  readonly tasks = new Map<string, Task>()
  /** By key. Caches in this process that use the same entry store share the table. */
  readonly joinable: Map<string, Flight>
  readonly running = new Set<Flight>()
  /** Cancelled when `close` stops waiting. No computation starts after that. */
  readonly ending = new Cancellation()
  readonly recentClocks = new LRUCache<string, RecentClock>({ maxSize: 50_000, sizeCalculation: () => 1 })
  /** Run by `close` once work has ended, before the stores close. */
  readonly beforeClose: (() => Promise<void> | void)[] = []
  /** When this cache last changed a clock. A reading sent before then may not stand in for a later one. */
  changedClockAt = 0
  auditor: Auditor | undefined
  readonly #retention: EngineSettings['retention']
  #closing: Promise<void> | undefined

  /** `entriesIdentity` is the entry store as the user gave it, before any wrapper. */
  constructor(settings: EngineSettings, entriesIdentity: object) {
    const { entries, authority } = settings.store
    this.store = settings.store
    this.host = settings.host
    this.mode = settings.mode
    this.version = settings.version
    this.authorizer = new Authorizer(settings.authorize)
    this.keyring = new Keyring(authority, settings.masterKey, (work) => this.background.add(work))
    this.waitUntil = settings.waitUntil && this.#neverThrowing(settings.waitUntil)
    this.background = new Background(this.waitUntil)
    this.joinable = flightsOn(entriesIdentity)
    this.#retention = settings.retention
    // A store in this process holds the very objects that the tier does, so the tier may be as large at no cost.
    const budget = entries.budget ?? LOCAL_TIER_BYTES
    this.localTier = new LocalTier(entries.visibility === 'local' ? budget : Math.min(budget, LOCAL_TIER_BYTES))
    this.uses = new Uses(entries)
    this.beforeClose.push(() => this.uses.tell())
    const stopWatching = entries.onDrop?.((_, name) => name.startsWith(ENTRY_PREFIX) && this.localTier.drop(name))
    if (stopWatching) this.beforeClose.push(stopWatching)
  }

  scopeOf(task: Task, tenant: string): Scope {
    return task.shared === undefined ? this.scopes.of(tenant) : SHARED_SCOPE
  }

  /** Milliseconds for which the scope's data may be kept. */
  retentionOf({ tenant }: Scope): number {
    if (this.#retention === undefined || tenant === undefined) return Infinity
    return parseDuration(this.#retention(tenant) ?? Infinity, 'retention(tenant)')
  }

  /** Reports a store's failure so that the call can go on without it. A mistake in the set-up is thrown instead. */
  survive(error: unknown, role: StoreErrorEvent['role'], tenant: string | undefined): undefined {
    if (hasCode(error, 'wrong_master_key', 'store_format', 'missing_dependency', 'unsafe_store', 'invalid_option')) {
      throw error
    }
    this.events.emit({ type: 'store_error', tenant, role, message: messageOf(error) })
  }

  /** Drops what this process holds of a scope whose clock is gone. */
  forget(scope: Scope): void {
    this.localTier.dropScope(scope.id)
    this.keyring.forget(scope)
    this.forgetClock(scope)
  }

  forgetClock(scope: Scope): void {
    this.recentClocks.delete(scope.id)
    this.changedClockAt = nextMoment()
  }

  checkOpen(): void {
    if (this.#closing) throw closedError()
  }

  close(): Promise<void> {
    this.#closing ??= this.#close()
    return this.#closing
  }

  /** Some hosts' `waitUntil` throws outside a request. The work runs all the same. */
  #neverThrowing(waitUntil: (work: Promise<unknown>) => void): (work: Promise<unknown>) => void {
    return (work) => {
      try {
        waitUntil(work)
      } catch (error) {
        this.events.warn(
          undefined,
          '*',
          'wait_until',
          `waitUntil threw, so background work may be cut short: ${messageOf(error)}`,
        )
      }
    }
  }

  /** Whether all work ended within the time. */
  #idleWithin(milliseconds: number): Promise<boolean> {
    return new Promise((resolve) => {
      const cancel = this.host.after(milliseconds, () => resolve(false))
      this.background
        .idle()
        .then(cancel)
        .then(() => resolve(true))
    })
  }

  async #close(): Promise<void> {
    if (!(await this.#idleWithin(CLOSE_GRACE_MS))) {
      this.ending.cancel(closedError())
      for (const flight of this.running) flight.abandon(this.ending.reason)
      await this.#idleWithin(ABORT_GRACE_MS)
    }
    for (const step of this.beforeClose) await step()
    const { entries, artifacts, authority } = this.store
    await Promise.all([entries.close?.(), artifacts?.close?.(), authority.close?.()])
  }
}

const closedError = () => new SameworldError('closed', 'This cache is closed. Make a new one with createCache.')
