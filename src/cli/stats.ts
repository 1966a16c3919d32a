import type { Command } from 'commander'
import type { Amount, Stats } from '../admin/stats.ts'
import { parseDuration } from '../base/duration.ts'
import { count, dollars, percent, plural, UNKNOWN } from '../base/figures.ts'
import { VERDICTS } from '../economics/rule.ts'
import { type Flags, storeCommand, withCache, withOwnerOptions } from './open.ts'
import { table } from './output/index.ts'
import { ownerOf, printResult, sizeOf } from './print.ts'
import { whoseOf } from './subjects.ts'

const TENANT = { title: 'tenant', maxWidth: 24 }
const right = (...titles: string[]) => titles.map((title) => ({ title, align: 'right' as const }))

export function register(program: Command): void {
  withOwnerOptions(storeCommand(program, 'stats', 'show what is stored, and whether each call site pays'))
    .option('--task <name>', 'this call site alone')
    .option('--since <duration>', 'count the calls of this long alone, such as 24h', (text) =>
      parseDuration(text, '--since'),
    )
    .action(run)
}

async function run(flags: Flags & { task?: string; since?: number }): Promise<void> {
  const filter = { task: flags.task, since: flags.since === undefined ? undefined : Date.now() - flags.since }
  const stats = await withCache(flags, async (cache) => cache.admin.stats(await whoseOf(cache, flags), filter))
  await printResult(flags, stats, () =>
    stats.owners.length === 0 ? ['Nothing is stored yet.'] : [...holdingsOf(stats), '', ...sitesOf(stats)],
  )
}

function holdingsOf(stats: Stats): string[] {
  const cell = (amount: Amount) => (amount.count === 0 ? '0' : `${count(amount.count)} (${sizeOf(amount.bytes)})`)
  const rows = [...stats.owners, ...(stats.owners.length > 1 ? [{ ...stats, tenant: '(total)' }] : [])].map((owner) => [
    ownerOf(owner),
    ...[owner.entries, owner.artifacts, owner.decisions, owner.failures].map(cell),
  ])
  return table([TENANT, ...right('entries', 'artifacts', 'decisions', 'failed runs')], rows).split('\n')
}

function sitesOf({ sites, totals }: Stats): string[] {
  if (sites.length === 0) return ['No calls have been plural.']
  const busiest = sites.toSorted((a, b) => b.totals.calls - a.totals.calls)
  const reasons = [...new Set(busiest.map((site) => site.assessment.reason))]
  const rows = busiest.map((site) => [
    ownerOf(site),
    site.task,
    count(site.totals.calls),
    site.totals.hitRate === null ? UNKNOWN : percent(site.totals.hitRate),
    dollars(site.totals.spentUsd),
    dollars(site.totals.netSavedUsd),
    `${VERDICTS[site.assessment.verdict]} [${reasons.indexOf(site.assessment.reason) + 1}]`,
  ])
  const columns = [
    TENANT,
    { title: 'call site', maxWidth: 32 },
    ...right('calls', 'hit rate', 'spent', 'saved'),
    'verdict',
  ]
  return [
    ...table(columns, rows).split('\n'),
    '',
    ...reasons.map((reason, index) => `[${index + 1}] ${reason}`),
    '',
    `${plural(totals.calls, 'call')}: ${dollars(totals.spentUsd)} spent, ${dollars(totals.netSavedUsd)} saved.`,
    ...(totals.wouldHit > 0 ? [`In observe mode, hits would have saved ${dollars(totals.wouldSaveUsd)}.`] : []),
    ...(totals.prefixCalls > 0
      ? [`The providers' own prefix caches saved ${dollars(totals.prefixSavedUsd)} besides.`]
      : []),
  ]
}
