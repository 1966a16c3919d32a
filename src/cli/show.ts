import type { Command } from 'commander'
import type { EntryDetail } from '../admin/entries.ts'
import { count, dollars } from '../base/figures.ts'
import { type Flags, storeCommand, withCache, withOwnerOptions } from './open.ts'
import { evidenceOf, field, linesOf, oneLine, printResult, shortKey, sizeOf, timeOf, versionsOf } from './print.ts'
import { keyFrom, whoseOf } from './subjects.ts'

export function register(program: Command): void {
  withOwnerOptions(storeCommand(program, 'show', "print an entry's manifest, input and value"))
    .argument('<key>', "the entry's key, or its start")
    .action(async (key: string, flags: Flags) => {
      const entry = await readEntry(key, flags)
      await printResult(flags, entry, () => describe(entry))
    })
}

export function readEntry(key: string, flags: Flags): Promise<EntryDetail> {
  return withCache(flags, async (cache) => {
    const whose = await whoseOf(cache, flags)
    return cache.admin.entry(whose, await keyFrom(cache, whose, key))
  })
}

function describe(entry: EntryDetail): string[] {
  const { owner, cost, expiresAt } = entry
  const value = entry.state === 'absent' ? `absent, according to ${entry.source}` : linesOf(entry.value)
  return [
    ...field('key', entry.key),
    ...field('run', entry.id),
    ...field('task', `${entry.task} (${entry.layer})`),
    ...field('tenant', owner.tenant),
    ...field('shared', owner.shared),
    ...field('varies by', owner.varyBy && oneLine(owner.varyBy, 200)),
    ...field('sample', entry.sample?.toString()),
    ...field('validity', [entry.validity, ...entry.changes.map(({ message }) => `- ${message}`)]),
    ...field('produced', `${timeOf(entry.producedAt)}, in ${count(entry.durationMs)} ms`),
    ...field('expires', expiresAt === undefined ? 'never' : timeOf(expiresAt)),
    ...field('cost', cost && dollars(cost.usd)),
    ...field('size', sizeOf(entry.size)),
    ...field('versions', versionsOf(entry.versions)),
    ...field('entities', entry.entities),
    ...field('access', entry.access),
    ...field('evidence', entry.evidence.map(evidenceOf)),
    ...field(
      'nested',
      entry.nested.map(({ task, key }) => `${task} ${shortKey(key)}`),
    ),
    ...field('live', entry.live === undefined ? undefined : linesOf(entry.live)),
    ...field('input', entry.withheld ? 'not shown after expiry' : linesOf(entry.input)),
    ...field('value', entry.withheld ? 'not shown after expiry' : value),
  ]
}
