import { Heap, type Slot } from './heap.ts'

export interface Expiry<Item> extends Slot {
  readonly item: Item
}

/** Frees what has expired whenever the store is written to, so that it needs neither a reader nor a timer. */
export class Expiries<Item> {
  readonly #queue = new Heap<Expiry<Item>>()
  readonly #now: () => number
  readonly #free: (item: Item) => void

  /** `free` must `cancel` the item's expiry. */
  constructor(now: () => number, free: (item: Item) => void) {
    this.#now = now
    this.#free = free
  }

  schedule(item: Item, lifetime: number | undefined): Expiry<Item> | undefined {
    if (lifetime === undefined) return undefined
    const expiry = { item, ticket: 0 }
    this.#queue.add(expiry, this.#now() + lifetime)
    return expiry
  }

  cancel(expiry: Expiry<Item> | undefined): void {
    if (expiry) this.#queue.remove(expiry)
  }

  sweep(): void {
    if (!this.#queue.top) return
    const now = this.#now()
    while (this.#queue.lowest <= now) this.#free((this.#queue.top as Expiry<Item>).item)
  }
}
