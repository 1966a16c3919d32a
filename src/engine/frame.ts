import type { Cancellation } from '../base/cancellation.ts'
import { SameworldError } from '../base/errors.ts'
import type { Call } from './call.ts'
import type { Flight } from './flight.ts'
import { Run } from './run.ts'
import { Trace } from './trace.ts'

/** How the user's function ended. */
export type Returned =
  | { readonly how: 'returned'; readonly value: unknown }
  | { readonly how: 'threw' | 'aborted'; readonly error: unknown }
  | { readonly how: 'timeout' }

/** One execution of the user's code: the cache's side of a `run`. A batch is one frame for several keys. */
export class Frame {
  /** Gives the caller, task and versions. */
  readonly call: Call
  readonly keys: readonly string[]
  readonly trace: Trace
  readonly cancellation: Cancellation
  /** The computations that its nested calls wait for, each with the number of them. */
  readonly waitsFor = new Map<Flight, number>()
  durationMs = 0
  /** In a batch, by key: the entities that the others do not rest on. */
  #ownEntities: Map<string, string[]> | undefined

  constructor(call: Call, keys: readonly string[], cancellation: Cancellation, trace = new Trace()) {
    this.call = call
    this.keys = keys
    this.cancellation = cancellation
    this.trace = trace
  }

  /** Ends as soon as the task's `timeout` passes or nobody waits any more, whether or not `work` heeds its signal. */
  execute(work: (run: Run) => unknown): Promise<Returned> {
    const { task, engine } = this.call
    const startedAt = engine.host.elapsed()
    return new Promise((resolve) => {
      let ended = false
      const end = (returned: Returned) => {
        if (ended) return
        ended = true
        cancelTimeout?.()
        this.trace.close()
        this.durationMs = engine.host.elapsed() - startedAt
        resolve(returned)
      }
      const timeOut = () => {
        end({ how: 'timeout' })
        this.cancellation.cancel(new DOMException(`Task '${task.name}' ran past its timeout.`, 'TimeoutError'))
      }
      const cancelTimeout = task.timeout === undefined ? undefined : engine.host.after(task.timeout, timeOut)
      this.cancellation.onCancel((error) => end({ how: 'aborted', error }))
      if (ended) return
      const fail = (error: unknown) => end({ how: 'threw', error })
      try {
        Promise.resolve(work(new Run(this))).then((value) => end({ how: 'returned', value }), fail)
      } catch (error) {
        fail(error)
      }
    })
  }

  dependInputOn(index: number, entity: string): void {
    // A frame for one key may not be a batch's, and then nobody asks for its share.
    if (this.keys.length <= 1) this.trace.dependOn(entity)
    else {
      const key = this.keys[index] as string
      this.#ownEntities ??= new Map()
      const own = this.#ownEntities.get(key) ?? []
      own.push(entity)
      this.#ownEntities.set(key, own)
    }
  }

  /** A batch so far, as one of its keys sees it. */
  shareOf(key: string): Frame {
    const own = this.#ownEntities?.get(key)
    if (own === undefined) return this
    const share = new Frame(this.call, this.keys, this.cancellation, this.trace.with(own))
    share.durationMs = this.durationMs
    return share
  }

  /**
   * Whether this frame or one above it is computing the call's key. In a batch, one input may well need another;
   * anywhere else it is a cycle, and throws.
   */
  isComputing(call: Call): boolean {
    for (let frame: Frame | undefined = this; frame; frame = frame.call.parent) {
      if (!frame.keys.includes(call.address.key)) continue
      if (frame.keys.length === 1) throw cycleError(call)
      return true
    }
    return false
  }

  /** Two roots that each need the other would wait for ever, though neither is the other's ancestor. */
  isAwaitedBy(flight: Flight): boolean {
    const reached = new Set([flight.frame])
    for (const frame of reached) for (const next of frame?.waitsFor.keys() ?? []) reached.add(next.frame)
    return reached.has(this)
  }

  /** Notes that a nested call waits for `flight`, until the returned function is called. */
  waitFor(flight: Flight): () => void {
    const count = (change: number) => {
      const waiting = (this.waitsFor.get(flight) ?? 0) + change
      if (waiting > 0) this.waitsFor.set(flight, waiting)
      else this.waitsFor.delete(flight)
    }
    count(1)
    return () => count(-1)
  }
}

function cycleError({ task }: Call): SameworldError {
  return new SameworldError(
    'cycle',
    `Task '${task.name}' needs its own result for the same input. Change the input of the nested call, or remove it.`,
  )
}
