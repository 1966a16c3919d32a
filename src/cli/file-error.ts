import { messageOf, SameworldError } from '../base/errors.ts'

export function fileError(what: string, cause: unknown): SameworldError {
  const isMissing = (cause as NodeJS.ErrnoException).code === 'ENOENT'
  const why = messageOf(cause).replace(/^[A-Z]+: |, \w+( '.*)?$/g, '')
  return new SameworldError(isMissing ? 'not_found' : 'invalid_option', `${what}: ${why}.`, { cause })
}
