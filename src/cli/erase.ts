import { createInterface } from 'node:readline'
import type { Command } from 'commander'
import { SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import { EXIT } from './exit.ts'
import { type Flags, storeCommand, withCache } from './open.ts'
import { safeText } from './output/index.ts'
import { printResult } from './print.ts'
import { checkTenantExists } from './subjects.ts'

export function register(program: Command): void {
  storeCommand(program, 'erase', "destroy a tenant's key and all its data")
    .argument('[tenant]')
    .option('--tenant <name>', 'the same as the argument')
    .option('-y, --yes', 'do not ask')
    .action(run)
}

function run(named: string | undefined, flags: Flags & { yes?: true }): Promise<void> {
  const tenant = named ?? flags.tenant
  checkOption(
    tenant !== undefined && tenant === (flags.tenant ?? tenant),
    'The tenant to erase',
    'named once, as in `sameworld erase acme`',
  )
  return withCache(flags, async (cache) => {
    await checkTenantExists(cache, tenant)
    if (!flags.yes && !(await confirm(tenant))) {
      process.stderr.write('Nothing was erased.\n')
      process.exitCode = EXIT.no
      return
    }
    await cache.admin.erase(tenant)
    await printResult(flags, { erased: tenant }, () => [`Erased tenant ${tenant}.`])
  })
}

async function confirm(tenant: string): Promise<boolean> {
  if (!process.stdin.isTTY) {
    throw new SameworldError(
      'invalid_option',
      'Erasing cannot be undone, and there is no terminal to ask on. Add --yes.',
    )
  }
  process.stderr.write(
    `This destroys the entries, artifacts and ledger of ${safeText(tenant)}, and cannot be undone.\n`,
  )
  const terminal = createInterface({ input: process.stdin, output: process.stderr })
  const answer = await new Promise<string | undefined>((resolve) => {
    terminal.question("Type the tenant's name to go on: ", resolve)
    terminal.once('close', () => resolve(undefined))
  })
  terminal.close()
  if (answer === undefined) process.stderr.write('\n')
  return answer?.trim() === tenant.trim()
}
