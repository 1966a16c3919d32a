import { hasCode, messageOf, SameworldError } from '../base/errors.ts'
import type { Host } from '../base/host.ts'
import { isPending, type MaybePromise } from '../base/maybe.ts'

/** A deadline is counted in this many timers. A blocked event loop delays one of them, and so uses up only one. */
const TICKS_PER_DEADLINE = 4
const FAILURES_TO_OPEN = 3
const PROBE_INTERVAL = 1000

/**
 * Calls begun in one turn. They share a timer, which keeps a call cheap, and count as one failure. A timer is never
 * shared more widely, because on Workers it ends with the request that set it.
 */
interface Cohort {
  readonly order: number
  readonly rejects: ((error: unknown) => void)[]
  unsettled: number
  failed: boolean
  stopTimer(): void
}

/** The deadline and the breaker of one connection to a store. */
export class Watchdog {
  readonly #name: string
  readonly #deadline: number
  readonly #host: Host
  #current: Cohort | undefined
  #cohorts = 0
  #answers = 0
  #lastAnswered = 0
  #failures = 0
  #lastFailure: SameworldError | undefined
  #probeAt = 0

  constructor(name: string, deadline: number, host: Host) {
    this.#name = name
    this.#deadline = deadline
    this.#host = host
  }

  /** Runs a call that may take as long as `deadlines` ordinary ones. */
  run<T>(call: () => MaybePromise<T>, deadlines = 1): MaybePromise<T> {
    if (this.#failures >= FAILURES_TO_OPEN && !this.#admitsProbe()) return Promise.reject(this.#lastFailure)
    let answer: MaybePromise<T>
    try {
      answer = call()
    } catch (error) {
      return Promise.reject(this.#failure(error))
    }
    if (isPending(answer)) return this.#watch<T>(answer, deadlines > 1 ? this.#newCohort(deadlines) : this.#thisTurn())
    this.#failures = 0
    return answer
  }

  /** Goes by time alone, so that a probe that never ends cannot keep the breaker open. */
  #admitsProbe(): boolean {
    if (this.#current && !this.#current.failed) return true
    const now = this.#host.elapsed()
    if (now < this.#probeAt) return false
    this.#probeAt = now + PROBE_INTERVAL
    return true
  }

  #watch<T>(answer: Promise<T>, cohort: Cohort): Promise<T> {
    cohort.unsettled++
    return new Promise<T>((resolve, reject) => {
      cohort.rejects.push(reject)
      answer.then(
        (value) => {
          this.#failures = 0
          this.#answers++
          this.#lastAnswered = cohort.order
          this.#settled(cohort)
          resolve(value)
        },
        (error) => {
          this.#settled(cohort)
          reject(this.#failure(error, cohort))
        },
      )
    })
  }

  #settled(cohort: Cohort): void {
    if (--cohort.unsettled > 0) return
    cohort.stopTimer()
    if (this.#current === cohort) this.#current = undefined
  }

  #thisTurn(): Cohort {
    if (this.#current) return this.#current
    this.#current = this.#newCohort(1)
    Promise.resolve().then(this.#endTurn)
    return this.#current
  }

  readonly #endTurn = () => {
    this.#current = undefined
  }

  #newCohort(deadlines: number): Cohort {
    const interval = this.#deadline / TICKS_PER_DEADLINE
    let answersSeen = this.#answers
    let silentTicks = 0
    const tick = () => {
      // While the store works through calls that came first, this one is only waiting its turn.
      const queueMoves = this.#answers !== answersSeen && this.#lastAnswered <= cohort.order
      answersSeen = this.#answers
      silentTicks = queueMoves ? 0 : silentTicks + 1
      if (silentTicks < deadlines * TICKS_PER_DEADLINE) {
        cohort.stopTimer = this.#host.after(interval, tick)
        return
      }
      const failure = this.#failure(new Error(`no answer within ${Math.round(deadlines * this.#deadline)} ms`), cohort)
      for (const reject of cohort.rejects.splice(0)) reject(failure)
    }
    const stopTimer = this.#host.after(interval, tick)
    const cohort: Cohort = { order: ++this.#cohorts, rejects: [], unsettled: 0, failed: false, stopTimer }
    return cohort
  }

  #failure(error: unknown, cohort?: Cohort): SameworldError {
    if (error instanceof SameworldError && error.code !== 'store_unavailable') return error
    const failure = hasCode(error, 'store_unavailable') ? error : storeUnavailable(this.#name, error)
    if (cohort?.failed) return failure
    if (cohort) cohort.failed = true
    this.#lastFailure = failure
    if (++this.#failures === FAILURES_TO_OPEN) this.#probeAt = this.#host.elapsed() + PROBE_INTERVAL
    return failure
  }
}

function storeUnavailable(name: string, cause: unknown): SameworldError {
  const reason = (messageOf(cause) || 'the connection failed').replace(/:\/\/\S*@/g, '://').replace(/\.$/, '')
  return new SameworldError(
    'store_unavailable',
    `The ${name} store is unavailable: ${reason}. Check that it is running and reachable, or raise its deadline.`,
    { cause },
  )
}
