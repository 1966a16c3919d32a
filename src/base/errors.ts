import type { Result } from './results.ts'

export type ErrorCode =
  // A call that ended without a value. `result` says more.
  | 'absent'
  | 'incomplete'
  | 'upstream_unavailable'
  | 'denied'
  | 'replay_miss'
  // A mistake in the calling program.
  | 'authorize_required'
  | 'invalid_caller'
  | 'invalid_option'
  | 'invalid_target'
  | 'invalid_result'
  | 'invalid_output'
  | 'invalid_ref'
  | 'missing_version'
  | 'unkeyable_input'
  | 'input_too_large'
  | 'narrower_nested_task'
  | 'cycle'
  | 'shared_target'
  | 'foreign_chunk'
  | 'closed'
  // Stores and what they hold.
  | 'store_unavailable'
  | 'store_format'
  | 'unsafe_store'
  | 'unsupported_by_store'
  | 'missing_dependency'
  | 'budget_exceeded'
  | 'wrong_master_key'
  | 'corrupt_record'
  | 'corrupt_artifact'
  | 'artifact_missing'
  | 'erased'
  | 'not_found'
  // Files that users hand in.
  | 'invalid_export'
  | 'tenant_exists'
  | 'invalid_log'
  | 'invalid_config'

/** Every error that sameworld raises itself. The message names the cause and the fix, and holds no input or value. */
export class SameworldError extends Error {
  override readonly name = 'SameworldError'
  readonly code: ErrorCode
  declare readonly result?: Result<unknown>

  constructor(code: ErrorCode, message: string, details: { cause?: unknown; result?: Result<unknown> } = {}) {
    super(message, 'cause' in details ? { cause: details.cause } : undefined)
    this.code = code
    // Not enumerable, so that logging the error does not print a partial value.
    if (details.result) Object.defineProperty(this, 'result', { value: details.result })
  }
}

export function hasCode(error: unknown, ...codes: ErrorCode[]): error is SameworldError {
  return error instanceof SameworldError && codes.includes(error.code)
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error)
}
