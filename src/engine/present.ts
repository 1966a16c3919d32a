/** The forms in which a finished call reaches its caller. */
import { SameworldError } from '../base/errors.ts'
import type { Reason } from '../base/reasons.ts'
import type { NotFound, Result } from '../base/results.ts'
import { follow } from '../value/plan.ts'
import type { Call, Refusal } from './call.ts'
import type { Proof } from './proof.ts'

export const provedValue = ({ plan, resident }: Proof): unknown => (plan ? follow(plan) : resident.entry.copy())

export function provedResult(proof: Proof): Result<unknown> {
  const { entry, address } = proof.resident
  const value = provedValue(proof)
  return { state: 'found', value, cache: 'hit', reason: undefined, key: address.key, provenance: entry.provenance }
}

export function resultOf(call: Call): Result<unknown> {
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
