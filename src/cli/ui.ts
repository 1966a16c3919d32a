import type { Command } from 'commander'
import {
  hostsFor,
  type ListenFlags,
  listenOn,
  operatorTokenOf,
  signInLine,
  untilStopped,
  withListenOptions,
} from './listen.ts'
import { type StoreFlags, withCache, withStoreOptions } from './open.ts'
import { printLines } from './print.ts'

export function register(program: Command): void {
  const command = program.command('ui').description('serve the dashboard over a store')
  withListenOptions(withStoreOptions(command.optionsGroup('Store:')).optionsGroup('Options:'), 4101).action(run)
}

async function run(flags: StoreFlags & ListenFlags): Promise<void> {
  const [operatorToken, { createApi }, { dashboard }] = await Promise.all([
    operatorTokenOf(),
    import('../gateway/api/index.ts'),
    import('../gateway/dashboard/index.ts'),
  ])
  await withCache(flags, async (cache) => {
    // One read, so that a missing store or a wrong master key is told here and not on the page.
    for await (const _ of cache.admin.entries({ all: true })) break
    const app = dashboard().route('/', createApi(cache, { operatorToken, hosts: hostsFor(flags.host) }))
    const server = await listenOn(app, flags)
    const stopped = untilStopped()
    await printLines(signInLine(server.url, operatorToken), 'Press Ctrl+C to stop.')
    await stopped
    await server.close()
  })
}
