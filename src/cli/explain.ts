import type { Command } from 'commander'
import type { Validity } from '../admin/validity.ts'
import { EXIT } from './exit.ts'
import { type Flags, storeCommand, withOwnerOptions } from './open.ts'
import { ownerOf, printResult, shortKey } from './print.ts'
import { readEntry } from './show.ts'

const VERDICTS: Record<Validity, string> = {
  valid: 'is valid: the store knows of no change to anything it depends on.',
  superseded: 'is superseded. Only a caller with its old versions would hit it:',
  expired: 'has expired:',
  invalidated: 'is invalidated, and will never be served again:',
}

export function register(program: Command): void {
  withOwnerOptions(storeCommand(program, 'explain', 'say whether an entry is valid, and if not what changed'))
    .argument('<key>', "the entry's key, or its start")
    .addHelpText('after', '\nExits with 1 unless the entry is valid.')
    .action(run)
}

async function run(start: string, flags: Flags): Promise<void> {
  const { key, owner, task, validity, changes } = await readEntry(start, flags)
  if (validity !== 'valid') process.exitCode = EXIT.no
  await printResult(flags, { key, tenant: owner.tenant, task, validity, changes }, () => [
    `${shortKey(key)} (${ownerOf(owner)}, ${task}) ${VERDICTS[validity]}`,
    ...changes.map(({ message }) => `  - ${message}`),
  ])
}
