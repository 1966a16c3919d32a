import type { Call } from './call.ts'
import type { Flight } from './flight.ts'
import { ALL_MARK, keyMark, outdatedBy } from './marks.ts'
import type { Trace } from './trace.ts'

/** Every name whose invalidation ends a result of this call. */
export function namesOf(call: Call, trace: Trace): string[] {
  const own = [ALL_MARK, call.task.mark, keyMark(call.address.key)]
  return trace.names.size === 0 ? own : [...new Set([...own, ...trace.names])]
}

/** Whether a running computation is already known to be invalid. `false` proves nothing: it may name more yet. */
export async function isOutdated({ call, frame, stamp }: Flight): Promise<boolean> {
  if (frame === undefined || stamp === undefined) return false
  try {
    const { trace } = frame.shareOf(call.address.key)
    const clock = await call.engine.store.authority.clock(call.scope.id, namesOf(call, trace), stamp)
    return clock === undefined || outdatedBy(clock, stamp, trace.entities.size > 0) !== undefined
  } catch {
    // The check after the computation meets the same failure, and reports it.
    return false
  }
}
