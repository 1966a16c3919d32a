/** The config file: the gateway's options, with keys named by their environment variables, and the cache's own. */

import { z } from 'zod'
import { MODES } from '../base/choices.ts'
import { SameworldError } from '../base/errors.ts'
import { parseExactly } from '../base/parse-json.ts'
import { checked } from './checked.ts'
import { duration, type GatewayOptions, settings, upstreamOptions, upstreamsOf } from './options.ts'

const size = z.union([z.number(), z.string()]).optional()

const file = settings.extend({
  upstreams: upstreamsOf(upstreamOptions.omit({ key: true }).extend({ keyEnv: z.string().min(1).optional() })).default(
    {},
  ),
  mode: z.enum(MODES).optional(),
  /** Joins every key. */
  version: z.json().optional(),
  retention: duration.optional(),
  /** Of the store in `--dir`. */
  maxBytes: size,
  maxBytesPerTenant: size,
  /** How long requests under way may take to finish, at shutdown. */
  drainFor: duration.prefault('30s'),
  log: z.enum(['info', 'warn', 'error', 'off']).default('info'),
})

export type Config = z.output<typeof file>

export function configOf(text: string, name: string): Config {
  let given: unknown
  try {
    given = parseExactly(text.replace(/^\uFEFF/, ''))
  } catch (error) {
    // The parser's own message quotes the file, which may hold the operator's token.
    const position = /position (\d+)/.exec(String(error))?.[1]
    const where = position ? `, at line ${text.slice(0, Number(position)).split('\n').length}` : ''
    const fix = 'Give one object, with names in double quotes, and no comments or final commas'
    throw new SameworldError('invalid_config', `${name} is not JSON${where}. ${fix}.`)
  }
  return checked(file, given, name, 'invalid_config')
}

/** With `urls` from the command line laid over them. Replaying needs no keys. */
export function upstreamsIn(
  { upstreams, mode }: Config,
  urls: Readonly<Record<string, string>>,
  environment: Readonly<Record<string, string | undefined>>,
): GatewayOptions['upstreams'] {
  checked(upstreamsOf(upstreamOptions), urls, '--upstream')
  const merged = { ...upstreams }
  for (const [name, url] of Object.entries(urls)) merged[name] = { ...upstreams[name], url }
  return Object.fromEntries(
    Object.entries(merged).map(([name, given]) => {
      if (given?.keyEnv === undefined) return [name, given]
      const { keyEnv, ...rest } = given
      const key = environment[keyEnv]?.trim() || undefined
      if (key !== undefined || mode === 'replay') return [name, { ...rest, key, tokens: true }]
      throw new SameworldError('invalid_config', `The variable that keyEnv of upstream '${name}' names is not set.`)
    }),
  )
}
