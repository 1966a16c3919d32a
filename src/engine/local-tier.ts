import { hashValue } from '../key/encode.ts'
import { type Branch, InputIndex } from '../key/input-index.ts'
import { type Models, type Plan, planOf } from '../value/plan.ts'
import type { Tape } from '../value/tape.ts'
import type { Entry } from './entry.ts'
import type { Proof } from './proof.ts'
import type { Shelved } from './shelf.ts'

/** A captured input, with the entries held for it under each set of versions, `varyBy` values and sample. */
export class KnownInput {
  tape: Tape | undefined
  /** Of the latest hit that may be repeated. It goes with its entry. */
  proof: Proof | undefined
  finds = 0
  parent: Branch | undefined
  answer: unknown
  readonly input: unknown
  readonly size: number
  /** Most inputs have one entry, and then need no map. */
  #first: Resident | undefined
  #others: Map<string, Resident> | undefined
  #hash: string | undefined

  constructor(input: unknown, size: number) {
    this.input = input
    this.size = size
  }

  /** Hashed on demand, so that a refused caller cannot make the cache do it. */
  get inputHash(): string {
    this.#hash ??= hashValue(this.input)
    return this.#hash
  }

  get hasResidents(): boolean {
    return this.#first !== undefined || (this.#others?.size ?? 0) > 0
  }

  get residents(): Resident[] {
    return [...(this.#first ? [this.#first] : []), ...(this.#others?.values() ?? [])]
  }

  resident(variant: string): Resident | undefined {
    return this.#first?.variant === variant ? this.#first : this.#others?.get(variant)
  }

  add(resident: Resident): void {
    if (this.#first === undefined) this.#first = resident
    else this.#others = (this.#others ?? new Map()).set(resident.variant, resident)
  }

  remove(resident: Resident): void {
    if (this.proof?.resident === resident) this.proof = undefined
    if (this.#first === resident) this.#first = undefined
    else this.#others?.delete(resident.variant)
  }
}

/** Where an entry is kept, in this tier and in the entry store. */
export interface Place {
  readonly scope: string
  readonly task: string
  readonly known: KnownInput
  readonly variant: string
  readonly address: Shelved
}

export interface Resident extends Place {
  readonly entry: Entry
  /** Since the clock hand last passed. */
  used: boolean
  /** Hits that the entry store has not been told of. */
  untold: number
  /** Made for its first proof, if it is small. */
  plan: Plan | undefined
}

/** The inputs of one task in one scope. */
class TaskInputs extends InputIndex<KnownInput> {
  /** For the next plan to share. They go with the entry whose data they hold. */
  newest: { readonly resident: Resident; readonly models: Models } | undefined
}

/** Maps, index nodes, names and a proof. */
const RESIDENT_OVERHEAD = 1200
const LONGEST_REST = 64
/** A larger entry gains little from a second plan, and would pay for it in memory. */
const SMALL_ENTRY = 16_384

const sizeOf = ({ entry, known }: Pick<Resident, 'entry' | 'known'>) => entry.size + known.size + RESIDENT_OVERHEAD

/**
 * Decoded entries within a byte budget, found from the caller's own input without hashing it. It may hold anything
 * outdated: each hit is checked against the clock like any other. Eviction gives a used entry a second chance.
 */
export class LocalTier {
  readonly #budget: number
  /** By scope, then by task. */
  readonly #scopes = new Map<string, Map<string, TaskInputs>>()
  readonly #byName = new Map<string, Resident>()
  /**
   * Kept between evictions, since a new iterator would walk over every deleted slot again. Let go when it rests, since
   * an iterator that is not advanced keeps every earlier table of its map alive.
   */
  #hand: Iterator<Resident, undefined> | undefined
  #putsSinceEviction = 0
  #size = 0

  constructor(budget: number) {
    this.#budget = budget
  }

  recognize(scope: string, task: string, input: unknown): KnownInput | undefined {
    return this.#scopes.get(scope)?.get(task)?.find(input)
  }

  /** A plan shares models only within its task and scope. The resident must be held. */
  planFor(resident: Resident): Plan | undefined {
    if (resident.plan !== undefined || resident.entry.size > SMALL_ENTRY) return resident.plan
    const index = this.#scopes.get(resident.scope)?.get(resident.task) as TaskInputs
    const { plan, models } = planOf(resident.entry.value, index.newest?.models)
    index.newest = { resident, models }
    resident.plan = plan
    return plan
  }

  get(entryName: string): Resident | undefined {
    return this.#byName.get(entryName)
  }

  put(place: Place, entry: Entry): void {
    const { scope, task, variant, address } = place
    this.drop(address.entryName)
    const size = sizeOf({ entry, known: place.known })
    if (size > this.#budget) return
    if (++this.#putsSinceEviction > LONGEST_REST) this.#hand = undefined
    while (this.#size + size > this.#budget) this.#advanceHand()
    const known = this.#enter(place)
    const resident = { scope, task, known, variant, address, entry, used: false, untold: 0, plan: undefined }
    known.add(resident)
    this.#byName.set(address.entryName, resident)
    this.#size += sizeOf(resident)
  }

  drop(entryName: string): void {
    const resident = this.#byName.get(entryName)
    if (resident === undefined) return
    const { scope, task, known } = resident
    this.#byName.delete(entryName)
    this.#size -= sizeOf(resident)
    known.remove(resident)
    const byTask = this.#scopes.get(scope) as Map<string, TaskInputs>
    const index = byTask.get(task) as TaskInputs
    if (index.newest?.resident === resident) index.newest = undefined
    if (!known.hasResidents) index.remove(known)
    if (index.size === 0) byTask.delete(task)
    if (byTask.size === 0) this.#scopes.delete(scope)
  }

  dropScope(scope: string): void {
    for (const index of this.#scopes.get(scope)?.values() ?? []) {
      for (const known of index.items) for (const { address } of known.residents) this.drop(address.entryName)
    }
  }

  /** Gives the indexed copy of the input, which all its entries share. */
  #enter({ scope, task, known }: Place): KnownInput {
    const byTask = this.#scopes.get(scope) ?? new Map<string, TaskInputs>()
    const index = byTask.get(task) ?? new TaskInputs()
    this.#scopes.set(scope, byTask.set(task, index))
    const indexed = index.byHash(known.inputHash)
    if (indexed === undefined) index.add(known)
    return indexed ?? known
  }

  #advanceHand(): void {
    this.#putsSinceEviction = 0
    this.#hand ??= this.#byName.values()
    // Whatever the hand passes is dropped or goes to the back, so it never runs out.
    const resident = this.#hand.next().value as Resident
    const { entryName } = resident.address
    if (resident.used) {
      resident.used = false
      this.#byName.delete(entryName)
      this.#byName.set(entryName, resident)
    } else this.drop(entryName)
  }
}
