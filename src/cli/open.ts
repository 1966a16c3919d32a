/** The options that name a store, and the cache over it. */
import { isUtf8 } from 'node:buffer'
import { readFile } from 'node:fs/promises'
import { type Command, Option } from 'commander'
import type { Whose } from '../admin/viewer.ts'
import { messageOf, SameworldError } from '../base/errors.ts'
import { checkOption } from '../base/options.ts'
import type { Cache, CacheOptions } from '../cache.ts'
import type { Store } from '../stores/types.ts'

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

/** From a file, less its final line end, or else from the environment. Never from an argument, which others can see. */
export async function secretFrom(file: string | undefined, variable: string): Promise<string | Uint8Array | undefined> {
  if (file === undefined) {
    checkOption(process.env[variable] !== '', variable, 'a key, or unset; it is empty')
    return process.env[variable]
  }
  const bytes = await readFile(file).catch((cause) => {
    throw fileError(`The key file ${file} cannot be read`, cause)
  })
  // A file of random bytes may end in what looks like a line end.
  const secret = isUtf8(bytes) ? bytes.toString().replace(/^\uFEFF|\r?\n$/g, '') : bytes
  checkOption(secret.length > 0, `The key file ${file}`, 'a key; it is empty')
  return secret
}

export const masterKeyOf = (flags: StoreFlags) => secretFrom(flags.masterKeyFile, 'SAMEWORLD_MASTER_KEY')

export function fileError(what: string, cause: unknown): SameworldError {
  const isMissing = (cause as NodeJS.ErrnoException).code === 'ENOENT'
  const why = messageOf(cause).replace(/^[A-Z]+: |, \w+( '.*)?$/g, '')
  return new SameworldError(isMissing ? 'not_found' : 'invalid_option', `${what}: ${why}.`, { cause })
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

/** A misspelt tenant would otherwise look like an empty one. */
export async function checkTenantExists(cache: Cache, tenant: string | undefined): Promise<void> {
  if (tenant === undefined) return
  const engine = (await import('../cache.ts')).engineOf(cache)
  if (await engine.store.authority.clock(engine.scopes.of(tenant).id, [])) return
  throw new SameworldError('not_found', `This store has no tenant '${tenant}'. \`sameworld stats\` lists its tenants.`)
}

export async function whoseOf(cache: Cache, { tenant, shared }: Flags): Promise<Whose> {
  await checkTenantExists(cache, tenant)
  return tenant !== undefined ? { tenant } : shared ? { shared } : { all: true }
}

/** The one entry whose key starts with `start`, as `ls` shows it. A whole key is taken as it is. */
export async function keyFrom(
  cache: Cache,
  whose: Whose,
  start: string,
  otherwise?: (keyPrefix: string) => Promise<string[]>,
): Promise<string> {
  const keyPrefix = start.trim().toLowerCase()
  checkOption(
    /^[0-9a-f]{4,64}$/.test(keyPrefix),
    'A key',
    '4 to 64 of the characters 0-9 and a-f, as `sameworld ls` shows',
  )
  if (keyPrefix.length === 64) return keyPrefix
  const keys: string[] = []
  for await (const { key } of cache.admin.entries(whose, { keyPrefix, limit: 2 })) keys.push(key)
  if (keys.length === 0 && otherwise) keys.push(...(await otherwise(keyPrefix)))
  checkOption(keys.length < 2, 'The key', `longer: more than one starts with ${keyPrefix}`)
  if (keys[0] !== undefined) return keys[0]
  throw new SameworldError('not_found', `No entry's key starts with ${keyPrefix}. \`sameworld ls\` lists them.`)
}
