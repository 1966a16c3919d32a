import { type Command, Option } from 'commander'
import type { Dependent } from '../admin/dependents.ts'
import type { Lineage, LineageStep } from '../admin/lineage.ts'
import type { Whose } from '../admin/viewer.ts'
import { checkOption } from '../base/options.ts'
import type { Cache } from '../cache.ts'
import { isArtifactRef } from '../engine/catalog.ts'
import { type Listing, printListing } from './listing.ts'
import { type Flags, storeCommand, withCache, withOwnerOptions } from './open.ts'
import { safeText } from './output/index.ts'
import { evidenceOf, field, fitted, oneLine, ownerOf, printResult, shortKey, timeOf, versionsOf } from './print.ts'
import { keyFrom, whoseOf } from './subjects.ts'

const DEPENDENTS: Listing<Dependent> = {
  columns: [
    { title: 'key', cell: ({ key }) => shortKey(key) },
    { title: 'tenant', maxWidth: 24, cell: ({ owner }) => ownerOf(owner) },
    { title: 'task', maxWidth: 28, cell: ({ task }) => task },
    { title: 'layer', cell: ({ layer }) => layer },
    { title: 'validity', cell: ({ validity }) => validity ?? 'ledger only' },
    { title: 'run', cell: ({ id }) => id },
  ],
  none: 'Nothing rests on it.',
}

export function register(program: Command): void {
  withOwnerOptions(storeCommand(program, 'lineage', 'show what a result rests on, or what rests on a source'))
    .argument('[key-or-run]', "an entry's key or its start, or the id of a run or decision")
    .option('--entity <name>', 'list what rests on this entity')
    .addOption(
      new Option('--artifact <id>', 'list what rests on this artifact, by its id or SHA-256').conflicts('entity'),
    )
    .action(run)
}

function run(name: string | undefined, flags: Flags & { entity?: string; artifact?: string }): Promise<void> {
  const { entity, artifact } = flags
  const source = entity !== undefined ? { entity } : artifact !== undefined ? { artifact } : undefined
  checkOption(
    (name === undefined) !== (source === undefined),
    'The subject',
    "one of a key, a run's id, --entity and --artifact",
  )
  checkOption(
    artifact === undefined || /^[0-9a-f]{64}$/.test(artifact),
    '--artifact',
    'a whole id or SHA-256, as `sameworld show` prints it',
  )
  return withCache(flags, async (cache) => {
    const whose = await whoseOf(cache, flags)
    if (source) return printListing(cache.admin.dependents(whose, source), flags.json, DEPENDENTS)
    const given = name as string
    const inLedger = (keyPrefix: string) => ledgerKeys(cache, whose, keyPrefix)
    const target = given.includes('-') ? { id: given } : { key: await keyFrom(cache, whose, given, inLedger) }
    const lineage = await cache.admin.lineage(whose, target)
    await printResult(flags, lineage, () => treeOf(lineage).map(safeText).map(fitted))
  })
}

/** A decision's lineage outlasts its entry. */
async function ledgerKeys(cache: Cache, whose: Whose, keyPrefix: string): Promise<string[]> {
  const [{ engineOf }, { seenRecords }, { operatorViewer }] = await Promise.all([
    import('../cache.ts'),
    import('../admin/records.ts'),
    import('../admin/viewer.ts'),
  ])
  const keys = new Set<string>()
  const records = seenRecords(operatorViewer(engineOf(cache), whose), {}, ({ key }) => key.startsWith(keyPrefix))
  for await (const { record } of records) if (keys.add(record.key).size > 1) break
  return [...keys]
}

/** A run that several others called is drawn in full once. */
function treeOf({ steps, artifacts, live }: Lineage): string[] {
  const byId = new Map(steps.map((step) => [step.id, step]))
  const gone = new Set(artifacts.filter(({ available }) => !available).map(({ ref }) => ref.id))
  const drawn = new Set<string>()

  function draw(step: LineageStep): string[] {
    const state = step.state === 'found' ? '' : `, ${step.state}`
    const title = `${step.task} (${step.layer}${state})  ${shortKey(step.key)}  ${timeOf(step.producedAt)}`
    if (drawn.has(step.id)) return [`${title}  (as above)`]
    drawn.add(step.id)
    const children = step.nested.flatMap(({ id }) => byId.get(id) ?? [])
    const entities = step.entities.filter((entity) => !children.some((child) => child.entities.includes(entity)))
    const branches = [
      ...children.map(draw),
      ...step.ownEvidence.map((each) => [
        evidenceOf(each) + (isArtifactRef(each) && gone.has(each.id) ? ', no longer stored' : ''),
      ]),
    ]
    const facts = [
      ...field('input', step.inputOmitted ? 'no longer kept' : oneLine(step.input, 200)),
      ...field('versions', versionsOf(step.versions).join(' ')),
      ...field('live', step === steps[0] && live !== undefined ? oneLine(live, 200) : undefined),
      ...field('entities', entities.length > 0 ? entities.join(', ') : undefined),
    ]
    return [
      title,
      ...facts.map((line) => (branches.length > 0 ? '│ ' : '  ') + line),
      ...branches.flatMap((lines, index) => {
        const [first, rest] = index === branches.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  ']
        return lines.map((line, row) => (row === 0 ? first : rest) + line)
      }),
    ]
  }
  return draw(steps[0] as LineageStep)
}
