/** The forms in which a finished call reaches its caller. */
import { SameworldError } from '../base/errors.ts'
import type { Reason } from '../base/reasons.ts'
import type { NotFound, Result } from '../base/results.ts'
import { type Call, NO_CHANGES, type Refusal } from './call.ts'
import type { Entry } from './entry.ts'

type Finished = Pick<Call, 'served' | 'status' | 'reason' | 'key' | 'outcome' | 'changes' | 'refusal'>

export function hitOf(served: Entry, key: string): Result<unknown> {
  return resultOf({
    served,
    status: 'hit',
    reason: undefined,
    key,
    outcome: undefined,
    changes: NO_CHANGES,
    refusal: undefined,
  })
}

export function resultOf(call: Finished): Result<unknown> {
  const { served, reason, key } = call
  if (served?.state === 'error') throw served.value
  const cache = call.status as Result<unknown>['cache']
  const state = (served ?? (call.refusal as Refusal)).state
  // A caller who was refused a result's labels does not learn what it rested on.
  const provenance = call.outcome?.unstored === 'unauthorized' ? undefined : served?.provenance
  const result: Record<string, unknown> = { state, value: served?.copy(), cache, reason, key, provenance }
  if (call.changes.length > 0) result.changes = call.changes
  if (state !== 'found') {
    const { source, retryAfter } = served ?? (call.refusal as Refusal)
    result.source = source
    if (retryAfter !== undefined) result.retryAfter = retryAfter
  }
  return result as unknown as Result<unknown>
}

export function valueOrThrow(call: Call): unknown {
  if (call.served?.state === 'found') return call.served.copy()
  throw notFoundError(call.task.name, resultOf(call) as NotFound<unknown>)
}

const OUTCOMES = {
  absent: 'found nothing at',
  incomplete: 'got only part of an answer from',
  upstream_unavailable: 'could not get an answer from',
  denied: 'was denied by',
}

/** The reasons that add to what the state and the source say. */
const TELLING: readonly Reason[] = ['world_changed', 'ledger_unavailable', 'store_unavailable', 'clock_lost']

export function notFoundError(task: string, result: NotFound<unknown>): SameworldError {
  const { state, source, reason } = result
  const detail = reason !== undefined && TELLING.includes(reason) ? ` (${reason})` : ''
  const what = reason === 'timeout' ? 'ran past its timeout' : `${OUTCOMES[state]} '${source}'${detail}`
  const message = `Task '${task}' ${what}. Use .lookup() to get this as a result.`
  return new SameworldError(state, message, { result })
}
