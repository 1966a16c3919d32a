/** Single flight across processes. It only saves work: no promise rests on a lease, and every wait for one ends. */
import { Buffer } from 'node:buffer'
import { sleep } from '../base/host.ts'
import type { Call } from './call.ts'
import type { Flight } from './flight.ts'
import { isOutdated } from './progress.ts'
import { isHit, verifyStored } from './verify.ts'

/** How long the others wait after a holder dies. */
const LEASE_MS = 4000
const RENEW_EVERY_MS = 1000
/** For a task with no `timeout`. */
const LONGEST_WAIT_MS = 300_000
const FIRST_POLL_MS = 5
const SLOWEST_POLL_MS = 200
/** When this many holders in a row leave nothing, the result is likely one that is never stored. */
const MOST_HOLDERS = 2

export const LEASE_PREFIX = 'l/'

const nameOf = (call: Call) => LEASE_PREFIX + call.address.key
const longestWaitOf = (call: Call) => (call.task.timeout ?? LONGEST_WAIT_MS) + LEASE_MS

export class Lease {
  readonly #flight: Flight
  readonly #token: Uint8Array
  readonly #endsAt: number
  #cancelRenewal: (() => void) | undefined
  #released = false
  #parkedAt: number | undefined

  private constructor(flight: Flight) {
    const { host } = flight.call.engine
    this.#flight = flight
    this.#token = Buffer.from(host.id())
    this.#endsAt = host.elapsed() + longestWaitOf(flight.call)
  }

  static async take(flight: Flight): Promise<Lease | undefined> {
    const lease = new Lease(flight)
    if (!(await lease.#swap(undefined, lease.#token))) return undefined
    lease.#renewLater()
    return lease
  }

  release(): void {
    if (this.#released) return
    const { engine, tenant } = this.#flight.call
    this.#released = true
    this.#cancelRenewal?.()
    engine.background.add(
      this.#swap(this.#token, undefined).catch((error) => engine.survive(error, 'authority', tenant)),
    )
  }

  #renewLater(): void {
    this.#cancelRenewal = this.#flight.call.engine.host.after(RENEW_EVERY_MS, () => void this.#renew(), true)
  }

  async #renew(): Promise<void> {
    if (await this.#isInVain()) return this.release()
    // After a failure the lease may still be held, so the next renewal tries again.
    const held = this.#released ? false : await this.#swap(this.#token, this.#token).catch(() => true)
    if (held && !this.#released) this.#renewLater()
  }

  /** Whether others would wait for nothing: it runs too long, was invalidated, or is a stream that nobody reads. */
  async #isInVain(): Promise<boolean> {
    const { call, feed } = this.#flight
    const isUnread = feed?.parkedAt !== undefined && feed.parkedAt === this.#parkedAt
    this.#parkedAt = feed?.parkedAt
    return isUnread || call.engine.host.elapsed() > this.#endsAt || isOutdated(this.#flight)
  }

  async #swap(expected: Uint8Array | undefined, next: Uint8Array | undefined): Promise<boolean> {
    const { call } = this.#flight
    return call.engine.store.authority.swap(call.scope.id, nameOf(call), expected, next, { lifetime: LEASE_MS })
  }
}

/** Resolves when this flight should compute, or when its call has found what another process stored. */
export async function awaitTurn(flight: Flight): Promise<void> {
  const { call } = flight
  const { engine } = call
  const giveUpAt = engine.host.elapsed() + longestWaitOf(call)
  for (let holders = 0; ; holders++) {
    try {
      flight.lease = await Lease.take(flight)
      if (flight.lease === undefined) {
        if (holders === MOST_HOLDERS) return
        call.options.batch?.pass(call)
        await holderLeft(flight, giveUpAt)
      }
    } catch (error) {
      return engine.survive(error, 'authority', call.tenant)
    }
    // Also with the lease in hand: its last holder may have stored the entry since this call first looked.
    await verifyStored(call)
    if (flight.lease || isHit(call) || call.bypass || !mayWait(flight, giveUpAt)) return
  }
}

const mayWait = (flight: Flight, giveUpAt: number) =>
  !flight.cancellation.cancelled && flight.call.engine.host.elapsed() < giveUpAt

async function holderLeft(flight: Flight, giveUpAt: number): Promise<void> {
  const { call } = flight
  const { store, host } = call.engine
  const holder = await store.authority.get(call.scope.id, nameOf(call))
  for (let pause = FIRST_POLL_MS; holder && mayWait(flight, giveUpAt); pause = Math.min(pause * 1.5, SLOWEST_POLL_MS)) {
    await sleep(host, pause)
    const current = await store.authority.get(call.scope.id, nameOf(call))
    if (current === undefined || Buffer.compare(current, holder) !== 0) return
  }
}
