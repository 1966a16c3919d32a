import type { Command } from 'commander'
import { parseDuration } from '../base/duration.ts'
import { plural } from '../base/figures.ts'
import { checkOption } from '../base/options.ts'
import type { Cache } from '../cache.ts'
import { type Flags, storeCommand, withCache } from './open.ts'
import { contentsOf, printResult, withProgress } from './print.ts'
import { checkTenantExists } from './subjects.ts'

export function register(program: Command): void {
  storeCommand(program, 'gc', 'free the space of what is expired, invalidated or past retention')
    .option('--tenant <name>', 'this tenant alone')
    .option(
      '--retention <duration>',
      'with --tenant: also remove all that is older, artifacts and decisions too',
      (text) => parseDuration(text, '--retention'),
    )
    .action(run)
}

async function run(flags: Flags & { retention?: number }): Promise<void> {
  const { tenant, retention } = flags
  checkOption(retention === undefined || tenant !== undefined, '--retention', 'given with --tenant')
  async function collect(cache: Cache) {
    await checkTenantExists(cache, tenant)
    return withProgress('Checked', (onProgress) => cache.admin.gc({ tenant, onProgress }))
  }
  const report = await withCache(flags, collect, { retention: () => retention })
  const removed = [
    ...contentsOf(report),
    plural(report.orphanedParts, 'orphaned part'),
    plural(report.leftovers, 'leftover of an erasure', 'leftovers of erasures'),
    plural(report.marks, 'old mark'),
  ].filter((text) => !text.startsWith('0 '))
  await printResult(flags, report, () => [
    removed.length > 0 ? `Removed ${removed.join(', ')}.` : 'There was nothing to remove.',
  ])
}
