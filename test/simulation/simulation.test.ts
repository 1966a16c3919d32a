import { describe, expect, test } from 'vitest'
import type { Rule } from './model.ts'
import { regressions } from './regressions.ts'
import { printSchedule, type Sabotage } from './schedule.ts'
import { explainFailure, shrink, tell } from './shrink.ts'
import { type Report, replay, runSeed } from './simulation.ts'

const QUICK_SEEDS = 3500

const each = (subjects: string, outcomes: string) =>
  subjects.split(' ').flatMap((subject) => outcomes.split(' ').map((outcome) => `${subject} ${outcome}`))

const MUST_BE_REACHED = [
  ...each('derived retrieval batch stream', 'hit miss joined stale bypass'),
  ...each('decision', 'hit miss joined bypass'),
  ...each('invalidate admin.invalidate', 'entity task key all'),
  ...each('entries', 'fail unanswered hang stale corrupt misplaced'),
  ...each('authority', 'fail unanswered hang'),
  ...each('ended', 'found absent incomplete upstream_unavailable denied threw empty cut'),
  ...each('reason', 'invalidated expired clock_lost marks_pruned corrupt store_unavailable refresh timeout'),
  ...each('reason', 'version_changed nested_changed live_changed unauthorized recheck_refused'),
  ...each('reason', 'nested_failed nested_stale nested_unstored nested_unsettled nested_decision'),
  ...['running stream joined', 'relayed stream', 'reader left', 'batch of several', 'nested call in live'],
  ...['repeated hit', 'deep hit', 'shared hit', 'hit across processes', 'stored absence', 'served within maxLag'],
  ...['artifact read', 'artifact artifact_missing', 'hit on an artifact'],
  ...['lease held by another', 'dead holder outwaited', 'invalidation rejected', 'authorize threw'],
  ...['abort', 'erase', 'redefine', 'retune', 'change policy', 'toggle', 'skewed time', 'close'],
]

const CAUGHT_BY: Record<Sabotage, Rule> = {
  'marks are dropped': 'Fresh',
  'clocks are read from a replica': 'Fresh',
  'a lost clock keeps its epoch': 'Fresh',
  'pruning raises no floor': 'Fresh',
  'the authority stops its time': 'Lifetime',
  'versions are not declared': 'Complete',
  'tenants share a name': 'Isolated',
  'authorize admits everyone': 'Isolated',
  'every stream counts as whole': 'Honest',
  'nested calls hide from their parent': 'Honest',
  'callers share one copy': 'Faithful',
  'every lease is granted': 'Computed once',
  'failures look like a bad format': 'Fails the right way',
  'the ledger drops records': 'Decision',
  'recheck passes everyone': 'Decision',
  'stores hang with no deadline': 'Liveness',
}

async function firstCaught(sabotage: Sabotage): Promise<[number, Report]> {
  for (let seed = 0; seed < QUICK_SEEDS; seed++) {
    const report = await runSeed(seed, sabotage)
    if (report.violation?.rule === CAUGHT_BY[sabotage]) return [seed, report]
  }
  throw new Error(`No seed shows that ${sabotage}.`)
}

test('every promise holds on the quick seeds, which reach every feature and fault', { timeout: 300_000 }, async () => {
  const reached = new Set<string>()
  for (let seed = 0; seed < QUICK_SEEDS; seed++) {
    const report = await runSeed(seed)
    if (report.violation) expect.fail(await explainFailure(seed, report))
    for (const feature of report.reached) reached.add(feature)
  }
  expect(MUST_BE_REACHED.filter((feature) => !reached.has(feature))).toEqual([])
})

test('a seed gives one schedule, and its printed form runs the same way again', async () => {
  for (let seed = 0; seed < 40; seed++) {
    const [first, second] = [await runSeed(seed), await runSeed(seed)]
    expect(second).toEqual(first)
    const told = await replay(first.schedule, true)
    expect(await replay(JSON.parse(printSchedule(first.schedule)), true)).toEqual(told)
    expect({ ...told, story: undefined }).toEqual(first)
  }
})

describe('the model notices when', () => {
  for (const [sabotage, rule] of Object.entries(CAUGHT_BY) as [Sabotage, Rule][]) {
    test(`${sabotage} (${rule})`, async () => {
      const [, { schedule }] = await firstCaught(sabotage)
      const honest = await replay({ ...schedule, world: { ...schedule.world, sabotage: undefined } })
      expect(honest.violation).toBeUndefined()
    })
  }
})

test('a failure is shrunk, and told with its seed', async () => {
  const [seed, report] = await firstCaught('marks are dropped')
  const { moves } = await shrink(report)
  expect(moves.length).toBeLessThan(report.schedule.moves.length)
  expect(moves.map((move) => move.do).filter((kind) => kind !== 'run' && kind !== 'step')).toEqual([
    'call',
    'invalidate',
    'call',
  ])
  expect(await explainFailure(seed, report)).toMatch(new RegExp(`^Seed ${seed} fails[^]*"invalidate"[^]*\nFresh: `))
})

describe('a fault that was fixed stays fixed', () => {
  test.each(Object.entries(regressions))('%s', async (_, schedule) => {
    const report = await replay(schedule, true)
    expect(report.violation, tell(report)).toBeUndefined()
    expect(report.reached).toContain('ended found')
  })
})
