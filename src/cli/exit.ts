import { CommanderError } from 'commander'
import { type ErrorCode, messageOf, SameworldError } from '../base/errors.ts'
import { safeText } from './output/index.ts'

export const EXIT = { no: 1, usage: 2, notFound: 3, badData: 4, wrongKey: 5, unavailable: 6, internal: 70 } as const

export const EXIT_CODES_HELP = `
The master key is read from SAMEWORLD_MASTER_KEY or --master-key-file.

Exit codes:
  0  done                          4  damaged, foreign or refused data
  1  the answer is no              5  wrong or missing key
  2  wrong use                     6  the store failed or is full
  3  no such store, tenant or key`

/** Every other code is a mistake in how the command was called. */
const EXIT_BY_CODE: Partial<Record<ErrorCode, number>> = {
  not_found: EXIT.notFound,
  artifact_missing: EXIT.notFound,
  erased: EXIT.notFound,
  store_format: EXIT.badData,
  corrupt_record: EXIT.badData,
  corrupt_artifact: EXIT.badData,
  invalid_export: EXIT.badData,
  invalid_log: EXIT.badData,
  tenant_exists: EXIT.badData,
  wrong_master_key: EXIT.wrongKey,
  store_unavailable: EXIT.unavailable,
  budget_exceeded: EXIT.unavailable,
}

export function reportFailure(error: unknown): void {
  // Commander has printed its own message.
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT.usage
    return
  }
  const isOurs = error instanceof SameworldError
  const message = messageOf(error).replace(/\bmasterKey\b/g, 'master key')
  const hint = isOurs && /\bmasterKey\b/.test(error.message) ? ' (Set SAMEWORLD_MASTER_KEY or --master-key-file.)' : ''
  process.stderr.write(`sameworld: ${safeText(message.replace(/^master key/, 'The master key'))}${hint}\n`)
  process.exitCode = isOurs ? (EXIT_BY_CODE[error.code] ?? EXIT.usage) : EXIT.internal
}

/** As when the output goes to `head`. */
export function endQuietlyOnClosedPipe(): void {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') reportFailure(error)
    process.exit()
  })
}
