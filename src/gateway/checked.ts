import { z } from 'zod'
import { SameworldError } from '../base/errors.ts'

/** What `type` makes of `given`. The error names the first few faults, each with its place. */
export function checked<Type extends z.ZodType>(
  type: Type,
  given: unknown,
  subject: string,
  code: 'invalid_option' | 'invalid_config' = 'invalid_option',
): z.output<Type> {
  const { data, error } = type.safeParse(given)
  if (error === undefined) return data
  const faults = error.issues.slice(0, 3).map(({ path, message }) => {
    return (path.length > 0 ? `${z.core.toDotPath(path)}: ` : '') + message.replace(/\.$/, '')
  })
  throw new SameworldError(code, `${subject}: ${faults.join('. ').slice(0, 600)}.`)
}
