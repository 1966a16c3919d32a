import type { EntryStore } from '../stores/types.ts'
import type { Resident } from './local-tier.ts'

const TELL_EVERY_MS = 1000
/** A burst says little more about an entry's worth than its first hits do. */
const MOST_TOLD_AT_ONCE = 16

/** Tells the entry store of hits from the local tier, so that it evicts by use. Telling each at once would slow it. */
export class Uses {
  readonly #entries: EntryStore
  #untold: Resident[] = []
  #toldAt = 0

  constructor(entries: EntryStore) {
    this.#entries = entries
  }

  count(resident: Resident, now: number): void {
    resident.used = true
    if (resident.untold++ === 0) this.#untold.push(resident)
    if (Math.abs(now - this.#toldAt) < TELL_EVERY_MS) return
    this.#toldAt = now
    this.tell()
  }

  /** Called before each write as well, since a write is when a store evicts. */
  tell(): void {
    if (this.#untold.length === 0) return
    for (const resident of this.#untold) {
      for (let left = Math.min(resident.untold, MOST_TOLD_AT_ONCE); left > 0; left--) {
        this.#entries.touch?.(resident.scope, resident.entryName)
        this.#entries.touch?.(resident.scope, resident.pointerName)
      }
      resident.untold = 0
    }
    this.#untold = []
  }
}
