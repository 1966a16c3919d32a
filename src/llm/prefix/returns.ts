import type { Term } from './rules.ts'

/** Prefixes of one kind that were sent at about the same time, and how many of them came again. */
export interface Cohort {
  readonly openedAt: number
  latestAt: number
  sent: number
  /** Within the usual lifetime. */
  soon: number
  /** After the usual lifetime, and within the longer one. */
  late: number
}

/** What is assumed of a kind of prefix until the traffic shows otherwise. */
export interface Belief {
  /** The chance that it comes again within the usual lifetime. */
  readonly soon: number
  /** If it does not, the chance that it comes within the longer one. */
  readonly late: number
  /** How many may be waiting, still within their lifetime, before the rest count as never coming. */
  readonly patience: number
}

/** A belief weighs as much as this many observations. */
const WEIGHT = 2
const COHORTS = 64
const COHORTS_PER_LIFETIME = 4

/**
 * Learns how soon one kind of prefix comes again. That one never does shows only when its lifetime is over, so those
 * still waiting are left out, as in a survival table. Old cohorts drop out, which lets the estimate follow the traffic.
 */
export class Returns {
  readonly #cohorts: Cohort[] = []
  readonly #belief: Belief

  constructor(belief: Belief) {
    this.#belief = belief
  }

  get size(): number {
    return this.#cohorts.length
  }

  /** Counts a prefix as sent. Its return is to be recorded in the cohort. */
  sent(usual: Term, now: number): Cohort {
    let cohort = this.#cohorts.at(-1)
    if (!cohort || now - cohort.openedAt >= usual.ms / COHORTS_PER_LIFETIME) {
      cohort = { openedAt: now, latestAt: now, sent: 0, soon: 0, late: 0 }
      if (this.#cohorts.push(cohort) > COHORTS) this.#cohorts.shift()
    }
    cohort.latestAt = now
    cohort.sent++
    return cohort
  }

  /** The chances of a return within the usual lifetime and within the longer one. */
  chances(usual: Term, longer: Term | undefined, now: number): [number, number] {
    const belief = this.#belief
    let sent = 0
    let waiting = 0
    let soon = 0
    let late = 0
    let missedLate = 0
    for (const cohort of this.#cohorts) {
      const absent = cohort.sent - cohort.soon - cohort.late
      const overdue = now - cohort.latestAt - usual.ms
      sent += cohort.sent
      soon += cohort.soon
      late += cohort.late
      if (overdue < 0) waiting += absent
      else if (longer) missedLate += absent * Math.min(1, overdue / (longer.ms - usual.ms))
    }
    const withinUsual = (soon + WEIGHT * belief.soon) / (sent - Math.min(waiting, belief.patience) + WEIGHT)
    // Waiting past all patience tells against a late return as well.
    const givenUp = Math.max(0, waiting - belief.patience)
    const observed = late + missedLate + givenUp + WEIGHT
    const likely = (late + WEIGHT * belief.late) / observed
    // A long write costs far more, so it must pay even one standard error below the estimate.
    const thenLate = Math.max(0, likely - Math.sqrt((likely * (1 - likely)) / (observed + 1)))
    return [withinUsual, withinUsual + (1 - withinUsual) * thenLate]
  }
}
