import { Cancellation } from '../base/cancellation.ts'
import { SameworldError } from '../base/errors.ts'
import type { LookupEvent } from '../base/events.ts'
import type { MaybePromise } from '../base/maybe.ts'
import type { BypassReason, Change, Reason } from '../base/reasons.ts'
import type { CacheStatus, NotFound } from '../base/results.ts'
import { addressOf } from '../key/manifest.ts'
import type { Versions } from '../key/versions.ts'
import type { Stamp } from '../stores/types.ts'
import type { Caller } from '../tenancy/caller.ts'
import type { Scope } from '../tenancy/scope.ts'
import type { Batch } from './batch.ts'
import type { Engine } from './engine.ts'
import type { Entry } from './entry.ts'
import type { Flight, Outcome } from './flight.ts'
import type { Frame } from './frame.ts'
import type { KnownInput, Resident } from './local-tier.ts'
import type { Asker } from './run.ts'
import { type Shelved, shelvedAt } from './shelf.ts'
import type { Task } from './task.ts'
import type { Trace } from './trace.ts'
import type { Vault } from './vault.ts'

export interface CallOptions {
  /** Ends this caller's wait. The computation goes on while another caller waits for it. */
  readonly signal?: AbortSignal | undefined
  /** Computes again and replaces the entry, in every process. `authorize` is asked for `write`. */
  readonly refresh?: boolean | undefined
  /** Keeps repeats of one call apart. Nested calls inherit it. */
  readonly sample?: number | undefined
}

export const NO_OPTIONS: CallOptions = {}

/** What was done for a call before it reached `lookup`, and is not done twice. */
export interface Begun {
  readonly asker: Asker
  /** What `authorize` said, if it was asked. */
  readonly admitted: MaybePromise<boolean> | undefined
}

/** What layers and integrations may add to a call. */
export interface LookupOptions extends CallOptions {
  readonly begun?: Begun | undefined
  /** Versions of this call alone. */
  readonly versions?: Readonly<Record<string, unknown>> | undefined
  /** In place of the task's. */
  readonly ttl?: number | undefined
  /** An older entry counts as expired, for this call alone. */
  readonly maxAge?: number | undefined
  /** A miss throws `replay_miss`. */
  readonly onlyIfCached?: boolean | undefined
  /** Reaches the computation through `payloadOf(run)`. Like `context`, it must not change the answer. */
  readonly payload?: unknown
  readonly batch?: Batch | undefined
  /** Cancelled when the reader of a stream leaves. */
  readonly left?: Cancellation | undefined
  /** Called when this call may read a stream that is still being computed. */
  readonly onChunks?: ((call: Call, flight: Flight) => void) | undefined
}

export interface Refusal extends Pick<NotFound<never>, 'state' | 'source' | 'retryAfter'> {}

export const NO_CHANGES: readonly Change[] = []
const NO_SAMPLES: readonly number[] = []

let moments = 0
/** Orders events within this process, where clocks are too coarse to. */
export const nextMoment = (): number => ++moments

/** The state of one lookup. Each step fills in its part. */
export class Call implements Asker {
  readonly engine: Engine
  readonly task: Task
  readonly options: LookupOptions
  readonly caller: Caller
  readonly context: unknown
  readonly tenant: string
  readonly parent: Frame | undefined
  readonly scope: Scope
  /** In or under a decision, where nothing stale is served. */
  strict: boolean
  readonly began = nextMoment()

  known!: KnownInput
  varyBy: Readonly<Record<string, unknown>> | undefined
  samples = NO_SAMPLES
  /** The task's own versions, and those with this call's added. */
  declared!: Versions
  versions!: Versions
  /** Tells apart the entries that the local tier holds for one input. */
  variant = ''
  live: unknown
  liveTrace: Trace | undefined
  #address: Shelved | undefined

  resident: Resident | undefined
  /** What was stored, valid or not. */
  found: Entry | undefined
  /** `found`, once it has passed every check. */
  verified: Entry | undefined
  /** Why `found` cannot be served, or why nothing was. */
  changes = NO_CHANGES
  /** `found` has expired, and may be served while it is computed again. */
  stale = false
  /** Once set, this call and those under it use no other epoch, so they cannot outlive an erasure. */
  epoch: string | undefined
  /** The first clock that this call read: every invalidation that it must honour is in it. */
  firstClock: Stamp | undefined
  /** The authority's time at the latest reading. */
  now = 0
  vault: Vault | undefined
  /** Why the call goes on without its scope's clock. */
  bypass: BypassReason | undefined
  attempts = 0
  /** Whoever else computes this key may be waiting for this call, so it joins no flight and no batch. */
  alone = false
  /** Chunks of a running stream have reached the caller, so the call cannot start again. */
  streaming = false

  /** Set when the call has its answer. */
  status: CacheStatus | undefined
  reason: Reason | undefined
  served: Entry | undefined
  outcome: Outcome | undefined
  refusal: Refusal | undefined
  /** Whether the outcome was computed for this call. */
  computed = false
  /** What `compute` reported for this call, over all attempts. */
  spentUsd = 0
  inBackground = false
  wouldHit: boolean | undefined
  /** Whether any step had to wait. */
  waited = false
  event: LookupEvent | undefined
  #cancellation: Cancellation | undefined
  #unlink: ((() => void) | undefined)[] | undefined

  constructor(engine: Engine, task: Task, { caller, context, tenant, parent }: Asker, options: LookupOptions) {
    this.engine = engine
    this.task = task
    this.options = options
    this.caller = caller
    this.context = context
    this.tenant = tenant
    this.parent = parent
    this.scope = engine.scopeOf(task, tenant)
    this.strict = task.decision !== undefined || parent?.call.strict === true
    if (parent?.call.scope.id === this.scope.id) this.epoch = parent.call.epoch
  }

  get address(): Shelved {
    this.#address ??=
      this.resident?.address ??
      shelvedAt(
        addressOf({
          scope: this.scope.id,
          shared: this.task.shared !== undefined,
          layer: this.task.layer,
          task: this.task.name,
          varyBy: this.varyBy,
          samples: this.samples,
          inputHash: this.known.inputHash,
          versionsDigest: this.versions.digest,
        }),
      )
    return this.#address
  }

  get key(): string | undefined {
    return this.variant === '' ? undefined : this.address.key
  }

  get ttl(): number {
    return this.options.ttl ?? this.task.ttl
  }

  /** Cancelled when the caller's signal aborts or its parent is cancelled. */
  get cancellation(): Cancellation {
    if (this.#cancellation) return this.#cancellation
    const own = new Cancellation()
    const { signal, left } = this.options
    const sources = [signal && Cancellation.of(signal), left, this.parent?.cancellation]
    this.#unlink = sources.map((source) => source?.onCancel((reason) => own.cancel(reason)))
    this.#cancellation = own
    return own
  }

  /** Lets go of the signal and the parent, which may live far longer. */
  unlink(): void {
    if (this.#unlink) for (const unlink of this.#unlink) unlink?.()
  }

  serve(status: CacheStatus, entry: Entry, reason: Reason | undefined): void {
    this.status = status
    this.served = entry
    this.reason = reason
  }

  refuse(refusal: Refusal, reason: Reason): void {
    this.status = this.computed ? 'miss' : 'bypass'
    this.served = undefined
    this.refusal = refusal
    this.reason = reason
  }

  /** Forgets the key and all that was found under it. */
  startAgain(): void {
    this.#address = this.resident = this.found = this.verified = this.outcome = this.firstClock = this.vault = undefined
    this.status = this.served = this.reason = undefined
    this.variant = ''
    this.changes = NO_CHANGES
    this.computed = false
  }

  /** The same question, asked by nobody in particular: for work that goes on after this call has its answer. */
  detached(): Call {
    const { versions, ttl, payload, batch } = this.options
    const asker = { caller: this.caller, context: this.context, tenant: this.tenant, parent: undefined }
    const call = new Call(this.engine, this.task, asker, { versions, ttl, payload, batch })
    const { known, varyBy, samples, declared, variant, live, found, changes, epoch, strict } = this
    call.#address = this.address
    call.inBackground = true
    return Object.assign(call, {
      known,
      varyBy,
      samples,
      declared,
      variant,
      live,
      found,
      changes,
      epoch,
      strict,
      versions: this.versions,
    })
  }
}

export function narrowerError(parent: Frame, nested: string, lacks: string, fix: string): SameworldError {
  return new SameworldError(
    'narrower_nested_task',
    `${nested} depends on ${lacks}, but its parent '${parent.call.task.name}' does not, ` +
      `so one caller's result would be served to another. ${fix}`,
  )
}
