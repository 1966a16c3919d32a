/** When a call may take the result, or the running stream, of a flight that another call began. */
import type { Stamp } from '../stores/types.ts'
import type { Call } from './call.ts'
import type { Flight, Outcome } from './flight.ts'
import type { Frame } from './frame.ts'
import { isOutdated } from './progress.ts'
import { basisChanges, markChanges, mayRead } from './verify.ts'

/** Whether no invalidation that the call must honour can have come after `stamp`. */
function isSinceCallBegan(call: Call, flight: Flight, stamp: Stamp | undefined): boolean {
  // This alone needs no clock, which is how calls share work during an outage.
  if (flight.started > call.began) return true
  const first = call.firstClock
  return first !== undefined && stamp?.epoch === first.epoch && stamp.revision >= first.revision
}

/** `false` when the flight is known to be of no use, so that the call need not wait to find out. */
export function isWorthJoining(call: Call, flight: Flight): boolean | Promise<boolean> {
  if (call.options.refresh && !flight.call.options.refresh) return false
  if (flight.stamp === undefined || call.bypass || isSinceCallBegan(call, flight, flight.stamp)) return true
  return isOutdated(flight).then((outdated) => !outdated)
}

/** A waiter checks a result as it would a hit. */
export async function accepts(call: Call, flight: Flight, { entry, personal, stale }: Outcome): Promise<boolean> {
  if (personal || (stale && call.strict)) return false
  if (!isSinceCallBegan(call, flight, entry.validAt)) {
    if (entry.validAt === undefined || (await markChanges(call, entry)).length > 0) return false
  }
  const { expiresAt = Infinity } = entry.provenance
  if (expiresAt < call.now && !stale && flight.started < call.began) return false
  return (await basisChanges(call, entry))?.length === 0
}

/** Whether the call may see what a running stream has rested on so far. */
export async function mayReadSoFar(call: Call, flight: Flight): Promise<boolean> {
  const { trace } = flight.frame as Frame
  const isOwn = call === flight.call
  if (!isOwn && (trace.personal || trace.unsettled > 0 || (trace.stale && call.strict))) return false
  return mayRead(call, Object.freeze([...trace.access]), isOwn ? [] : [...trace.dependencies.values()])
}

/** Hands a running stream's chunks to the call if it may have them now. Otherwise it gets the whole at the end. */
export async function offerChunks(call: Call, flight: Flight): Promise<void> {
  const { feed } = flight
  const { onChunks } = call.options
  if (feed === undefined) return
  if (onChunks !== undefined) {
    if (!(await feed.started())) return
    const mayJoin = () => !feed.declaredLate && feed.replayable && isSinceCallBegan(call, flight, flight.stamp)
    if (call === flight.call || (mayJoin() && (await mayReadSoFar(call, flight)) && mayJoin())) {
      call.streaming = true
      return onChunks(call, flight)
    }
  }
  feed.drain()
}
