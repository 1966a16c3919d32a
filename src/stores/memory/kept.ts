import { type Budgets, checkKept } from '../eviction/budgets.ts'

/** Counts the bytes of artifacts and budgeted records. */
export class KeptBytes {
  readonly #budgets: Budgets
  readonly #byScope = new Map<string, number>()
  #total = 0
  /** Set by the authority. Records that have expired must not stand in a write's way. */
  freeExpired = () => {}

  constructor(budgets: Budgets) {
    this.#budgets = budgets
  }

  /** Throws `budget_exceeded`, and counts nothing, when there is no room. */
  grow(scope: string, growth: number): void {
    if (growth === 0) return
    const tenant = this.#byScope.get(scope) ?? 0
    checkKept(this.#budgets, { total: this.#total, tenant }, growth)
    this.#total += growth
    if (tenant + growth === 0) this.#byScope.delete(scope)
    else this.#byScope.set(scope, tenant + growth)
  }
}
