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
  // A call that has been reading the stream was cleared as it went, and cannot start again.
  if (expiresAt < call.now && !stale && !call.streaming && flight.started < call.began) return false
  return (await basisChanges(call, entry.provenance.access, entry.dependencies))?.length === 0
}

/** Whether the call may see the chunks that a running stream has made so far, or only the whole can tell. */
export async function mayReadSoFar(call: Call, flight: Flight): Promise<'yes' | 'no' | 'at the end'> {
  const { trace } = flight.frame as Frame
  const access = Object.freeze([...trace.access])
  if (call === flight.call) return (await mayRead(call, access, [])) ? 'yes' : 'no'
  // A nested call says what it rests on only when it ends, though its chunks may be passed on before.
  const isUnknown = trace.unsettled > 0 || trace.personal
  const isOld = trace.stale ? call.strict : trace.expiresAt < call.now
  const changes = await basisChanges(call, access, [...trace.dependencies.values()])
  if (changes === undefined) return 'no'
  return isUnknown || isOld || changes.length > 0 ? 'at the end' : 'yes'
}

/** Hands a running stream's chunks to the call if it may have them now. Otherwise it gets the whole at the end. */
export async function offerChunks(call: Call, flight: Flight): Promise<void> {
  const { feed } = flight
  const { onChunks } = call.options
  if (feed === undefined) return
  if (onChunks !== undefined) {
    if (!(await feed.started())) return
    const mayJoin = () => !feed.declaredLate && feed.replayable && isSinceCallBegan(call, flight, flight.stamp)
    if (call === flight.call || (mayJoin() && (await mayReadSoFar(call, flight)) === 'yes' && mayJoin())) {
      call.streaming = true
      return onChunks(call, flight)
    }
  }
  feed.drain()
}
