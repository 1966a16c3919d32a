import ms, { type StringValue } from 'ms'
import { SameworldError } from './errors.ts'

/** Milliseconds, or text with a unit such as `'5m'`. */
export type Duration = number | string

export function parseDuration(duration: Duration, option: string): number {
  // Text needs a unit: '60' is as likely to mean seconds as milliseconds.
  const hasUnit = typeof duration === 'string' && /[a-z]$/i.test(duration)
  const parsed: unknown = hasUnit ? ms(duration as StringValue) : duration
  if (typeof parsed === 'number' && parsed >= 0) return parsed
  throw new SameworldError(
    'invalid_option',
    `${option} is ${typeof duration === 'string' ? `'${duration}'` : String(duration)}, which is not a duration. ` +
      `Give milliseconds as a number, or text such as '30s', '5m' or '7d'.`,
  )
}

export function optionalDuration(duration: Duration | undefined, option: string): number | undefined {
  return duration === undefined ? undefined : parseDuration(duration, option)
}
