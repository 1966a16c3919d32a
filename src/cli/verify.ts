import type { Command } from 'commander'
import type { Problem, VerifyReport } from '../admin/verify.ts'
import { count, plural } from '../base/figures.ts'
import { EXIT } from './exit.ts'
import { type Flags, storeCommand, withCache } from './open.ts'
import { table } from './output/index.ts'
import { printResult, withProgress } from './print.ts'
import { checkTenantExists } from './subjects.ts'

const FAULTS: Record<Problem['fault'], string> = {
  corrupt: 'damaged',
  other_key: 'under another key',
  missing: 'missing',
}

const MISS = 'Such entries are misses, and `sameworld gc` removes them.'
const PUT_AGAIN = 'To repair an artifact, put the same bytes again.'
const RESTORE = 'Restore damaged records from a backup.'
const REMEDIES: Record<Problem['kind'], string> = {
  entry: MISS,
  pointer: MISS,
  failure: MISS,
  artifact: PUT_AGAIN,
  part: PUT_AGAIN,
  decision: RESTORE,
  record: RESTORE,
  key: "A tenant's key is damaged, or has another master key. Restore it from a backup, or erase the tenant.",
}

export function register(program: Command): void {
  storeCommand(program, 'verify', 'check every stored byte against its seal')
    .option('--tenant <name>', 'this tenant alone')
    .addHelpText('after', '\nExits with 1 if anything is damaged.')
    .action(run)
}

async function run(flags: Flags): Promise<void> {
  const { tenant } = flags
  const report = await withCache(flags, async (cache) => {
    await checkTenantExists(cache, tenant)
    return withProgress('Checked', (onProgress) => cache.admin.verify({ tenant, onProgress }))
  })
  if (!report.ok) process.exitCode = EXIT.no
  await printResult(flags, report, () => describe(report))
}

function describe({ ok, checked, damaged, problems }: VerifyReport): string[] {
  if (ok) return [`Checked ${plural(checked, 'record')}, and found no damage.`]
  const rows = problems.map(({ tenant, scope, kind, fault, name }) => [
    tenant ?? `(${scope})`,
    kind,
    FAULTS[fault],
    name,
  ])
  return [
    ...table([{ title: 'tenant', maxWidth: 34 }, 'kind', 'fault', 'name'], rows).split('\n'),
    '',
    `Checked ${plural(checked, 'record')}: ${count(damaged)} failed${damaged > rows.length ? `; the first ${count(rows.length)} are listed` : ''}.`,
    ...new Set(problems.map(({ kind }) => REMEDIES[kind])),
  ]
}
