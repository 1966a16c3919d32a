/** Turns what `compute` returned into a result, and says whether that kind of result can be stored. */
import type { StandardSchemaV1 } from '@standard-schema/spec'
import { hasCode, SameworldError } from '../base/errors.ts'
import type { Reason } from '../base/reasons.ts'
import { Negative } from '../base/results.ts'
import { NO_LABELS } from '../tenancy/authorizer.ts'
import { capture, Uncapturable } from '../value/capture.ts'
import type { Call } from './call.ts'
import type { Entry } from './entry.ts'
import type { Returned } from './frame.ts'

export interface Draft extends Pick<Entry, 'state' | 'source' | 'retryAfter' | 'value'> {
  readonly size: number
  /** `false` when `value` is the producer's own object, or an error. */
  readonly captured: boolean
  /** The labels that the layer found in the value. */
  readonly access: readonly string[]
  readonly unstored: Reason | undefined
}

/** Stands for a stream whose chunks were too many to keep. */
export const OVERFLOWED = Symbol('overflowed')

export function bareDraft(state: Draft['state'], source: string | undefined, unstored: Reason | undefined): Draft {
  return {
    state,
    source,
    retryAfter: undefined,
    value: undefined,
    size: 0,
    captured: true,
    access: NO_LABELS,
    unstored,
  }
}

export const failedDraft = (error: unknown, unstored: Reason): Draft => ({
  ...bareDraft('error', undefined, unstored),
  value: error,
  captured: false,
})

export async function draftOf(call: Call, returned: Returned): Promise<Draft> {
  if (returned.how === 'timeout') return bareDraft('upstream_unavailable', call.task.name, 'timeout')
  if (returned.how !== 'returned') return failedDraft(returned.error, returned.how)
  const { value } = returned
  try {
    if (value instanceof Negative) return negativeDraft(call, value)
    if (value === OVERFLOWED) return { ...bareDraft('found', undefined, 'too_large'), captured: false }
    const { inspect, output } = call.task
    const access = inspect?.(value, call) ?? NO_LABELS
    const draft = valueDraft(call, output ? await conform(call, output, value) : value, access)
    return saysNothing(call, draft.value) ? { ...draft, unstored: 'untyped_empty' } : draft
  } catch (error) {
    return failedDraft(error, hasCode(error, 'foreign_chunk', 'invalid_output') ? (error.code as Reason) : 'threw')
  }
}

/** An empty result could as well be a swallowed failure. */
function saysNothing({ task }: Call, value: unknown): boolean {
  return value === null || value === undefined || (task.layer === 'retrieval' && Array.isArray(value) && !value.length)
}

function negativeDraft(call: Call, { state, source, retryAfter, value }: Negative<unknown>): Draft {
  const isStorable = state === 'absent' && call.task.absentFor > 0
  const draft = valueDraft(call, value, call.task.inspect?.(value, call) ?? NO_LABELS)
  return { ...draft, state, source, retryAfter, unstored: isStorable ? undefined : state }
}

function valueDraft({ engine, task, tenant }: Call, given: unknown, access: readonly string[]): Draft {
  try {
    const { value, size } = capture(given)
    return {
      state: 'found',
      source: undefined,
      retryAfter: undefined,
      value,
      size,
      captured: true,
      access,
      unstored: undefined,
    }
  } catch (error) {
    if (!(error instanceof Uncapturable)) throw error
    const unstored = error.kind === 'too_large' ? 'too_large' : 'unstorable'
    const fault = unstored === 'too_large' ? 'is past the limit on size or nesting' : `holds ${error.what}`
    const message = `The value of task '${task.name}' ${fault} at value${error.path}, so it is not stored. Return plain data.`
    engine.events.warn(tenant, task.name, unstored, message)
    return { ...bareDraft('found', undefined, unstored), value: given, captured: false, access }
  }
}

async function conform({ task }: Call, schema: StandardSchemaV1, value: unknown): Promise<unknown> {
  const checked = await schema['~standard'].validate(value)
  if (!checked.issues) return checked.value
  // A schema's messages may quote the value, so they go in the cause and only the places go in the message.
  const places = checked.issues.slice(0, 5).map(({ path = [] }) => {
    return ['value', ...path.map((step) => String(typeof step === 'object' ? step.key : step))].join('.')
  })
  throw new SameworldError(
    'invalid_output',
    `The value of task '${task.name}' does not fit its output schema at ${places.join(', ')}, so it is not stored.`,
    { cause: checked.issues },
  )
}
