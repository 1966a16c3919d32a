import { type Admin, createAdmin } from './admin/index.ts'
import { type Inspection, inspection } from './admin/inspection.ts'
import { listRecords } from './admin/records.ts'
import { tenantViewer } from './admin/viewer.ts'
import type { Duration } from './base/duration.ts'
import { SameworldError } from './base/errors.ts'
import type { Listener } from './base/events.ts'
import { type Host, realHost } from './base/host.ts'
import { checkOption, checkOptions } from './base/options.ts'
import { attachEconomics } from './economics/live.ts'
import { Engine, type Mode } from './engine/engine.ts'
import { type InvalidateOptions, type InvalidationTarget, invalidate } from './engine/invalidate.ts'
import type { LedgerRecord } from './engine/ledger.ts'
import type { LedgerFilter } from './engine/ledger-query.ts'
import type { Run } from './engine/run.ts'
import { captureKeyed } from './key/keyable.ts'
import { type DefineDecision, decisionLayer } from './layers/decision.ts'
import { type DefineDerived, derivedLayer } from './layers/derived.ts'
import { type RawLayer, rawLayer } from './layers/raw.ts'
import { type DefineRetrieval, retrievalLayer } from './layers/retrieval.ts'
import { type DefineStream, streamLayer } from './layers/stream.ts'
import type { AnyCaller } from './layers/types.ts'
import { memory } from './stores/memory/index.ts'
import { resolveStore } from './stores/roles.ts'
import type { Store } from './stores/types.ts'
import type { Authorize } from './tenancy/authorizer.ts'
import { type Caller, checkTenant } from './tenancy/caller.ts'
import type { MasterKey } from './tenancy/master-key.ts'

export interface CacheOptions<C extends Caller = AnyCaller> {
  /** Defaults to `memory()`. */
  readonly store?: Store | undefined
  /** Asked before every read, hits too. Only `true` admits. Without it, only the caller `local` is accepted. */
  readonly authorize?: Authorize<C> | undefined
  /** Joins every key. */
  readonly version?: unknown
  readonly mode?: Mode | undefined
  /** Wraps the tenants' keys, so that the store's contents alone reveal nothing. */
  readonly masterKey?: MasterKey | undefined
  /** How long a tenant's entries, artifacts and ledger records are kept. By default, with no limit. */
  readonly retention?: ((tenant: string) => Duration | undefined) | undefined
  /** Keeps background work alive on serverless hosts. */
  readonly waitUntil?: ((work: Promise<unknown>) => void) | undefined
}

export interface Cache<C extends Caller = AnyCaller> extends Inspection<C | Run> {
  /** Defines a task that is reused for the same input and versions. */
  readonly derived: DefineDerived<C>
  /** Defines a search, whose chunks are checked against the tenant. */
  readonly retrieval: DefineRetrieval<C>
  /** Defines a decision, which is reused only while today's policy and all its evidence are unchanged. */
  readonly decision: DefineDecision<C>
  /** Defines a task whose result arrives in chunks. */
  readonly stream: DefineStream<C>
  readonly raw: RawLayer<C>
  readonly admin: Admin
  /** Call it once your own write is visible. It rejects if the invalidation was not recorded. */
  invalidate(caller: C | Run, target: InvalidationTarget, options?: InvalidateOptions): Promise<void>
  /** The tenant's decisions and its partial and failed runs, oldest first, less those with other `varyBy` values. */
  ledger(caller: C | Run, filter?: LedgerFilter): Promise<LedgerRecord[]>
  /** Returns a function that removes the listener. With `tenant`, it hears that tenant's events alone. */
  on(listener: Listener, options?: { readonly tenant?: string }): () => void
  /** Lets running work finish, for five seconds at most, and closes the store. */
  close(): Promise<void>
}

const OPTIONS = ['store', 'authorize', 'version', 'mode', 'masterKey', 'retention', 'waitUntil']
const MODES: readonly Mode[] = ['on', 'observe', 'replay', 'off']

const engines = new WeakMap<object, Engine>()

export function createCache<C extends Caller = AnyCaller>(options: CacheOptions<C> = {}): Cache<C> {
  return createCacheOn(realHost, options)
}

/** `createCache` with time and randomness from `host`. */
export function createCacheOn<C extends Caller = AnyCaller>(host: Host, options: CacheOptions<C>): Cache<C> {
  const engine = createEngine(host, options)
  const cache: Cache<C> = {
    derived: derivedLayer(engine),
    retrieval: retrievalLayer(engine),
    decision: decisionLayer(engine),
    stream: streamLayer(engine),
    raw: rawLayer(engine),
    ...inspection((caller: C | Run) => tenantViewer(engine, caller)),
    admin: createAdmin(engine),
    invalidate: (caller, target, given) => engine.background.during(invalidate(engine, caller, target, given)),
    ledger: async (caller, filter = {}) => listRecords(tenantViewer(engine, caller, true), filter),
    on: (listener, given = {}) => engine.events.on(boundListener(listener, given)),
    close: () => engine.close(),
  }
  attachEconomics(engine, engine.waitUntil)
  engines.set(cache, engine)
  return cache
}

/** For the integrations in this package. */
export function engineOf(cache: object): Engine {
  const engine = engines.get(cache)
  if (engine === undefined) throw new SameworldError('invalid_option', 'The cache must be what createCache returned.')
  return engine
}

function createEngine<C extends Caller>(host: Host, options: CacheOptions<C>): Engine {
  checkOptions(options, OPTIONS, 'createCache()')
  const { store = memory(), mode = 'on', masterKey, retention, waitUntil } = options
  checkOption(MODES.includes(mode), 'mode', `one of ${MODES.join(', ')}`)
  for (const name of ['authorize', 'retention', 'waitUntil'] as const) {
    checkOption(options[name] === undefined || typeof options[name] === 'function', name, 'a function')
  }
  const version = captureKeyed(options.version, "The cache's version").value
  const authorize = options.authorize as Authorize | undefined
  const settings = { store: resolveStore(store, host), host, mode, version, authorize, masterKey, retention, waitUntil }
  return new Engine(settings, store.entries)
}

function boundListener(listener: Listener, options: { readonly tenant?: string }): Listener {
  checkOption(typeof listener === 'function', 'A listener', 'a function of one event')
  checkOptions(options, ['tenant'], 'cache.on()')
  if (!('tenant' in options)) return listener
  const { tenant } = options
  checkTenant(tenant, "The listener's tenant")
  return (event) => (event.tenant === tenant ? listener(event) : undefined)
}
