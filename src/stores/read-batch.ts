/**
 * Gathers the reads of one turn into few requests. A batch is closed before it is sent, so a call never shares a
 * request that was sent before the call began, and sees every write acknowledged by then.
 */

import { type Deferred, deferred } from '../base/maybe.ts'
import { isSameStamp } from './authority-rules.ts'
import type { Authority, Clock, Mark, Stamp } from './types.ts'

export interface Transport<Query, Answer> {
  /** Calls `flush` when the turn ends. */
  schedule(flush: () => void): void
  /** The most queries that one request may hold. */
  limit(): number
  /** One answer for each query, in order. */
  send(queries: Query[]): Promise<readonly Answer[]>
}

interface Slot<Query, Answer> {
  readonly query: Query
  readonly answer: Deferred<Answer>
}

/** Gives a function that finds the slot for `id` in the open batch, adding one if need be. */
function batch<Query, Answer>(transport: Transport<Query, Answer>, newQuery: (id: string) => Query) {
  let open = new Map<string, Slot<Query, Answer>>()

  async function send(slots: Slot<Query, Answer>[]): Promise<void> {
    try {
      const answers = await transport.send(slots.map((slot) => slot.query))
      for (const [index, slot] of slots.entries()) slot.answer.resolve(answers[index] as Answer)
    } catch (error) {
      for (const slot of slots) slot.answer.reject(error)
    }
  }

  function flush(): void {
    const slots = [...open.values()]
    open = new Map()
    const limit = transport.limit()
    for (let start = 0; start < slots.length; start += limit) send(slots.slice(start, start + limit))
  }

  return (id: string): Slot<Query, Answer> => {
    let slot = open.get(id)
    if (slot) return slot
    // A full request goes at once, so that the server works on it while the next one fills.
    if (open.size > 1 && open.size === transport.limit()) flush()
    if (open.size === 0) transport.schedule(flush)
    slot = { query: newQuery(id), answer: deferred() }
    open.set(id, slot)
    return slot
  }
}

export function batchReads<Answer>(transport: Transport<string, Answer>): (key: string) => Promise<Answer> {
  const slotFor = batch(transport, (key) => key)
  return (key) => slotFor(key).answer.promise
}

/** All that one turn asks of one scope's clock. */
export interface ClockQuery {
  readonly scope: string
  readonly names: Set<string>
  /** Set when no caller wants marks while the head equals it. */
  unlessAt: Stamp | undefined
}

/** A head, and those of the marks asked for that exist. `marks` is left out when the head equals `unlessAt`. */
export interface ClockAnswer {
  readonly head: Clock
  readonly marks?: ReadonlyMap<string, Mark> | undefined
}

export function batchClocks(transport: Transport<ClockQuery, ClockAnswer | undefined>): Authority['clock'] {
  const slotFor = batch(transport, (scope): ClockQuery => ({ scope, names: new Set(), unlessAt: undefined }))
  return (scope, names, unlessAt) => {
    const { query, answer } = slotFor(scope)
    if (names.length > 0) {
      if (query.names.size === 0) query.unlessAt = unlessAt
      else if (query.unlessAt && !isSameStamp(query.unlessAt, unlessAt)) query.unlessAt = undefined
      for (const name of names) query.names.add(name)
    }
    return answer.promise.then((found) => {
      if (!found?.marks || names.length === 0) return found?.head
      const { head, marks } = found
      return { ...head, marks: names.map((name) => marks.get(name)) }
    })
  }
}

/** A stamp as the text that a server compares with its head. */
export const stampText = (stamp: Stamp | undefined) => (stamp ? `${stamp.epoch} ${stamp.revision}` : '')
