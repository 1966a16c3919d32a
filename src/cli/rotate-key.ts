import { type Command, Option } from 'commander'
import { plural } from '../base/figures.ts'
import { checkOption } from '../base/options.ts'
import { type Flags, storeCommand, withCache } from './open.ts'
import { printResult, withProgress } from './print.ts'
import { secretFrom } from './secrets.ts'
import { checkTenantExists } from './subjects.ts'

export function register(program: Command): void {
  storeCommand(program, 'rotate-key', 'change, add or remove the master key, re-encrypting no data')
    .option('--new-key-file <path>', 'holds the new key, in place of SAMEWORLD_NEW_MASTER_KEY')
    .addOption(new Option('--remove', 'leave the store with no master key').conflicts('newKeyFile'))
    .option('--tenant <name>', 'this tenant alone, where each has a key of its own')
    .addHelpText('after', '\nGive running processes masterKey: [new, old] first. If it is cut short, run it again.')
    .action(run)
}

async function run(flags: Flags & { newKeyFile?: string; remove?: true }): Promise<void> {
  const { tenant } = flags
  const to = flags.remove ? null : await secretFrom(flags.newKeyFile, 'SAMEWORLD_NEW_MASTER_KEY')
  checkOption(
    to !== undefined,
    'The new key',
    'in SAMEWORLD_NEW_MASTER_KEY or --new-key-file, unless you pass --remove',
  )
  const report = await withCache(flags, async (cache) => {
    await checkTenantExists(cache, tenant)
    return withProgress('Rotated', (onProgress) => cache.admin.rotateKey({ to, tenant, onProgress }))
  })
  const keys = plural(report.rotated, 'key')
  await printResult(flags, report, () => [
    to === null
      ? `Unwrapped ${keys}. No master key is needed now.`
      : `Wrapped ${keys} with the new master key. Use it from now on.`,
  ])
}
