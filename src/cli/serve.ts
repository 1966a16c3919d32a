import { readFile } from 'node:fs/promises'
import { type Command, InvalidArgumentError, Option } from 'commander'
import { MODES } from '../base/choices.ts'
import { checkOption } from '../base/options.ts'
import type { Config } from '../gateway/config.ts'
import { endsInVersion, type Upstream } from '../gateway/proxy/upstreams.ts'
import type { Store } from '../stores/types.ts'
import { fileError } from './file-error.ts'
import {
  hostsFor,
  type ListenFlags,
  listenOn,
  OPERATOR_TOKEN,
  operatorTokenOf,
  signInLine,
  untilStopped,
  withListenOptions,
} from './listen.ts'
import { openStore, type StoreFlags, withCache, withStoreOptions } from './open.ts'
import { logTo } from './output/log.ts'

interface ServeFlags extends StoreFlags, ListenFlags {
  readonly upstream?: Readonly<Record<string, string>>
  readonly mode?: Config['mode']
  readonly config?: string
}

export function register(program: Command): void {
  const command = program.command('serve').description("cache any client's model calls, behind one base URL")
  withListenOptions(withStoreOptions(command), 4100)
    .option('--upstream <name=url>', 'the origin that /NAME maps to; may be repeated', addUpstream)
    .addOption(new Option('--mode <mode>', "the cache's mode").choices(MODES))
    .option('--config <file>', 'a JSON file of upstreams, limits and rules for each route')
    .addHelpText('after', `\nThe operator's token is read from ${OPERATOR_TOKEN}, or else made for the run.`)
    .action(run)
}

function addUpstream(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, url] = /^([^=]+)=(.+)$/.exec(text) ?? []
  if (name && url) return { ...earlier, [name]: url }
  throw new InvalidArgumentError('Give NAME=URL, as in ollama=http://127.0.0.1:11434.')
}

async function run(flags: ServeFlags): Promise<void> {
  const [{ configOf, upstreamsIn }, { createGateway, proxyOf }, { patientFetch }] = await Promise.all([
    import('../gateway/config.ts'),
    import('../gateway/app.ts'),
    import('../gateway/patient-fetch.ts'),
  ])
  const read = configOf(await configText(flags.config), flags.config ?? 'The config')
  const config = { ...read, mode: flags.mode ?? read.mode }
  const { mode, version, retention, maxBytes, maxBytesPerTenant, drainFor, log, ...given } = config
  const options = {
    ...given,
    upstreams: upstreamsIn(config, flags.upstream ?? {}, process.env),
    hosts: given.hosts ?? hostsFor(flags.host),
    operatorToken: await operatorTokenOf(given.operatorToken),
    fetch: patientFetch(given.upstreamTimeout),
    log: log === 'off' ? undefined : logTo(process.stdout, log),
  }
  const store = await storeOf(flags, { maxBytes, maxBytesPerTenant })
  await withCache(
    flags,
    async (cache) => {
      const gateway = createGateway(cache, options)
      await gateway.ready()
      const stopped = untilStopped()
      const { url, close } = await listenOn(gateway, flags)
      const lines = [
        `sameworld is listening on ${url}. Give a client one of these:`,
        '',
        ...[...(proxyOf(gateway)?.targets.upstreams.values() ?? [])].map(
          (upstream) => `  ${lineToPaste(url, upstream)}`,
        ),
        '',
        signInLine(url, options.operatorToken, given.operatorToken),
      ]
      process.stderr.write(`${lines.join('\n')}\n`)
      await stopped
      process.stderr.write('Finishing the requests under way. A second signal ends them.\n')
      await close(drainFor)
    },
    { store, mode, version, retention: retention === undefined ? undefined : () => retention },
  )
}

async function configText(file: string | undefined): Promise<string> {
  if (file === undefined) return '{}'
  return readFile(file, 'utf8').catch((cause) => Promise.reject(fileError(`The config ${file} cannot be read`, cause)))
}

async function storeOf(flags: StoreFlags, budgets: Pick<Config, 'maxBytes' | 'maxBytesPerTenant'>): Promise<Store> {
  if (flags.store === undefined) return (await import('../stores/disk/index.ts')).disk(flags.dir, budgets)
  const isUnset = Object.values(budgets).every((budget) => budget === undefined)
  checkOption(isUnset, 'maxBytes and maxBytesPerTenant', 'left out with --store: they limit a directory')
  return openStore(flags, true)
}

const BASE_URLS: Record<string, string> = {
  openai: 'OPENAI_BASE_URL',
  anthropic: 'ANTHROPIC_BASE_URL',
  gemini: 'GOOGLE_GEMINI_BASE_URL',
}

function lineToPaste(gateway: string, { name, url, provider, takesTokens }: Upstream) {
  // OpenAI's clients take the version as part of the base URL, and the upstream's URL may have it already.
  const version = provider === 'openai' && !endsInVersion(url) ? '/v1' : ''
  const line = `export ${BASE_URLS[provider]}=${gateway}/${name}${version}`
  return takesTokens ? `${line}  # with a key from: sameworld token create TENANT` : line
}
