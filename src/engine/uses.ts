import type { LookupEvent } from '../base/events.ts'
import type { EntryStore } from '../stores/types.ts'
import type { Resident } from './local-tier.ts'
import type { Proof } from './proof.ts'

const TELL_EVERY_MS = 1000
/** A burst says little more about an entry's worth than its first hits do. */
const MOST_TOLD_AT_ONCE = 16

/** Tells the entry store of hits from the local tier, so that it evicts by use. Telling each at once would slow it. */
export class Uses {
  /** Told of repeats, which raise no events. It calls `tell` before it writes or drops its counts. */
  meter: ((event: LookupEvent, times: number) => void) | undefined
  readonly #entries: EntryStore
  #untold: Resident[] = []
  #repeated: Proof[] = []
  #toldAt = 0

  constructor(entries: EntryStore) {
    this.#entries = entries
  }

  count(resident: Resident, now: number): void {
    this.#add(resident, 1)
    this.#tellIfDue(now)
  }

  countRepeat(proof: Proof, now: number): void {
    if (proof.untold === 0) {
      // The first counts at once, so that the meter knows that it has something to write.
      this.#countRepeats(proof, 1)
      this.#repeated.push(proof)
    }
    proof.untold++
    this.#tellIfDue(now)
  }

  /** Called before each write as well, since a write is when a store evicts. */
  tell(): void {
    for (let proof = this.#repeated.pop(); proof; proof = this.#repeated.pop()) {
      const times = proof.untold - 1
      proof.untold = 0
      if (times > 0) this.#countRepeats(proof, times)
    }
    if (this.#untold.length === 0) return
    for (const resident of this.#untold) {
      for (let left = Math.min(resident.untold, MOST_TOLD_AT_ONCE); left > 0; left--) {
        this.#entries.touch?.(resident.scope, resident.address.entryName)
        this.#entries.touch?.(resident.scope, resident.address.pointerName)
      }
      resident.untold = 0
    }
    this.#untold = []
  }

  #countRepeats({ resident, event }: Proof, times: number): void {
    this.#add(resident, times)
    this.meter?.(event, times)
  }

  #add(resident: Resident, times: number): void {
    resident.used = true
    if (resident.untold === 0) this.#untold.push(resident)
    resident.untold += times
  }

  #tellIfDue(now: number): void {
    if (Math.abs(now - this.#toldAt) < TELL_EVERY_MS) return
    this.#toldAt = now
    this.tell()
  }
}
