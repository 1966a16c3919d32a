import { randomUUID } from 'node:crypto'
import { createWriteStream, rmSync } from 'node:fs'
import { rename, rm, stat } from 'node:fs/promises'
import { pipeline } from 'node:stream/promises'
import { type Command, Option } from 'commander'
import type { Contents } from '../admin/transfer/items.ts'
import { SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import type { Cache } from '../cache.ts'
import { fileError } from './file-error.ts'
import { storeCommand, withCache } from './open.ts'
import { contentsOf, ownerOf, printResult, withProgress } from './print.ts'
import { exportKeyOf, type TransferFlags, withExportKeyOptions } from './secrets.ts'

export function register(program: Command): void {
  const command = storeCommand(program, 'export', "write a tenant's cache to one file")
    .argument('<file>')
    .option('--tenant <name>', 'whose (default: the only tenant)')
    .addOption(new Option('--shared', "the shared entries, in place of a tenant's").conflicts('tenant'))
    .option('--force', 'replace the file if it exists')
  withExportKeyOptions(command, 'use no key, so that whoever has the file can read it').action(run)
}

async function run(file: string, flags: TransferFlags & { force?: true }): Promise<void> {
  const key = await exportKeyOf(flags)
  const existing = await stat(file).catch(() => undefined)
  checkOption(!existing || existing.isFile(), file, "a file's name")
  if (existing && !flags.force) throw new SameworldError('invalid_option', `${file} exists. Add --force to replace it.`)
  const contents = await withCache(flags, async (cache) => {
    const owner = flags.shared ? { shared: true as const } : (flags.tenant ?? (await onlyTenant(cache)))
    return withProgress('Read', (onProgress) => save(file, cache.admin.export(owner, { key, onProgress })))
  })
  await printResult(flags, { ...contents, file, protected: key !== null }, () => [
    `Exported ${ownerOf(contents)} to ${file}: ${contentsOf(contents).join(', ')}.`,
    ...(key === null ? ['Whoever has the file can read it. To protect it, set SAMEWORLD_EXPORT_KEY.'] : []),
  ])
}

async function onlyTenant(cache: Cache): Promise<string> {
  const [tenant, ...others] = await cache.admin.tenants()
  if (tenant === undefined)
    throw new SameworldError('not_found', 'This store has no tenant, so there is nothing to export.')
  checkOption(others.length === 0, '--tenant', `given, since this store has ${others.length + 1} tenants`)
  return tenant
}

/** Under another name until it is whole, so that a failure leaves an earlier export as it was. */
async function save(file: string, bytes: AsyncGenerator<Uint8Array, Contents>): Promise<Contents> {
  const draft = `${file}.${randomUUID()}.part`
  let contents: Contents | undefined
  async function* noting() {
    contents = yield* bytes
  }
  function interrupted(signal: NodeJS.Signals): void {
    rmSync(draft, { force: true })
    process.kill(process.pid, signal)
  }
  process.once('SIGINT', interrupted).once('SIGTERM', interrupted)
  try {
    await pipeline(noting, createWriteStream(draft, { mode: 0o600, flush: true, highWaterMark: 2 ** 20 }))
    await rename(draft, file)
    return contents as Contents
  } catch (error) {
    await rm(draft, { force: true })
    throw error instanceof SameworldError ? error : fileError(`${file} cannot be written`, error)
  }
}
