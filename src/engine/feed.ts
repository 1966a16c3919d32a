import { SameworldError } from '../base/errors.ts'
import { capture, MAX_BYTES, Uncapturable } from '../value/capture.ts'
import { copy } from '../value/copy.ts'

/** A reader's place in a feed. */
export interface Cursor {
  position: number
  /** It reads on only when the stream has ended, so the producer cannot wait for it. */
  parked: boolean
}

/** Sizes here estimate the heap, which is more than the payload that the limit on a value counts. */
const MOST_HELD_BYTES = 2 * MAX_BYTES

/**
 * The chunks of a stream that is being computed, for every call that reads it. The producer runs no further ahead than
 * the fastest reader. Once the stream is too large to store, it waits for the slowest, and chunks are let go.
 */
export class Feed {
  /** From position `#dropped` on. */
  readonly chunks: unknown[] = []
  /** Chunks that could not be copied. */
  readonly #originals = new Set<unknown>()
  readonly #cursors = new Set<Cursor>()
  #dropped = 0
  #size = 0
  /** How many chunks readers have asked for. The first is always wanted, as it shows that there is a stream. */
  #wanted = 1
  #ended = false
  /** Each has a promise of its own. On Workers a shared one would die with the request that made it. */
  readonly #waiting: (() => void)[] = []
  /** A name or label was declared after the first chunk, so what the stream rests on is not known until its end. */
  declaredLate = false
  /** Whether the latest chunk is the one that made the answer whole. */
  hasJustCompleted: (() => Promise<boolean>) | undefined

  get overflowed(): boolean {
    return this.#size > MOST_HELD_BYTES
  }

  /** Whether another call could be given its own copy of every chunk so far. */
  get replayable(): boolean {
    return !this.overflowed && this.#originals.size === 0
  }

  /** How far a producer that nobody is asking for more has come. */
  get parkedAt(): number | undefined {
    return this.#wanted <= this.#length ? this.#length : undefined
  }

  get #length(): number {
    return this.#dropped + this.chunks.length
  }

  push(chunk: unknown): void {
    try {
      const { value, size } = capture(chunk)
      this.chunks.push(value)
      this.#size += size
    } catch (error) {
      if (!(error instanceof Uncapturable)) throw error
      this.chunks.push(chunk)
      this.#originals.add(chunk)
    }
    this.#notify()
  }

  /** Resolves when the next chunk should be made. `false` when the flight has ended. */
  async demanded(): Promise<boolean> {
    while (!this.#ended && !this.#isWanted()) await this.#nextChange()
    return !this.#ended
  }

  /** Resolves with the first chunk, or to `false` when the stream ends without one. */
  async started(): Promise<boolean> {
    while (!this.#ended && this.#length === 0) await this.#nextChange()
    return this.#length > 0
  }

  /** For a call that waits for the whole stream, and must not depend on the pace of those who read it. */
  drain(cursor?: Cursor): void {
    if (cursor) cursor.parked = true
    this.#wanted = Infinity
    this.#notify()
  }

  end(): void {
    this.#ended = true
    this.#notify()
  }

  attach(): Cursor {
    const cursor = { position: 0, parked: false }
    this.#cursors.add(cursor)
    return cursor
  }

  detach(cursor: Cursor): void {
    this.#cursors.delete(cursor)
    this.#notify()
  }

  async read(cursor: Cursor): Promise<IteratorResult<unknown, undefined>> {
    this.#wanted = Math.max(this.#wanted, cursor.position + 1)
    this.#notify()
    while (cursor.position >= this.#length && !this.#ended && this.#cursors.has(cursor)) await this.#nextChange()
    if (cursor.position >= this.#length || !this.#cursors.has(cursor)) return { done: true, value: undefined }
    if (cursor.position < this.#dropped) {
      throw new SameworldError('incomplete', 'The shared stream grew too large to hold for this caller. Call again.')
    }
    return { done: false, value: this.copyOf(this.chunks[cursor.position++ - this.#dropped]) }
  }

  isAtEnd(cursor: Cursor): boolean {
    return cursor.position === this.#length
  }

  copyOf(chunk: unknown): unknown {
    return this.#originals.has(chunk) ? chunk : copy(chunk)
  }

  #isWanted(): boolean {
    if (this.#wanted <= this.#length) return false
    if (!this.overflowed) return true
    if ([...this.#cursors].some((cursor) => !cursor.parked && cursor.position < this.#length)) return false
    this.#dropped = this.#length
    this.chunks.length = 0
    this.#originals.clear()
    return true
  }

  #nextChange(): Promise<void> {
    return new Promise((wake) => this.#waiting.push(wake))
  }

  #notify(): void {
    if (this.#waiting.length > 0) for (const wake of this.#waiting.splice(0)) wake()
  }
}
