import { type ErrorCode, SameworldError } from '../base/errors.ts'

/** A request that the gateway answers itself, with an error. The message holds nothing that the client sent. */
export class Refusal extends Error {
  override readonly name = 'Refusal'
  readonly status: number
  readonly code: string

  constructor(status: number, code: string, message: string, cause?: unknown) {
    super(message, { cause })
    this.status = status
    this.code = code
  }

  /** Tells the providers' SDKs whether to try again, and when. */
  get headers(): Record<string, string> {
    const isTransient = TRANSIENT.includes(this.status) && this.code !== 'replay_miss'
    return {
      'content-type': 'application/json',
      'x-should-retry': String(isTransient),
      ...(isTransient && { 'retry-after': '1' }),
      ...(this.status === 401 && { 'www-authenticate': 'Bearer' }),
    }
  }
}

const TRANSIENT = [408, 502, 503, 504]

/** Every other code is a mistake in the request. */
const STATUS_BY_CODE: Partial<Record<ErrorCode, number>> = {
  denied: 403,
  shared_target: 403,
  not_found: 404,
  input_too_large: 413,
  authorize_required: 500,
  corrupt_record: 500,
  missing_dependency: 500,
  store_format: 500,
  unsafe_store: 500,
  wrong_master_key: 500,
  unsupported_by_store: 501,
  closed: 503,
  erased: 503,
  store_unavailable: 503,
}

export function refusalOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error
  if (!(error instanceof SameworldError)) {
    return new Refusal(500, 'internal_error', 'The gateway failed. Its log says where.', error)
  }
  // A store's own message may name the operator's hosts and paths.
  const message = error.code === 'store_unavailable' ? 'The store cannot be reached. Try again.' : error.message
  return new Refusal(STATUS_BY_CODE[error.code] ?? 400, error.code, message, error)
}
