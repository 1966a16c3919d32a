import { readSites } from '../economics/live.ts'
import { ENTRY_PREFIX } from '../engine/shelf.ts'
import { readEntry } from './validity.ts'
import type { Viewer } from './viewer.ts'
import { visit } from './walk.ts'

/** Entries only add the tasks whose counts are missing, as after an import, so a large store is not read whole. */
const MOST_ENTRIES = 20_000

/** The tasks that a store has traces of, with repeats: those in its counts, then those of its entries. */
export async function* taskNames({ engine, vaults }: Pick<Viewer, 'engine' | 'vaults'>): AsyncGenerator<string> {
  for await (const vault of vaults()) for (const { task } of await readSites(vault)) yield task
  let read = 0
  for await (const vault of vaults()) {
    const listed = engine.store.entries.list?.(vault.scope.id, ENTRY_PREFIX) ?? []
    const entries = visit(engine.host, listed, ({ name }) => readEntry(vault, name.slice(ENTRY_PREFIX.length)))
    for await (const stored of entries) {
      if (typeof stored === 'object') yield stored.entry.provenance.task
      if (++read === MOST_ENTRIES) return
    }
  }
}
