/** Invalidations that writes owe. One that the authority did not take is tried again until it does. */
import type { Engine } from '../../engine/engine.ts'
import { invalidateOwn } from '../../layers/builtin.ts'

/** Every cached read depends on it, so it stands in when what a write changed is not known. */
export const ALL_TOOLS = 'sameworld:tools'

const RETRY_MS = 1000
/** A write that threw, as on a timeout, may still land. Its entities are invalidated once more after this long. */
const LANDING_MS = 60_000
const MOST_OWED = 10_000

const debtsByEngine = new WeakMap<Engine, Debts>()

export class Debts {
  readonly #engine: Engine
  /** By tenant. A set is replaced, never edited, so that a payment knows whether more came due meanwhile. */
  readonly #owed = new Map<string, ReadonlySet<string>>()
  /** Each cancels its timer and acts now. */
  readonly #waiting = new Set<() => Promise<unknown>>()
  #isRetrying = false
  #closed = false

  /** One for each cache, since tools are often wrapped anew for each request. */
  static of(engine: Engine): Debts {
    const debts = debtsByEngine.get(engine) ?? new Debts(engine)
    debtsByEngine.set(engine, debts)
    return debts
  }

  private constructor(engine: Engine) {
    this.#engine = engine
    engine.beforeClose.push(async () => {
      this.#closed = true
      await Promise.all([...this.#waiting].map((act) => act()))
    })
  }

  owes(tenant: string): boolean {
    return this.#owed.size > 0 && this.#owed.has(tenant)
  }

  /** Rejects if the invalidation was not recorded, and it is then owed. */
  async invalidate(tenant: string, entities: readonly string[]): Promise<void> {
    if (entities.length === 0) return
    const names = [...new Set(entities)]
    try {
      await invalidateOwn(this.#engine, this.#engine.scopes.of(tenant), names)
    } catch (error) {
      const owed = new Set([...(this.#owed.get(tenant) ?? []), ...names])
      this.#owed.set(tenant, owed.size > MOST_OWED ? new Set([ALL_TOOLS]) : owed)
      this.#retryLater()
      throw error
    }
    this.#engine.events.emit({ type: 'invalidate', tenant, kind: 'entity', names })
  }

  /** Gives whether the tenant now owes nothing. */
  async pay(tenant: string): Promise<boolean> {
    const owed = this.#owed.get(tenant)
    if (owed === undefined) return true
    const isPaid = await this.invalidate(tenant, [...owed]).then(
      () => true,
      () => false,
    )
    if (isPaid && this.#owed.get(tenant) === owed) this.#owed.delete(tenant)
    return !this.owes(tenant)
  }

  repeatLater(tenant: string, entities: readonly string[]): void {
    this.#later(LANDING_MS, () => this.invalidate(tenant, entities).catch(() => {}))
  }

  #retryLater(): void {
    if (this.#isRetrying) return
    this.#isRetrying = true
    this.#later(RETRY_MS, () => {
      this.#isRetrying = false
      return Promise.all([...this.#owed.keys()].map((tenant) => this.pay(tenant)))
    })
  }

  #later(delay: number, action: () => Promise<unknown>): void {
    if (this.#closed) return
    const act = () => {
      cancel()
      this.#waiting.delete(act)
      return action()
    }
    const cancel = this.#engine.host.after(delay, () => this.#engine.background.add(act()), true)
    this.#waiting.add(act)
  }
}
