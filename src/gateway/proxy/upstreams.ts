import { checkOption } from '../../base/options.ts'
import type { Provider } from '../../llm/providers/index.ts'
import type { Settings } from '../options.ts'

export interface Upstream {
  readonly name: string
  /** With no final slash. */
  readonly url: string
  readonly provider: Provider
  /** Whether clients send the gateway's tokens, and not keys of their own. */
  readonly takesTokens: boolean
  readonly key: string | undefined
  readonly keyHeader: string
  readonly allow: readonly string[]
  readonly serverState: boolean
  readonly modelsUrl: string
  /** Whether it is the provider itself, whose list of models is known to need a key. */
  readonly isOfficial: boolean
  readonly acceptFor: number
}

const PROVIDERS = {
  openai: { url: 'https://api.openai.com', keyHeader: 'authorization', version: '/v1' },
  anthropic: { url: 'https://api.anthropic.com', keyHeader: 'x-api-key', version: '/v1' },
  gemini: { url: 'https://generativelanguage.googleapis.com', keyHeader: 'x-goog-api-key', version: '/v1beta' },
} as const

export function upstreamsFrom(settings: Settings): Map<string, Upstream> {
  const upstreams = new Map<string, Upstream>()
  const all: Settings['upstreams'] = { openai: {}, anthropic: {}, gemini: {}, ...settings.upstreams }
  for (const [name, given] of Object.entries(all)) {
    if (given === null) continue
    const named = Object.hasOwn(PROVIDERS, name) ? (name as Provider) : undefined
    const provider = given.provider ?? named ?? 'openai'
    const usual = PROVIDERS[provider]
    checkOption(Boolean(given.url ?? given.provider ?? named), `The url of upstream '${name}'`, 'given')
    const url = new URL(given.url ?? usual.url).href.replace(/\/+$/, '')
    const takesTokens = given.key !== undefined || given.tokens === true
    const isLimited = given.allow !== undefined || given.serverState !== undefined
    checkOption(takesTokens || !isLimited, `Upstream '${name}'`, 'given a key, for `allow` or `serverState` to apply')
    upstreams.set(name, {
      name,
      url,
      provider,
      takesTokens,
      key: given.key,
      keyHeader: given.keyHeader ?? usual.keyHeader,
      allow: given.allow ?? [],
      serverState: given.serverState ?? false,
      modelsUrl: url + (given.modelsPath ?? `${endsInVersion(url) ? '' : usual.version}/models`),
      isOfficial: url === usual.url && given.modelsPath === undefined,
      acceptFor: given.acceptFor ?? settings.acceptFor,
    })
  }
  return upstreams
}

export const endsInVersion = (url: string) => /\/v\d\w*$/.test(url)

export const keyHeaderOf = ({ keyHeader }: Upstream, key: string) => ({
  [keyHeader]: keyHeader === 'authorization' ? `Bearer ${key}` : key,
})

/** The ways in which a client may have sent its key. Anthropic's SDKs differ: some send it as a bearer. */
export const carriersOf = (upstream: Upstream, key: string): Record<string, string>[] => [
  keyHeaderOf(upstream, key),
  ...(upstream.keyHeader === 'authorization' ? [] : [{ authorization: `Bearer ${key}` }]),
]
