import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import type { Command } from 'commander'
import { hasCode } from '../base/errors.ts'
import { plural } from '../base/figures.ts'
import { checkOption } from '../base/options.ts'
import { fileError } from './file-error.ts'
import { openStore, storeCommand, withCache } from './open.ts'
import { contentsOf, ownerOf, printResult, withProgress } from './print.ts'
import { exportKeyOf, type TransferFlags, withExportKeyOptions } from './secrets.ts'

export function register(program: Command): void {
  const command = storeCommand(program, 'import', 'read an export into a store that lacks its tenant').argument(
    '<file>',
  )
  withExportKeyOptions(command, 'accept a file that has no key').action(run)
}

async function run(file: string, flags: TransferFlags): Promise<void> {
  const key = await exportKeyOf(flags)
  const unreadable = (cause: unknown) => fileError(`${file} cannot be read`, cause)
  const found = await stat(file).catch((cause) => Promise.reject(unreadable(cause)))
  checkOption(found.isFile(), file, 'a regular file, since it is read twice')
  async function* open() {
    try {
      yield* createReadStream(file)
    } catch (cause) {
      throw unreadable(cause)
    }
  }
  const store = await openStore(flags).catch(async (error) => {
    if (!hasCode(error, 'not_found')) throw error
    // A bad file must not leave a new directory behind.
    const { checkExport } = await import('../admin/transfer/import.ts')
    await withProgress('Checked', (onProgress) => checkExport(open, key, onProgress))
    return openStore(flags, true)
  })
  const report = await withCache(
    flags,
    ({ admin }) => withProgress('Read', (onProgress) => admin.import(open, { key, onProgress })),
    { store },
  )
  await printResult(flags, report, () => [
    `Imported ${ownerOf(report)}: ${contentsOf(report).join(', ')}.`,
    ...(report.skipped > 0
      ? [`Left out ${plural(report.skipped, 'record')}: expired, invalidated here, or too large for the store.`]
      : []),
  ])
}
