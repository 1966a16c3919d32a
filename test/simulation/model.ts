// The record of a run, against which promises.ts judges each answer. It knows nothing of clocks, stamps or keys.
import { type Call, type Computation, Histories, type Invalidation, type Moment } from './facts.ts'
import type { World } from './schedule.ts'
import type { Process, Scheduler } from './scheduler.ts'

export type Rule =
  | 'Fresh'
  | 'Complete'
  | 'Isolated'
  | 'Honest'
  | 'Faithful'
  | 'Computed once'
  | 'Fails the right way'
  | 'Lifetime'
  | 'Decision'
  | 'Liveness'

export interface Violation {
  readonly rule: Rule
  /** The same for every case of one fault, so that shrinking does not wander to another. */
  readonly what: string
  readonly detail: string
}

export class Model {
  readonly computations: Computation[] = []
  readonly invalidations: Invalidation[] = []
  readonly histories = new Histories()
  /** The question behind each key that a result has shown. */
  readonly keys = new Map<string, string>()
  /** The features and faults that this run got to. */
  readonly reached = new Set<string>()
  /** What happened, in words. Kept only when a run is to be printed or compared. */
  readonly story: string[] | undefined
  violation: Violation | undefined
  /** The first event after which a repeated computation can be right, other than an invalidation or a failed run. */
  disturbed: Moment = Infinity
  readonly #hasDeadline: boolean
  readonly #scheduler: Scheduler
  readonly #answered = new Map<Process, Moment>()
  #moment = 0

  constructor(world: World, scheduler: Scheduler, tells: boolean) {
    this.#hasDeadline = world.deadline !== undefined
    this.#scheduler = scheduler
    this.story = tells ? [] : undefined
  }

  get time(): number {
    return this.#scheduler.time
  }

  /** Whether a store has failed, or may have been too slow for its deadline. */
  get hasStoreTrouble(): boolean {
    return this.reached.has('store fault') || (this.#hasDeadline && this.reached.has('time passed'))
  }

  hasReached(...features: string[]): boolean {
    return features.some((feature) => this.reached.has(feature))
  }

  now(): Moment {
    return ++this.#moment
  }

  reach(feature: string): void {
    this.reached.add(feature)
  }

  disturb(feature: string): void {
    this.reach(feature)
    this.disturbed = Math.min(this.disturbed, this.now())
  }

  violate(rule: Rule, what: string, detail = ''): undefined {
    this.violation ??= { rule, what, detail }
  }

  change(name: string, next: (current: number) => number): void {
    this.histories.set(name, next(this.histories.current(name)), this.now())
  }

  isGranted(principal: string, right: string): boolean {
    return this.histories.current(`revoked ${principal} ${right}`) === 0
  }

  wasGranted({ who, began }: Pick<Call, 'who' | 'began'>, right: string): boolean {
    return who === undefined || this.histories.held(`revoked ${who.principal} ${right}`, 0, began)
  }

  authorityAnswered(process: Process, sent: Moment): void {
    this.#answered.set(process, Math.max(sent, this.#answered.get(process) ?? 0))
  }

  hasHeardAuthority({ place, began }: Call): boolean {
    return (this.#answered.get(place.process) ?? 0) > began
  }
}
