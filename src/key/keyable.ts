import { SameworldError } from '../base/errors.ts'
import { capture, MAX_BYTES, MAX_DEPTH, Uncapturable } from '../value/capture.ts'

/** Captures something that joins a key, or says where and why it cannot. `subject` names it in the error. */
export function captureKeyed<T>(value: T, subject: string): { value: T; size: number } {
  try {
    return capture(value)
  } catch (error) {
    if (!(error instanceof Uncapturable)) throw error
    if (error.kind === 'too_large') {
      throw new SameworldError(
        'input_too_large',
        `${subject} is past the limit of ${MAX_BYTES / 2 ** 20} MB and ${MAX_DEPTH} levels of nesting. ` +
          'Store large data with cache.raw.put and pass its ref.',
      )
    }
    throw new SameworldError(
      'unkeyable_input',
      `${subject} cannot be keyed: it holds ${error.what}${error.path ? ` at ${error.path}` : ''}. ` +
        'Pass plain data, and put clients and other handles in caller.context.',
    )
  }
}
