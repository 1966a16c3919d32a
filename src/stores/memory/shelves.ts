import type { Shelf, Shelves } from '../eviction/policy.ts'
import type { EntryWrite } from '../types.ts'
import type { Expiry } from './expiries.ts'
import { Heap, type Slot } from './heap.ts'

/** Heap bytes that a tenant's map and queue take. */
export const SHELF_OVERHEAD = 800

/** A use raises `rank` alone. The queue has the rank as it was last sorted, and sorting waits for an eviction. */
export interface Held extends Slot {
  readonly scope: string
  readonly name: string
  content: EntryWrite | Uint8Array
  size: number
  readonly worth: number
  uses: number
  rank: number
  expiry: Expiry<Held> | undefined
}

class MemoryShelf implements Shelf<Held>, Slot {
  readonly scope: string
  readonly entries = new Map<string, Held>()
  readonly queue = new Heap<Held>()
  /** It waits at the bottom of the queue until the next one comes. */
  newest: Held | undefined
  bytes = 0
  ticket = 0

  constructor(scope: string) {
    this.scope = scope
  }

  coldest(): Held {
    for (;;) {
      const top = this.queue.top as Held
      if (this.queue.lowest === top.rank || top === this.newest) return top
      this.queue.reorder(top, top.rank)
    }
  }
}

/** Every tenant's entries, indexed as eviction needs them. */
export class MemoryShelves implements Shelves<Held> {
  bytes = 0
  readonly evict: (entry: Held) => void
  readonly #byScope = new Map<string, MemoryShelf>()
  readonly #bySize = new Heap<MemoryShelf>()
  #turn = 0

  constructor(evict: (entry: Held) => void) {
    this.evict = evict
  }

  get count(): number {
    return this.#byScope.size
  }

  find(scope: string): MemoryShelf | undefined {
    return this.#byScope.get(scope)
  }

  largest(): MemoryShelf {
    return this.#bySize.top as MemoryShelf
  }

  next(): MemoryShelf {
    this.#turn = (this.#turn + 1) % this.count
    return this.#bySize.items[this.#turn] as MemoryShelf
  }

  add(entry: Held): void {
    const shelf = this.find(entry.scope) ?? this.#open(entry.scope)
    shelf.entries.set(entry.name, entry)
    if (shelf.newest) shelf.queue.reorder(shelf.newest, shelf.newest.rank)
    shelf.newest = entry
    shelf.queue.add(entry, Infinity)
    this.#grow(shelf, entry.size)
  }

  resize(entry: Held, size: number): void {
    this.#grow(this.find(entry.scope) as MemoryShelf, size - entry.size)
    entry.size = size
  }

  remove(entry: Held): void {
    const shelf = this.find(entry.scope) as MemoryShelf
    shelf.entries.delete(entry.name)
    shelf.queue.remove(entry)
    if (shelf.newest === entry) shelf.newest = undefined
    this.#grow(shelf, -entry.size)
    if (shelf.entries.size > 0) return
    this.bytes -= shelf.bytes
    this.#byScope.delete(shelf.scope)
    this.#bySize.remove(shelf)
  }

  #open(scope: string): MemoryShelf {
    const shelf = new MemoryShelf(scope)
    this.#byScope.set(scope, shelf)
    this.#bySize.add(shelf, 0)
    this.#grow(shelf, SHELF_OVERHEAD)
    return shelf
  }

  #grow(shelf: MemoryShelf, bytes: number): void {
    this.bytes += bytes
    shelf.bytes += bytes
    this.#bySize.reorder(shelf, -shelf.bytes)
  }
}
