import type { Budgets } from '../eviction/budgets.ts'
import { fits, makeRoom } from '../eviction/policy.ts'
import { rankOf, worthOf } from '../eviction/rank.ts'
import type { EntryStore, EntryWrite } from '../types.ts'
import { Batches } from './batches.ts'
import { readContent } from './contents.ts'
import type { Handle } from './handle.ts'
import { DiskShelves, ENTRY, footprint, type Indexed, readEntry, readLength } from './shelves.ts'
import { paged } from './table.ts'
import { Uses } from './uses.ts'

const SMALLEST_BATCH = 2 ** 17
const LARGEST_BATCH = 4 * 2 ** 20

export function diskEntries(handle: Handle, budgets: Budgets): Omit<EntryStore, 'name'> {
  const table = handle.workspace.entries
  const read = <T>(look: () => T) => handle.use(() => table.read(look))
  const listeners = new Set<(scope: string, name: string) => void>()
  const rotation = { after: undefined }
  const uses = new Uses(saveUses)
  /** Of the transaction under way. */
  let shelves: DiskShelves
  // The pages that a batch frees are reused only a few batches later, so the file exceeds the budget by that much.
  const batches = new Batches(commit, Math.min(SMALLEST_BATCH + budgets.maxBytes / 128, LARGEST_BATCH))

  function commit(changes: () => void): void {
    table.write(() => {
      shelves = new DiskShelves(table, rotation)
      shelves.sweep()
      for (const [scope, name, times] of uses.take()) countUses(scope, name, times)
      changes()
      shelves.save(budgets.maxBytes)
    })
    const { dropped } = shelves
    // Apart from the commit, so that a listener that throws cannot make it look undone.
    if (dropped.length > 0 && listeners.size > 0) queueMicrotask(() => report(dropped))
  }

  function report(dropped: readonly Indexed[]): void {
    for (const { scope, name } of dropped) for (const listener of listeners) listener(scope, name)
  }

  function countUses(scope: string, name: string, times: number): void {
    const entry = readEntry(table, scope, name)
    if (!entry) return
    entry.uses += times
    entry.rank = rankOf(shelves.age, entry)
    shelves.update(entry)
  }

  /** Counts only steer eviction, so failing to save them is no error. */
  function saveUses(): void {
    try {
      handle.use(() => commit(() => {}))
    } catch {}
  }

  function store(scope: string, name: string, content: Uint8Array, size: number, write: EntryWrite): boolean {
    const previous = readEntry(table, scope, name)
    if (!fits(shelves, budgets, scope, size)) {
      if (previous) shelves.drop(previous)
      return false
    }
    if (previous) shelves.remove(previous)
    makeRoom(shelves, budgets, scope, size)
    const value = { worth: worthOf(write.cost, size), uses: (previous?.uses ?? 0) + 1 }
    const rank = rankOf(shelves.age, value)
    const expires = Date.now() + (write.lifetime ?? Infinity)
    shelves.add({ scope, name, length: content.length, size, ...value, rank, expires }, content)
    return true
  }

  return {
    visibility: 'immediate',
    budget: budgets.maxBytes,

    get(scope, name) {
      const content = read(() => {
        const length = readLength(table, scope, name)
        return length === undefined ? undefined : readContent(table, scope, name, length)
      })
      if (content) uses.count(scope, name)
      return content
    },

    set(scope, name, write) {
      const content = write.bytes()
      const size = footprint(scope, name, content.length)
      return handle.use(() => batches.add(() => store(scope, name, content, size, write), size))
    },

    delete(scope, name) {
      const remove = () => {
        const entry = readEntry(table, scope, name)
        if (entry) shelves.drop(entry)
      }
      return handle.use(() => batches.add(remove, footprint(scope, name, 0)))
    },

    async *list(scope, prefix) {
      for await (const name of paged((after) => read(() => table.names([ENTRY, scope], prefix, after)))) {
        const size = read(() => readLength(table, scope, name))
        if (size !== undefined) yield { name, size }
      }
    },

    touch: (scope, name) => uses.count(scope, name),

    onDrop(listener) {
      listeners.add(listener)
      return () => void listeners.delete(listener)
    },

    close() {
      uses.save()
      return handle.close()
    },
  }
}
