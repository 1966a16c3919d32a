import type { Budgets } from '../eviction/budgets.ts'
import { fits, makeRoom } from '../eviction/policy.ts'
import { rankOf, worthOf } from '../eviction/rank.ts'
import type { EntryStore, EntryWrite, Listed } from '../types.ts'
import { Expiries } from './expiries.ts'
import { type Held, MemoryShelves, SHELF_OVERHEAD } from './shelves.ts'

/** Heap bytes that an entry takes beyond its content: its name, its record and its places in the indexes. */
const ENTRY_OVERHEAD = 448

type DropListener = (scope: string, name: string) => void

export function memoryEntries(budgets: Budgets, now: () => number): EntryStore {
  const listeners = new Set<DropListener>()
  const expiries = new Expiries<Held>(now, drop)
  let age = 0
  const shelves = new MemoryShelves((entry) => {
    age = Math.max(age, entry.rank)
    drop(entry)
  })
  const find = (scope: string, name: string) => shelves.find(scope)?.entries.get(name)

  function remove(entry: Held): void {
    shelves.remove(entry)
    expiries.cancel(entry.expiry)
  }

  function drop(entry: Held): void {
    remove(entry)
    for (const listener of listeners) listener(entry.scope, entry.name)
  }

  function use(entry: Held): void {
    entry.uses++
    entry.rank = rankOf(age, entry)
  }

  return {
    name: 'memory',
    visibility: 'local',
    budget: budgets.maxBytes,

    get(scope, name) {
      const entry = find(scope, name)
      if (!entry) return undefined
      use(entry)
      if (!(entry.content instanceof Uint8Array)) {
        entry.content = new Uint8Array(entry.content.bytes())
        shelves.resize(entry, entry.content.length + ENTRY_OVERHEAD)
      }
      return entry.content.slice()
    },

    set(scope: string, name: string, write: EntryWrite) {
      expiries.sweep()
      const size = write.size + ENTRY_OVERHEAD
      const previous = find(scope, name)
      if (!fits(shelves, budgets, scope, size + SHELF_OVERHEAD)) {
        if (previous) drop(previous)
        return false
      }
      if (previous) remove(previous)
      makeRoom(shelves, budgets, scope, size + SHELF_OVERHEAD)
      const uses = previous?.uses ?? 0
      const worth = worthOf(write.cost, size)
      const entry: Held = {
        scope,
        name,
        content: write,
        size,
        worth,
        uses,
        rank: 0,
        ticket: 0,
        expiry: undefined,
      }
      use(entry)
      entry.expiry = expiries.schedule(entry, write.lifetime)
      shelves.add(entry)
      return true
    },

    delete(scope, name) {
      const entry = find(scope, name)
      if (entry) drop(entry)
    },

    async *list(scope, prefix): AsyncIterable<Listed> {
      expiries.sweep()
      for (const name of [...(shelves.find(scope)?.entries.keys() ?? [])]) {
        const entry = name.startsWith(prefix) && find(scope, name)
        if (entry) yield { name, size: entry.size - ENTRY_OVERHEAD }
      }
    },

    touch(scope, name) {
      const entry = find(scope, name)
      if (entry) use(entry)
    },

    onDrop(listener) {
      listeners.add(listener)
      return () => void listeners.delete(listener)
    },
  }
}
