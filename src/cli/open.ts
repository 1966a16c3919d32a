/** The options that name a store, and the cache over it. */
import { type Command, Option } from 'commander'
import type { Cache, CacheOptions } from '../cache.ts'
import type { Store } from '../stores/types.ts'
import { masterKeyOf } from './secrets.ts'

export interface StoreFlags {
  readonly dir: string
  readonly store?: string
  readonly masterKeyFile?: string
}

/** Flags of a command that `storeCommand` made. */
export interface Flags extends StoreFlags {
  readonly json?: boolean
  readonly tenant?: string
  readonly shared?: boolean
}

export function withStoreOptions(command: Command): Command {
  return command
    .option('--dir <path>', 'the directory that was given to disk()', '.sameworld')
    .addOption(new Option('--store <url>', 'a redis:// or postgres:// URL, in place of a directory').conflicts('dir'))
    .option('--master-key-file <path>', 'holds the master key, in place of SAMEWORLD_MASTER_KEY')
}

export function storeCommand(program: Command, name: string, description: string): Command {
  return withStoreOptions(program.command(name).description(description).optionsGroup('Store:'))
    .optionsGroup('Options:')
    .option('--json', 'print JSON')
}

export function withOwnerOptions(command: Command): Command {
  return command
    .option('--tenant <name>', 'this tenant alone')
    .addOption(new Option('--shared', 'shared entries alone').conflicts('tenant'))
}

/** Unless `create` is set, a directory that holds no store is an error. */
export async function openStore(flags: StoreFlags, create = false): Promise<Store> {
  if (flags.store !== undefined) return (await import('../stores/from-url.ts')).storeFromUrl(flags.store)
  return (await import('../stores/disk/index.ts')).disk(flags.dir, { create })
}

/** Whoever can run the command has the store and its key, so every caller is admitted. */
export async function withCache<T>(
  flags: StoreFlags,
  use: (cache: Cache) => Promise<T>,
  options: CacheOptions = {},
): Promise<T> {
  const masterKey = await masterKeyOf(flags)
  const [{ createCache }, store] = await Promise.all([import('../cache.ts'), options.store ?? openStore(flags)])
  const cache = createCache({ authorize: () => true, masterKey, ...options, store })
  return use(cache).finally(cache.close)
}
