import type { LookupEvent } from '../base/events.ts'
import type { EntryStore } from '../stores/types.ts'
import type { Resident } from './local-tier.ts'
import type { Proof } from './proof.ts'

const TELL_EVERY_MS = 1000
/** A burst says little more about an entry's worth than its first hits do. */
const MOST_TOLD_AT_ONCE = 16

/** Counts repeats, which raise no events. It must call `Uses.tell` before it writes or drops its counts. */
export interface RepeatMeter {
  count(event: LookupEvent): void
  /** Adds to what `count` counted. `tell` calls this, so it must not write. */
  countAgain(event: LookupEvent, times: number): void
}

/** Tells the entry store of hits from the local tier, so that it evicts by use. Telling each at once would slow it. */
export class Uses {
  meter: RepeatMeter | undefined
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
    if (proof.uncounted === undefined) {
      // The first counts at once, so that the meter knows that it has something to write.
      this.meter?.count(proof.event)
      this.#add(proof.resident, 1)
      this.#repeated.push(proof)
      proof.uncounted = 0
    } else proof.uncounted++
    this.#tellIfDue(now)
  }

  /** Called before each write as well, since a write is when a store evicts. */
  tell(): void {
    for (let proof = this.#repeated.pop(); proof; proof = this.#repeated.pop()) {
      if (proof.uncounted) {
        this.#add(proof.resident, proof.uncounted)
        this.meter?.countAgain(proof.event, proof.uncounted)
      }
      proof.uncounted = undefined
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
