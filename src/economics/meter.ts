/** Counts events in plain fields, and writes them to the authority now and then. Its failures never reach a caller. */
import { LRUCache } from 'lru-cache'
import { hasCode, messageOf } from '../base/errors.ts'
import type { CacheEvent, LookupEvent } from '../base/events.ts'
import { deferred } from '../base/maybe.ts'
import type { Engine } from '../engine/engine.ts'
import { NO_NAMES } from '../engine/marks.ts'
import type { TaskEconomics } from '../engine/task.ts'
import type { RepeatMeter } from '../engine/uses.ts'
import { Vault } from '../engine/vault.ts'
import { isSharedKey } from '../key/manifest.ts'
import { type Scope, SHARED_SCOPE } from '../tenancy/scope.ts'
import { Counts } from './counts.ts'
import { beforeExit } from './exit.ts'
import { type Tally, withBreaks } from './site-record.ts'
import { MOST_SITES, OTHER_SITE, writeTallies } from './site-writer.ts'
import { countAudit, countBackground, countLookup, countPrefix, isTheTenants } from './tally.ts'

export type WaitUntil = (work: Promise<unknown>) => void

/** One scope's unwritten counts. */
interface Pending {
  readonly scope: Scope
  readonly tallies: Map<string, Tally>
  /** The clock that they were counted under. They are written under no other, so they cannot outlive an erasure. */
  epoch: string | undefined
  reading: Promise<void> | undefined
}

const WRITE_AFTER_MS = 10_000
/** A serverless host is kept waiting for the write, so it comes sooner. */
const SOON_MS = 1000
/** Many tenants are written a share at a time, so that calls are not held up. */
const SCOPES_A_TURN = 256
const SCOPES_AT_ONCE = 32
const MOST_TALLIES = 50_000
const LONGEST_NAME = 200
const READ_TIME_EVERY = 32

export class Meter implements RepeatMeter {
  /** The settings of tasks that are not in `engine.tasks`. */
  readonly noted = new LRUCache<string, TaskEconomics>({ maxSize: 2000, sizeCalculation: () => 1 })
  readonly #engine: Engine
  readonly #waitUntil: WaitUntil | undefined
  /** By tenant, oldest first. Shared tasks count under `undefined`, since a tenant that calls only them has no key. */
  readonly #pending = new Map<string | undefined, Pending>()
  readonly #writing = new Set<Promise<unknown>>()
  #tallies = 0
  #dueAt = Infinity
  #disarm: ((written: Promise<unknown>) => void) | undefined
  #closed = false

  constructor(engine: Engine, waitUntil: WaitUntil | undefined) {
    this.#engine = engine
    this.#waitUntil = waitUntil
  }

  readonly count = (event: CacheEvent): void => {
    if (event.type === 'lookup') this.#countLookup(event)
    else if (event.type === 'erase') {
      this.#engine.uses.tell()
      this.#take(event.tenant)
    } else if (event.type === 'audit') countAudit(this.#tallyOf(event.tenant, event.task).counts, event)
    else if (event.type === 'prefix') countPrefix(this.#tallyOf(event.tenant, event.task).counts, event)
    else if (event.type === 'spend') this.#tallyOf(event.tenant, event.task).counts.spentUsd += event.spentUsd
    else if (event.type === 'refresh') countBackground(this.#tallyOf(ownerOf(event), event.task).counts, event.spentUsd)
    else if (event.type === 'prefix_break') {
      const { cause, path, message, lostTokens, lostUsd = null } = event
      const tally = this.#tallyOf(event.tenant, event.task)
      const noted = { at: this.#engine.host.now(), cause, path, message, lostTokens, lostUsd }
      tally.prefixBreaks = withBreaks(tally.prefixBreaks, [noted])
    }
  }

  countAgain(event: LookupEvent, times: number): void {
    const pending = this.#pending.get(ownerOf(event))
    if (pending) countLookup(this.#tallyIn(pending, event.task, this.#engine.host.now()).counts, event, times)
  }

  /** Resolves when all that was counted so far has been written, or has failed to be. */
  async flush(): Promise<void> {
    this.#write(Infinity)
    await Promise.all(this.#writing)
  }

  close(): Promise<void> {
    this.#closed = true
    return this.flush()
  }

  #countLookup(event: LookupEvent): void {
    const tenant = ownerOf(event)
    if (event.cache === 'hit') {
      const pending = this.#pending.get(tenant)
      const counts = pending?.epoch === undefined ? undefined : pending.tallies.get(event.task)?.counts
      // Reading the time costs more than all the counting, so a busy site seldom does.
      if (counts && counts.calls > READ_TIME_EVERY && counts.calls % READ_TIME_EVERY !== 0) {
        countLookup(counts, event)
        return
      }
    } else if (!isTheTenants(event)) return
    countLookup(this.#tallyOf(tenant, event.task, event.cache !== 'bypass' || event.reason === 'observe').counts, event)
  }

  #tallyOf(tenant: string | undefined, name: string, hasClock = false): Tally {
    const { host, scopes } = this.#engine
    const now = host.now()
    // The timer may never have fired: a serverless host drops it with its request, and a busy loop starves it.
    if (now >= this.#dueAt || this.#tallies >= MOST_TALLIES) this.#write(SCOPES_A_TURN)
    if (this.#disarm === undefined) this.#arm(this.#waitUntil ? SOON_MS : WRITE_AFTER_MS)

    let pending = this.#pending.get(tenant)
    if (pending === undefined) {
      const scope = tenant === undefined ? SHARED_SCOPE : scopes.of(tenant)
      pending = { scope, tallies: new Map(), epoch: undefined, reading: undefined }
      this.#pending.set(tenant, pending)
      this.#readEpoch(pending)
    } else if (hasClock && pending.epoch === undefined) this.#readEpoch(pending)
    return this.#tallyIn(pending, name, now)
  }

  #tallyIn({ tallies }: Pending, name: string, now: number): Tally {
    const { tasks } = this.#engine
    let task = name.slice(0, LONGEST_NAME)
    if (tallies.size >= MOST_SITES && !tallies.has(task) && !tasks.has(task)) task = OTHER_SITE
    let tally = tallies.get(task)
    if (tally === undefined) {
      tally = { at: now, counts: new Counts(), prefixBreaks: [] }
      tallies.set(task, tally)
      this.#tallies++
    }
    return tally
  }

  #readEpoch(pending: Pending): void {
    const read = async () => {
      pending.epoch ??= (await this.#engine.store.authority.clock(pending.scope.id, NO_NAMES))?.epoch
    }
    // The call that was counted has reported the store's failure already.
    pending.reading = Promise.allSettled([pending.reading, read()]).then(() => {})
    this.#engine.background.add(pending.reading)
  }

  #arm(delay: number): void {
    if (this.#closed) return
    const { host, store } = this.#engine
    const cancelTimer = host.after(delay, () => this.#write(SCOPES_A_TURN), true)
    const cancelExit = store.authority.durable ? beforeExit(() => this.#write(Infinity)) : undefined
    const done = deferred<unknown>()
    this.#dueAt = host.now() + delay
    this.#disarm = (written) => {
      cancelTimer()
      cancelExit?.()
      done.resolve(written)
    }
    // Not through `engine.background`, since `close` would then wait for the timer.
    this.#waitUntil?.(done.promise)
  }

  #take(tenant: string | undefined): Pending | undefined {
    const pending = this.#pending.get(tenant)
    this.#pending.delete(tenant)
    this.#tallies -= pending?.tallies.size ?? 0
    return pending
  }

  #write(mostScopes: number): void {
    this.#engine.uses.tell()
    const taken: Pending[] = []
    for (const tenant of this.#pending.keys()) {
      if (taken.push(this.#take(tenant) as Pending) === mostScopes) break
    }
    const queue = taken.values()
    const work = async () => {
      for (const pending of queue) await this.#writeScope(pending)
    }
    const written = Promise.all(taken.slice(0, SCOPES_AT_ONCE).map(work)).finally(() => this.#writing.delete(written))
    this.#writing.add(written)
    this.#engine.background.add(written)
    this.#disarm?.(written)
    this.#disarm = undefined
    this.#dueAt = Infinity
    if (this.#pending.size > 0) this.#arm(SOON_MS)
  }

  /** A write that fails is not tried again: it may have been made, and a count too few is better than one twice. */
  async #writeScope(pending: Pending): Promise<void> {
    const engine = this.#engine
    const economicsOf = (name: string) => {
      const task = engine.tasks.get(name)
      return task ? (task.economics ?? {}) : this.noted.get(name)
    }
    try {
      await pending.reading
      const vault = await Vault.open(engine, pending.scope, pending.epoch)
      if (vault) await writeTallies(vault, pending.tallies, economicsOf)
    } catch (error) {
      if (hasCode(error, 'erased')) return
      const { tenant } = pending.scope
      engine.events.emit({ type: 'store_error', tenant, role: 'authority', message: messageOf(error) })
    }
  }
}

function ownerOf({ tenant, key }: Pick<LookupEvent, 'tenant' | 'key'>): string | undefined {
  return key !== undefined && isSharedKey(key) ? undefined : tenant
}
