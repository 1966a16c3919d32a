/** An item's place in a heap. It knows its own position, so that it can be moved or removed without a search. */
export interface Slot {
  order: number
  position: number
}

/** A binary heap with the lowest `order` on top. */
export class Heap<Item extends Slot> {
  readonly items: Item[] = []

  get top(): Item | undefined {
    return this.items[0]
  }

  add(item: Item): void {
    item.position = this.items.push(item) - 1
    this.reorder(item, item.order)
  }

  remove(item: Item): void {
    const last = this.items.pop() as Item
    if (last === item) return
    last.position = item.position
    this.reorder(last, last.order)
  }

  reorder(item: Item, order: number): void {
    const { items } = this
    let position = item.position
    while (position > 0) {
      const parent = items[(position - 1) >> 1] as Item
      if (parent.order <= order) break
      position = this.#move(parent, position)
    }
    for (let left = 2 * position + 1; left < items.length; left = 2 * position + 1) {
      let child = items[left] as Item
      if (left + 1 < items.length && (items[left + 1] as Item).order < child.order) child = items[left + 1] as Item
      if (child.order >= order) break
      position = this.#move(child, position)
    }
    item.order = order
    this.#move(item, position)
  }

  /** Gives the position that the item left. */
  #move(item: Item, to: number): number {
    const from = item.position
    this.items[to] = item
    item.position = to
    return from
  }
}
