import { Cancellation } from '../base/cancellation.ts'
import { SameworldError } from '../base/errors.ts'
import { Negative } from '../base/results.ts'
import { copy } from '../value/copy.ts'
import type { Call } from './call.ts'
import type { Flight } from './flight.ts'
import { Frame, type Returned } from './frame.ts'

interface Queued {
  readonly flight: Flight
  resolve(returned: Returned): void
}

/**
 * Gathers the misses of one `many` call for `computeMany`. They go out once every other call has a hit or waits for
 * someone else, and never later: two batches that each hold a key of the other would otherwise wait for ever.
 */
export class Batch {
  readonly #passed = new Set<Call>()
  #undecided: number
  #queue: Queued[] = []

  constructor(calls: number) {
    this.#undecided = calls
  }

  /** Says that `call` has nothing to add for now. */
  pass(call: Call): void {
    if (call.inBackground || this.#passed.has(call)) return
    this.#passed.add(call)
    if (--this.#undecided === 0) this.#send()
  }

  compute(flight: Flight): Promise<Returned> {
    return new Promise((resolve) => {
      const isFirstLatecomer = this.#undecided === 0 && this.#queue.length === 0
      this.#queue.push({ flight, resolve })
      // Latecomers follow a stale hit or a wait that came to nothing, and tend to arrive together.
      if (isFirstLatecomer) flight.call.engine.host.after(1, () => this.#send())
      else this.pass(flight.call)
    })
  }

  #send(): void {
    // One `run` serves a whole group, so a group has one set of versions and one epoch.
    const groups = new Map<string, Queued[]>()
    for (const queued of this.#queue.sort((a, b) => a.flight.call.began - b.flight.call.began)) {
      const { versions, epoch } = queued.flight.call
      const group = groups.get(versions.digest + epoch)
      if (group) group.push(queued)
      else groups.set(versions.digest + epoch, [queued])
    }
    this.#queue = []
    for (const group of groups.values()) {
      const size = Math.min((group[0] as Queued).flight.call.task.batchSize, group.length)
      for (let from = 0; from < group.length; from += size) void computeTogether(group.slice(from, from + size))
    }
  }
}

async function computeTogether(group: readonly Queued[]): Promise<void> {
  const flights = group.map(({ flight }) => flight)
  const { call } = flights[0] as Flight
  const keys = flights.map((flight) => flight.call.address.key)
  const frame = new Frame(call, keys, new Cancellation())
  let wanted = flights.length
  for (const flight of flights) {
    flight.begin(frame)
    flight.cancellation.onCancel((reason) => --wanted === 0 && frame.cancellation.cancel(reason))
  }
  const inputs = flights.map((flight) => copy(flight.call.known.input))
  const returned = await frame.execute((run) => call.task.computeMany?.(inputs, run))
  for (const [index, { flight, resolve }] of group.entries()) {
    flight.frame = frame.shareOf(flight.call.address.key)
    resolve(shareOf(returned, index, group.length, call.task.name))
  }
}

function shareOf(returned: Returned, index: number, count: number, task: string): Returned {
  if (returned.how !== 'returned') return returned
  const { value } = returned
  // A whole batch may be unavailable or denied, but absence and parts belong to one input.
  if (value instanceof Negative && (value.state === 'upstream_unavailable' || value.state === 'denied')) return returned
  if (Array.isArray(value) && value.length === count) return { how: 'returned', value: value[index] }
  const got = Array.isArray(value) ? `${value.length} results` : 'no array'
  const message = `computeMany of task '${task}' returned ${got} for ${count} inputs. Return one for each, in order.`
  return { how: 'threw', error: new SameworldError('invalid_result', message) }
}
