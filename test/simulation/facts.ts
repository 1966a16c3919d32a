// What the model is told. None of it comes from the engine: the simulated program reports what it did and saw.
import type { Ending, TaskPlan } from './schedule.ts'
import type { Process } from './scheduler.ts'

/** A place in the one order of all that happened. */
export type Moment = number

/** The caller at the root. A shared task cannot see it, so its nested calls have none. */
export interface Who {
  readonly tenant: string
  readonly principal: string
  readonly sample: number | undefined
}

export interface Place {
  readonly index: number
  readonly process: Process
}

/** One run of a task's code, for one input. */
export interface Computation {
  readonly id: number
  readonly task: TaskPlan
  readonly input: number
  readonly place: Place
  readonly who: Who | undefined
  /** As `run.caller`, `run.versions` and `run.live` showed them. */
  readonly tenant: string | undefined
  readonly principal: string | undefined
  readonly version: number
  readonly tuning: number | undefined
  readonly policy: number | undefined
  /** Equal for computations that answer the same question. */
  readonly question: string
  readonly entity: string | undefined
  /** Those of the same batch, itself included, where they name their entities for all. */
  readonly batch: readonly Computation[] | undefined
  readonly started: Moment
  /** What it has rested on so far, and what each of its chunks rested on. */
  rests: Basis
  readonly chunks: Basis[]
  /** Unset when it never returned, or returned after its signal had aborted. */
  ended?: { readonly how: Ending; readonly at: Moment }
  /** When its result first reached any caller: no later than this, its lifetime began. */
  delivered?: { readonly at: Moment; readonly time: number }
}

export interface Basis {
  /** Itself, and all nested ones at every depth. */
  readonly computations: readonly Computation[]
  /** The tasks and labels that a reader needs. */
  readonly rights: readonly string[]
  /** Why it may not be stored. */
  readonly flaw?: string
  readonly stale?: boolean
  /** It rests on a denial or a decision, which hold for one caller. */
  readonly personal?: boolean
}

/** What a parent comes to rest on by using an answer. */
export type Used = Partial<Basis>

export interface Call {
  readonly task: TaskPlan
  readonly input: number
  readonly place: Place
  readonly who: Who | undefined
  /** Of the handle that was called. */
  readonly version: number
  readonly nested: boolean
  readonly refresh: boolean
  readonly began: Moment
  readonly time: number
}

export interface Invalidation {
  readonly name: string
  readonly place: Place
  /** Unset for the operator's. */
  readonly tenant: string | undefined
  readonly names: (computation: Computation) => boolean
  readonly issued: Moment
  acknowledged?: { readonly at: Moment; readonly time: number }
}

/** Numbers that change over time, such as versions and rights. Each starts at 0. */
export class Histories {
  readonly #changes = new Map<string, { at: Moment; value: number }[]>()

  current(name: string): number {
    return this.#changes.get(name)?.at(-1)?.value ?? 0
  }

  set(name: string, value: number, at: Moment): void {
    this.#changes.set(name, [...(this.#changes.get(name) ?? [{ at: 0, value: 0 }]), { at, value }])
  }

  /** Whether it had the value at any moment from `since` until now. */
  held(name: string, value: number | undefined, since: Moment): boolean {
    const changes = this.#changes.get(name)
    if (changes === undefined) return value === 0
    return changes.some((change, index) => change.value === value && (changes[index + 1]?.at ?? Infinity) > since)
  }
}

export function combine(own: Basis, added: Partial<Basis>): Basis {
  return {
    computations: union(own.computations, added.computations),
    rights: union(own.rights, added.rights),
    flaw: own.flaw ?? added.flaw,
    stale: own.stale || added.stale,
    personal: own.personal || added.personal,
  }
}

function union<T>(some: readonly T[], more: readonly T[] | undefined): readonly T[] {
  return more ? [...some, ...more.filter((item) => !some.includes(item))] : some
}

export const describe = ({ task, input, id }: Computation) => `${task.name}(${input}) #${id}`

export const nameOf = ({ who, place, task, input, began, nested }: Call) =>
  `${nested ? 'nested ' : ''}call ${began}, ${task.name}(${input}) by ${who?.principal ?? 'a shared task'} on cache ${place.index},`
