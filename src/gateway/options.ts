/** What `createGateway` takes. The config file is the same, less functions and secrets. */

import { z } from 'zod'
import { parseDuration } from '../base/duration.ts'
import { messageOf } from '../base/errors.ts'
import type { FetchRules } from '../llm/fetch/options.ts'
import { parseSize } from '../stores/eviction/budgets.ts'
import { checked } from './checked.ts'
import { KEY_HEADERS } from './identity/credentials.ts'
import type { Log } from './log.ts'

/** `sample`, `varyBy` and the size limit have no meaning for a route, or are the gateway's own. */
const RULES = [
  'task',
  'entities',
  'versions',
  'ttl',
  'cacheVariety',
  'ignoreHeaders',
  'prices',
  'prefix',
  'prefixRules',
  'economics',
  'audit',
] as const

export type Rules = Pick<FetchRules, (typeof RULES)[number]>

const parsedBy = (parse: (given: number | string, subject: string) => number) =>
  z.union([z.number(), z.string()]).transform((given, context) => {
    try {
      return parse(given, 'It')
    } catch (error) {
      context.addIssue(messageOf(error))
      return z.NEVER
    }
  })

export const duration = parsedBy(parseDuration)

/** Timers take no longer. */
const timeout = duration.pipe(
  z
    .number()
    .min(1)
    .max(2 ** 31 - 10_000),
)

// The cached fetch checks their values.
const rules = Object.fromEntries(RULES.map((name) => [name, z.unknown().optional()])) as unknown as {
  [Name in keyof Rules]-?: z.ZodOptional<z.ZodType<Rules[Name], Rules[Name]>>
}

const url = z
  .url({ protocol: /^https?$/, error: 'Give a URL that starts with http:// or https://', abort: true })
  .refine((text) => !/[?#@]/.test(text), 'Give the URL without a query or credentials')

export const upstreamOptions = z.strictObject({
  /** What `/NAME` maps to. */
  url: url.optional(),
  /** The API that it speaks. */
  provider: z.enum(['openai', 'anthropic', 'gemini']).optional(),
  /** The provider's key, for the gateway to hold. Clients then send tokens. */
  key: z
    .string()
    .regex(/^[!-~]+$/, 'Give a key of ASCII characters, with no spaces')
    .optional(),
  /** Clients send tokens though no key is held, as for a server that takes none. */
  tokens: z.literal(true).optional(),
  /** The header that carries the key. */
  keyHeader: z.enum(KEY_HEADERS).optional(),
  /** Further routes that tokens reach, such as `GET /v1/batches/*`. */
  allow: z
    .array(z.string().regex(/^[A-Z]+ \/[^\s*]*\*?$/, "Give a method and a path, as in 'GET /v1/files/*'"))
    .optional(),
  /** Lets tokens' requests name what the provider stores for the account, which is then all tenants'. */
  serverState: z.boolean().optional(),
  /** Where listing models checks a client's key. */
  modelsPath: z.string().startsWith('/').optional(),
  acceptFor: duration.optional(),
})

export const upstreamsOf = <Options extends z.ZodType>(options: Options) =>
  z.record(
    z.string().regex(/^(?!(api|assets|healthz|metrics)$)[a-z][a-z0-9-]{0,39}$/),
    z.preprocess((given) => (typeof given === 'string' ? { url: given } : given), options.nullable()),
    { error: ({ code }) => (code === 'invalid_key' ? BAD_NAME : undefined) },
  )

const BAD_NAME = "An upstream's name has small letters, digits and dashes, and is not api, assets, healthz or metrics"

export const settings = z.strictObject({
  upstreams: upstreamsOf(upstreamOptions).default({}),
  /** For every route. */
  rules: z.strictObject(rules).default({}),
  /** The first whose `path` fits adds its rules. A final `*` stands for any ending. */
  routes: z
    .array(z.strictObject({ path: z.string().regex(/^\/[^*?]*\*?$/), cache: z.boolean().optional(), ...rules }))
    .default([]),
  /** How long a client's key earns hits after its provider last accepted it. */
  acceptFor: duration.prefault('5m'),
  maxBodyBytes: parsedBy(parseSize).prefault('32MB'),
  /** For a request's body to arrive. */
  bodyTimeout: timeout.prefault('30s'),
  /** For the upstream's headers to arrive. */
  upstreamTimeout: timeout.prefault('10m'),
  /** Without one, nobody is the operator. */
  operatorToken: z.string().optional(),
  /** Names by which it is reached, besides `localhost` and IP addresses. `*` stands for any. */
  hosts: z.array(z.string().regex(/^(\*|[\w.-]+)$/, 'Give a name with no scheme or port')).optional(),
})

const aFunction = <T>() => z.custom<T>((given) => typeof given === 'function', 'Give a function').optional()

const options = settings.extend({
  /** Gets one record for each request, and for each failure. */
  log: aFunction<Log>(),
  /** Calls the upstreams. */
  fetch: aFunction<(url: string, init: RequestInit) => Promise<Response>>(),
})

export type UpstreamOptions = z.input<typeof upstreamOptions>

export type GatewayOptions = Omit<z.input<typeof options>, 'upstreams'> & {
  /** By name, beside `openai`, `anthropic` and `gemini`. `null` removes one. */
  readonly upstreams?: Readonly<Record<string, string | UpstreamOptions | null>> | undefined
}

export type Settings = z.output<typeof options>

export const settingsOf = (given: GatewayOptions) => checked(options, given, 'createGateway()')

/** `pattern` is a path, or the start of one and `*`. */
export const fits = (pattern: string, path: string) =>
  pattern.endsWith('*') ? path.startsWith(pattern.slice(0, -1)) : path === pattern
