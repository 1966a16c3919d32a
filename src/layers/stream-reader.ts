import { SameworldError } from '../base/errors.ts'
import type { Call } from '../engine/call.ts'
import type { Feed } from '../engine/feed.ts'
import type { Flight } from '../engine/flight.ts'
import type { Frame } from '../engine/frame.ts'
import { mayReadSoFar } from '../engine/join.ts'
import { namesOf } from '../engine/progress.ts'
import type { Trace } from '../engine/trace.ts'

const DONE = { done: true, value: undefined } as const

const LAST_STEP_MS = 250

export const readerLeft = () => new DOMException('The reader left the stream.', 'AbortError')

/** One call's view of a stream that is being computed. `ended` resolves once it is stored, or throws how it failed. */
export function liveChunks(call: Call, flight: Flight, ended: () => Promise<void>): AsyncIterableIterator<unknown> {
  const feed = flight.feed as Feed
  const { trace } = flight.frame as Frame
  const cursor = feed.attach()
  const { cancellation } = call
  cancellation.onCancel(() => feed.detach(cursor))
  let checkedAt: string | undefined
  let sharedNames: number | undefined
  let left = false

  /** A label or a nested task may be added at any chunk, and is checked before that chunk goes out. */
  async function checkAccess(): Promise<void> {
    const state = `${trace.accessRevision} ${trace.personal} ${trace.stale} ${trace.unsettled > 0}`
    if (state === checkedAt) return
    const verdict = await mayReadSoFar(call, flight)
    if (verdict === 'no') {
      const message = `Stream '${call.task.name}' came to rest on something that this caller may not be given.`
      throw new SameworldError('denied', message)
    }
    if (verdict === 'at the end') {
      feed.drain(cursor)
      await ended()
    }
    checkedAt = state
  }

  /** A parent may act on a chunk and never see the end, and a decision must still learn if its evidence has changed. */
  function shareNames(parent: Trace): void {
    if (sharedNames === trace.names.size) return
    if (sharedNames === undefined) parent.countOpenStreams(1)
    sharedNames = trace.names.size
    parent.addNames(namesOf(flight.call, trace))
  }

  /** By now the parent has inherited every name, as from any nested call. */
  async function finish(): Promise<void> {
    await ended()
    if (sharedNames !== undefined) call.parent?.trace.countOpenStreams(-1)
    sharedNames = undefined
  }

  async function read(): Promise<IteratorResult<unknown>> {
    if (left) return DONE
    try {
      const step = await feed.read(cursor)
      if (left) return DONE
      cancellation.throwIfCancelled()
      await (step.done ? finish() : checkAccess())
      if (call.parent && !step.done) shareNames(call.parent.trace)
      return step
    } catch (error) {
      left = true
      cancellation.cancel(error)
      throw error
    }
  }

  /** Many readers stop at the final chunk. The producer gets one more step, in which to end and be stored. */
  async function letItEnd(): Promise<void> {
    const cancelTimer = call.engine.host.after(LAST_STEP_MS, () => cancellation.cancel(readerLeft()))
    const step = await feed.read(cursor).finally(cancelTimer)
    if (step.done) await finish()
  }

  let previous: Promise<unknown> = Promise.resolve()
  return {
    [Symbol.asyncIterator]() {
      return this
    },
    next() {
      // As with a generator, a call waits for the one before it.
      const step = previous.then(read, read)
      previous = step
      return step
    },
    async return() {
      if (left) return DONE
      left = true
      try {
        if (feed.isAtEnd(cursor) && (await feed.hasJustCompleted?.())) await letItEnd()
      } catch {
        // The reader has all that it wanted. The ledger has what went wrong.
      }
      cancellation.cancel(readerLeft())
      return DONE
    },
  }
}
