import type { Command } from 'commander'
import type { Whose } from '../admin/viewer.ts'
import { hasCode, SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import type { Cache } from '../cache.ts'
import type { InvalidationTarget } from '../engine/invalidate.ts'
import { type Flags, storeCommand, withCache } from './open.ts'
import { safeText } from './output/index.ts'
import { printResult } from './print.ts'
import { keyFrom, whoseOf } from './subjects.ts'
import { taskWarning } from './unknown-task.ts'

type Given = Flags & { entity?: string[]; task?: string; key?: string; all?: true; force?: true }

export function register(program: Command): void {
  storeCommand(program, 'invalidate', 'stop entries from being served, in every process')
    .option('--entity <names...>', 'those that depend on any of these')
    .option('--task <name>', "this task's, and those built on them")
    .option('--key <key>', 'this one, and those built on it')
    .option('--all', 'all of them')
    .option('--tenant <name>', 'in this tenant alone (default: every tenant, and shared entries)')
    .option('--force', 'with a whole --key that the store no longer holds')
    .allowExcessArguments()
    .action(run)
}

function run(flags: Given, { args }: Command): Promise<void> {
  const { entity, task, key, all, tenant } = flags
  const given = Object.entries({ entity, task, key, all }).filter(([, value]) => value !== undefined)
  checkOption(
    given.length === 1 && args.length === 0,
    'What to invalidate',
    'exactly one of --entity NAME, --task NAME, --key KEY and --all',
  )
  return withCache(flags, async (cache) => {
    const whose = await whoseOf(cache, flags)
    const target =
      key === undefined ? (Object.fromEntries(given) as InvalidationTarget) : await keyed(cache, whose, key, flags)
    await (tenant === undefined ? cache.admin.invalidate(target) : cache.invalidate({ tenant }, target))
    const what = entity?.join(', ') ?? (all ? 'everything' : Object.entries(target).flat().join(' '))
    const where = tenant === undefined ? 'every tenant and among shared entries' : `tenant ${tenant}`
    const warning = task === undefined ? undefined : await taskWarning(cache, whose, task)
    await printResult(flags, { invalidated: target, tenant, warning }, () => [`Invalidated ${what} in ${where}.`])
    if (warning) process.stderr.write(`Warning: ${safeText(warning.message)}\n`)
  })
}

/** A key that the store lacks is more likely mistyped than evicted, though a parent could still rest on it. */
async function keyed(cache: Cache, whose: Whose, start: string, flags: Given): Promise<{ key: string }> {
  const key = await keyFrom(cache, whose, start)
  if (flags.force) return { key }
  await cache.admin.entry(whose, key).catch((error) => {
    if (!hasCode(error, 'not_found')) throw error
    throw new SameworldError('not_found', `No entry has the key ${key}. If it was evicted, add --force.`)
  })
  return { key }
}
