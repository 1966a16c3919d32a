import { LRUCache } from 'lru-cache'

/** State for each tenant and name, within one overall size. The least recently used goes first. */
export class Sites<State extends { readonly size: number }> {
  readonly #sites: LRUCache<string, { readonly tenant: string | undefined; readonly state: State }>

  /** `overhead` is the size of a state that is empty. */
  constructor(maxSize: number, overhead: number) {
    this.#sites = new LRUCache({ maxSize, sizeCalculation: ({ state }) => state.size + overhead })
  }

  get size(): number {
    return this.#sites.calculatedSize
  }

  use<T>(tenant: string | undefined, name: readonly string[], create: () => State, action: (state: State) => T): T {
    const key = JSON.stringify([tenant, ...name])
    const state = this.#sites.get(key)?.state ?? create()
    const result = action(state)
    // A new wrapper makes the cache measure the state again.
    this.#sites.set(key, { tenant, state })
    return result
  }

  forget(tenant: string | undefined): void {
    for (const [key, site] of [...this.#sites.entries()]) if (site.tenant === tenant) this.#sites.delete(key)
  }
}
