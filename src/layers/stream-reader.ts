import { SameworldError } from '../base/errors.ts'
import type { Call } from '../engine/call.ts'
import type { Feed } from '../engine/feed.ts'
import type { Flight } from '../engine/flight.ts'
import type { Frame } from '../engine/frame.ts'
import { mayReadSoFar } from '../engine/join.ts'

const DONE = { done: true, value: undefined } as const

export const readerLeft = () => new DOMException('The reader left the stream.', 'AbortError')

/** One call's view of a stream that is being computed. `ended` resolves once it is stored, or throws how it failed. */
export function liveChunks(call: Call, flight: Flight, ended: () => Promise<void>): AsyncIterableIterator<unknown> {
  const feed = flight.feed as Feed
  const { trace } = flight.frame as Frame
  const cursor = feed.attach()
  const { cancellation } = call
  cancellation.onCancel(() => feed.detach(cursor))
  let checkedAt: string | undefined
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

  return {
    [Symbol.asyncIterator]() {
      return this
    },
    async next() {
      if (left) return DONE
      try {
        const step = await feed.read(cursor)
        if (left) return DONE
        cancellation.throwIfCancelled()
        await (step.done ? ended() : checkAccess())
        return step
      } catch (error) {
        left = true
        cancellation.cancel(error)
        throw error
      }
    },
    async return() {
      left = true
      cancellation.cancel(readerLeft())
      return DONE
    },
  }
}
