import { type Command, Option } from 'commander'
import type { EntryFilter, EntrySummary } from '../admin/entries.ts'
import { VALIDITIES } from '../base/choices.ts'
import { type Listing, printListing } from './listing.ts'
import { type Flags, storeCommand, withCache, withOwnerOptions } from './open.ts'
import { oneLine, ownerOf, shortKey, sizeOf, timeOf } from './print.ts'
import { whoseOf } from './subjects.ts'

const ENTRIES: Listing<EntrySummary> = {
  columns: [
    { title: 'key', cell: ({ key }) => shortKey(key) },
    { title: 'tenant', maxWidth: 24, cell: ({ owner }) => ownerOf(owner) },
    { title: 'task', maxWidth: 28, cell: ({ task }) => task },
    { title: 'validity', cell: ({ validity }) => validity },
    { title: 'produced', cell: ({ producedAt }) => timeOf(producedAt) },
    { title: 'size', align: 'right', cell: ({ size }) => sizeOf(size) },
    { title: 'input', cell: ({ input, withheld }) => (withheld ? '' : oneLine(input, 80)) },
  ],
  none: 'No entries.',
}

export function register(program: Command): void {
  withOwnerOptions(storeCommand(program, 'ls', 'list entries'))
    .option('--task <name>', "this task's alone")
    .addOption(new Option('--validity <state>', 'these alone').choices(VALIDITIES))
    .option('--limit <count>', 'at most so many', Number)
    .action(run)
}

function run(flags: Flags & EntryFilter): Promise<void> {
  const { task, validity, limit, json } = flags
  return withCache(flags, async (cache) =>
    printListing(cache.admin.entries(await whoseOf(cache, flags), { task, validity, limit }), json, ENTRIES),
  )
}
