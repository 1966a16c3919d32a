/** An item's place in a heap. It knows its own position, so that it can be moved or removed without a search. */
export interface Slot {
  position: number
}

/** Four children's orders lie in one line of the processor's cache, and the heap is half as deep as with two. */
const CHILDREN = 4

/** A heap with the lowest order on top. Orders are kept apart from the items, so comparing fetches no item. */
export class Heap<Item extends Slot> {
  readonly items: Item[] = []
  readonly #orders: number[] = []

  get top(): Item | undefined {
    return this.items[0]
  }

  /** Infinity when the heap is empty. */
  get lowest(): number {
    return this.#orders[0] ?? Infinity
  }

  add(item: Item, order: number): void {
    item.position = this.items.push(item) - 1
    this.#orders.push(order)
    this.reorder(item, order)
  }

  remove(item: Item): void {
    const last = this.items.pop() as Item
    const order = this.#orders.pop() as number
    if (last === item) return
    last.position = item.position
    this.reorder(last, order)
  }

  reorder(item: Item, order: number): void {
    const orders = this.#orders
    let { position } = item
    while (position > 0) {
      const parent = Math.floor((position - 1) / CHILDREN)
      if ((orders[parent] as number) <= order) break
      position = this.#move(parent, position)
    }
    for (let first = CHILDREN * position + 1; first < orders.length; first = CHILDREN * position + 1) {
      let least = first
      for (let child = Math.min(first + CHILDREN, orders.length) - 1; child > first; child--) {
        if ((orders[child] as number) < (orders[least] as number)) least = child
      }
      if ((orders[least] as number) >= order) break
      position = this.#move(least, position)
    }
    this.#put(item, order, position)
  }

  /** Gives the position that it left. */
  #move(from: number, to: number): number {
    this.#put(this.items[from] as Item, this.#orders[from] as number, to)
    return from
  }

  #put(item: Item, order: number, position: number): void {
    this.items[position] = item
    this.#orders[position] = order
    item.position = position
  }
}
