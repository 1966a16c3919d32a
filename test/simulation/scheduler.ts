// Owns time, and everything that waits: nothing in a simulation happens until the scheduler lets it.
import type { Host } from '../../src/base/host.ts'

/** One life of a process. Once it is dead, none of its steps or timers runs. */
export interface Process {
  readonly index: number
  dead: boolean
}

interface Step {
  readonly name: string
  readonly owner: Process | undefined
  readonly take: () => void
}

interface Timer {
  readonly at: number
  readonly owner: Process
  readonly fire: () => void
}

export const START = Date.UTC(2027, 0, 1)
const MOST_STEPS = 20_000

/** Resolves once every microtask has run and Node has reported the rejections that nobody handled. */
export const quiet = () => new Promise((resolve) => setImmediate(resolve))

export class Scheduler {
  /** True time, which is also the authority's. */
  time = START
  taken = 0
  #steps: Step[] = []
  #timers: Timer[] = []
  #ids = 0
  readonly #watched = new Set<{ process: Process; name: string }>()

  /** The names of watched work that has not ended, in processes that are alive. */
  get unfinished(): string[] {
    return [...this.#watched].filter(({ process }) => !process.dead).map(({ name }) => name)
  }

  get waiting(): string[] {
    return this.#steps.map((step) => step.name)
  }

  get nextTimerAt(): number | undefined {
    return this.#timers[0]?.at
  }

  /** A step that `outlives` its process is one that a store has already been sent. */
  add(process: Process, name: string, take: () => void, outlives = false): void {
    if (!process.dead)
      this.#steps.push({ name: `p${process.index} ${name}`, owner: outlives ? undefined : process, take })
  }

  pause(process: Process, name: string): Promise<void> {
    return new Promise((resolve) => this.add(process, name, resolve))
  }

  /** A rejection is left unhandled, which fails the run. */
  watch(process: Process, name: string, work: Promise<unknown>): void {
    const watched = { process, name }
    this.#watched.add(watched)
    void work.then(() => this.#watched.delete(watched))
  }

  step(name: string, nth = 0): void {
    let skip = nth
    this.#take(this.#steps.findIndex((step) => step.name === name && skip-- === 0))
  }

  async run(hold?: string): Promise<void> {
    while (this.#take(this.#steps.findIndex((step) => hold === undefined || !step.name.includes(hold)))) await quiet()
  }

  /** Moves time on and fires the timers on the way. Steps stay where they are, which is what makes them slow. */
  async wait(milliseconds: number): Promise<void> {
    const until = this.time + milliseconds
    while ((this.nextTimerAt ?? Infinity) <= until) {
      const timer = this.#timers.shift() as Timer
      this.time = timer.at
      timer.fire()
      await quiet()
    }
    this.time = until
  }

  kill(process: Process): void {
    process.dead = true
    this.#steps = this.#steps.filter((step) => step.owner !== process)
    this.#timers = this.#timers.filter((timer) => timer.owner !== process)
  }

  hostOf(owner: Process, skew: number): Host {
    return {
      now: () => this.time + skew,
      elapsed: () => this.time - START + 1000 * owner.index,
      after: (milliseconds, fire) => {
        const timer = { at: this.time + Math.ceil(milliseconds), owner, fire }
        if (!owner.dead) this.#timers.splice(this.#timers.findLastIndex(({ at }) => at <= timer.at) + 1, 0, timer)
        return () => {
          this.#timers = this.#timers.filter((other) => other !== timer)
        }
      },
      random: () => (++this.#ids * 0.618034) % 1,
      id: () => `00000000-0000-4000-8000-${String(++this.#ids).padStart(12, '0')}`,
    }
  }

  #take(index: number): boolean {
    if (index < 0) return false
    if (++this.taken > MOST_STEPS) throw new Error(`Still busy after ${MOST_STEPS} steps.`)
    this.#steps.splice(index, 1)[0]?.take()
    return true
  }
}
