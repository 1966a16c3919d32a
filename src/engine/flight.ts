import { Cancellation } from '../base/cancellation.ts'
import { type Deferred, deferred } from '../base/maybe.ts'
import type { Reason } from '../base/reasons.ts'
import { DAY } from '../base/time.ts'
import type { Stamp } from '../stores/types.ts'
import { type Call, nextMoment } from './call.ts'
import type { Entry } from './entry.ts'
import { Feed } from './feed.ts'
import type { Frame } from './frame.ts'
import type { Lease } from './lease.ts'

/** How a flight ended. */
export interface Outcome {
  readonly entry: Entry
  readonly unstored: Reason | undefined
  /** Another process computed it while this one waited. */
  readonly reused: boolean
  /** It is for its own caller alone: it cannot be copied, or it depends on who asked. */
  readonly personal: boolean
  /** Something under it was served stale. */
  readonly stale: boolean
  readonly spentUsd: number
  readonly openStreams?: number
}

const tables = new WeakMap<object, Map<string, Flight>>()

let lastLanding = 0

/** Whether any flight in this process has landed since `moment`. */
export const hasLandedSince = (moment: number): boolean => lastLanding > moment

/** The flights that calls on this entry store may join, by key. */
export function flightsOn(entries: object): Map<string, Flight> {
  const table = tables.get(entries) ?? new Map<string, Flight>()
  tables.set(entries, table)
  return table
}

/** One attempt to get a result for a key, and the calls that wait for it. It runs while any of them does. */
export class Flight {
  /** The call that began it, whose caller and context the computation uses. */
  readonly call: Call
  readonly cancellation = new Cancellation()
  readonly feed: Feed | undefined
  readonly done: Promise<Outcome>
  /** Set when the computation starts. */
  frame: Frame | undefined
  stamp: Stamp | undefined
  started = 0
  lease: Lease | undefined
  /** A later flight took its place, so its result is not stored. */
  superseded = false
  #waiting = 0

  constructor(call: Call, joinable: boolean, fly: (flight: Flight) => Promise<Outcome>) {
    const { engine } = call
    const done = deferred<Outcome>()
    this.call = call
    this.feed = call.task.layer === 'stream' ? new Feed() : undefined
    this.done = done.promise
    if (joinable) {
      engine.joinable.get(call.address.key)?.supersede()
      engine.joinable.set(call.address.key, this)
    }
    engine.running.add(this)
    engine.background.add(this.done)
    void this.#land(fly, done)
  }

  /** The stamp is the clock from before the user's code runs, so whatever it reads is at least that new. */
  begin(frame: Frame): void {
    const clock = this.call.vault?.clock
    this.frame = frame
    this.stamp = clock && { epoch: clock.epoch, revision: clock.revision }
    this.started = nextMoment()
  }

  /** Rejects when `call` is cancelled. The last call to leave ends the work. */
  async wait(call: Call): Promise<Outcome> {
    const stopWaiting = call.parent?.waitFor(this)
    // Workers end a request as hung when all that it waits for is up to another, as a shared stream's next chunk may be.
    const stopTimer = call.engine.waitUntil && call.engine.host.after(DAY, () => {}, true)
    this.#waiting++
    try {
      return await call.cancellation.race(this.done)
    } finally {
      stopWaiting?.()
      stopTimer?.()
      if (--this.#waiting === 0 && call.cancellation.cancelled) this.abandon(call.cancellation.reason)
    }
  }

  abandon(reason: unknown): void {
    if (!this.call.engine.running.has(this)) return
    this.#retire()
    this.cancellation.cancel(reason)
  }

  supersede(): void {
    this.superseded = true
    this.#retire()
  }

  async #land(fly: (flight: Flight) => Promise<Outcome>, done: Deferred<Outcome>): Promise<void> {
    try {
      done.resolve(await fly(this))
    } catch (error) {
      done.reject(error)
    }
    lastLanding = nextMoment()
    this.#retire()
    this.feed?.end()
    this.call.engine.running.delete(this)
  }

  #retire(): void {
    const { engine, address } = this.call
    if (engine.joinable.get(address.key) === this) engine.joinable.delete(address.key)
    this.lease?.release()
  }
}
