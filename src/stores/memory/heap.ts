/** An item's number in a heap, by which it is moved or removed without a search. */
export interface Slot {
  ticket: number
}

/** Four children's orders lie in one line of the processor's cache, and the heap is half as deep as with two. */
const CHILDREN = 4

/** A heap with the lowest order on top. It sorts numbers alone, since fetching each item that moves costs far more. */
export class Heap<Item extends Slot> {
  /** By ticket. Tickets run from 0 without a gap. */
  readonly items: Item[] = []
  readonly #positions: number[] = []
  /** By position. */
  readonly #tickets: number[] = []
  readonly #orders: number[] = []

  get top(): Item | undefined {
    return this.items[this.#tickets[0] ?? 0]
  }

  /** Infinity when the heap is empty. */
  get lowest(): number {
    return this.#orders[0] ?? Infinity
  }

  add(item: Item, order: number): void {
    item.ticket = this.items.push(item) - 1
    this.#put(item.ticket, order, item.ticket)
    this.reorder(item, order)
  }

  remove({ ticket }: Item): void {
    const last = this.#tickets.pop() as number
    const order = this.#orders.pop() as number
    if (last !== ticket) this.#sift(last, order, this.#positions[ticket] as number)
    // The holder of the highest ticket takes over the free one.
    const heir = this.items.pop() as Item
    const position = this.#positions.pop() as number
    if (ticket === this.items.length) return
    heir.ticket = ticket
    this.items[ticket] = heir
    this.#put(ticket, this.#orders[position] as number, position)
  }

  reorder({ ticket }: Item, order: number): void {
    this.#sift(ticket, order, this.#positions[ticket] as number)
  }

  #sift(ticket: number, order: number, start: number): void {
    const orders = this.#orders
    let position = start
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
    this.#put(ticket, order, position)
  }

  /** Gives the position that it left. */
  #move(from: number, to: number): number {
    this.#put(this.#tickets[from] as number, this.#orders[from] as number, to)
    return from
  }

  #put(ticket: number, order: number, position: number): void {
    this.#tickets[position] = ticket
    this.#orders[position] = order
    this.#positions[ticket] = position
  }
}
