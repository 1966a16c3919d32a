import { type Duration, parseDuration } from '../../base/duration.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import type { Api, Provider } from '../providers/types.ts'
import { idealRules, prefixRules, providerOf } from './models.ts'

export type PromptApi = Exclude<Api, 'completions' | 'embeddings'>
export type Section = 'tools' | 'system' | 'messages'

export interface Lifetime {
  /** As the provider spells it in a marker. */
  readonly ttl: Duration
  /** The price of a written token, as a multiple of the input price. */
  readonly write: number
  /** Set when only one API offers it. */
  readonly only?: PromptApi
}

/** How one model's prompt cache works. */
export interface PrefixRules {
  readonly provider: Provider
  /** The day on which the figures were checked. */
  readonly asOf: string
  /** Set where the provider's figures were not found, and those of the model before stand in. */
  readonly assumed?: boolean
  /** A shorter prefix is not cached. */
  readonly minTokens: number
  /** Markers that one request may write. With 0 the provider caches by itself, at every `interval`. */
  readonly maxMarkers: number
  /** How many places before a marker are searched for an entry: blocks on Anthropic, message ends on OpenAI. */
  readonly lookback: number
  /** Reads are rounded down to a multiple of this many tokens. */
  readonly interval: number
  /** The default, then at most one that is longer. */
  readonly lifetimes: readonly [Lifetime, Lifetime?]
  /** The price of a read token, as a multiple of the input price. */
  readonly read: number
  /** Request fields whose change breaks the prefix, under the section from which it breaks. The model always does. */
  readonly breaks: Readonly<Partial<Record<Section, readonly string[]>>>
  /** This model's tokens for each token of OpenAI's o200k encoding. */
  readonly tokenScale: number
  /** Tokens assumed for an image. */
  readonly imageTokens: number
  /** Tokens of hidden instructions that the provider adds to a request with tools. */
  readonly toolUseTokens: number
}

/** By model name. Each starts from the built-in rules of that model, or of the one that `like` names. */
export type RuleOverrides = Readonly<Record<string, Partial<PrefixRules> & { readonly like?: string }>>

export interface Term extends Lifetime {
  readonly ms: number
}

/** A model's rules as they hold on one API. */
export interface ApiRules extends PrefixRules {
  readonly terms: readonly [Term, ...Term[]]
}

export type RuleBook = (model: string, api?: PromptApi) => ApiRules | undefined

export function createRuleBook(overrides: RuleOverrides = {}): RuleBook {
  checkOption(typeof overrides === 'object' && overrides !== null, 'rules', 'an object of rules by model name')
  const table = new Map(Object.entries(prefixRules))
  for (const [model, override] of Object.entries(overrides)) {
    const where = `rules['${model}']`
    checkOptions(override, [...Object.keys(idealRules), 'assumed', 'like'], where)
    const base = find(table, override.like ?? model)
    checkOption(base !== undefined, `${where}.like`, "a known model to start from, such as 'claude-sonnet-4-6'")
    table.set(model, checked({ ...base, ...override }, where))
  }
  const resolved = new Map<PrefixRules, Partial<Record<PromptApi | 'any', ApiRules>>>()
  return (model, api) => {
    const rules = find(table, model)
    // A Claude model behind an OpenAI-style API follows the rules of whoever translates for it.
    if (!rules || (api && rules.provider !== providerOf(api))) return undefined
    const byApi = resolved.get(rules) ?? {}
    resolved.set(rules, byApi)
    byApi[api ?? 'any'] ??= onApi(rules, api)
    return byApi[api ?? 'any']
  }
}

export function onApi(rules: PrefixRules, api?: PromptApi): ApiRules {
  const term = (lifetime: Lifetime): Term => ({ ...lifetime, ms: parseDuration(lifetime.ttl, 'ttl') })
  const [usual, longer] = rules.lifetimes
  const offered = longer && (longer.only === undefined || longer.only === api)
  return { ...rules, terms: offered ? [term(usual), term(longer)] : [term(usual)] }
}

const LONGEST_NAME = 200

function find(table: ReadonlyMap<string, PrefixRules>, model: string): PrefixRules | undefined {
  if (typeof model !== 'string' || model.length > LONGEST_NAME) return undefined
  let name = model.replace(/^(models\/|ft:)/, '')
  while (!table.has(name)) {
    const cut = Math.max(name.lastIndexOf('-'), name.lastIndexOf('@'), name.lastIndexOf(':'))
    if (cut < 0) return undefined
    const dropped = name.slice(cut + 1)
    name = name.slice(0, cut)
    // In claude-opus-5-9 the 9 is a version, not a variant of claude-opus-5.
    if (table.has(name) && /^\d\d?$/.test(dropped)) return undefined
  }
  return table.get(name)
}

function checked(rules: PrefixRules, where: string): PrefixRules {
  const { provider, lifetimes, breaks } = rules
  checkOption(['openai', 'anthropic', 'gemini'].includes(provider), `${where}.provider`, 'openai, anthropic or gemini')
  for (const name of ['minTokens', 'maxMarkers', 'lookback', 'read', 'imageTokens', 'toolUseTokens'] as const) {
    checkOption(Number.isFinite(rules[name]) && rules[name] >= 0, `${where}.${name}`, 'a number, 0 or more')
  }
  for (const name of ['interval', 'tokenScale'] as const) {
    checkOption(Number.isFinite(rules[name]) && rules[name] > 0, `${where}.${name}`, 'a number above 0')
  }
  checkOption(provider !== 'gemini' || rules.maxMarkers === 0, `${where}.maxMarkers`, '0, as Gemini has no markers')
  const expected = "one or two of { ttl, write }, the shorter first, such as [{ ttl: '5m', write: 1.25 }]"
  checkOption(Array.isArray(lifetimes) && [1, 2].includes(lifetimes.length), `${where}.lifetimes`, expected)
  let shorter = 0
  for (const lifetime of lifetimes) {
    checkOptions(lifetime, ['ttl', 'write', 'only'], `${where}.lifetimes`)
    const { ttl, write } = lifetime as Lifetime
    const ms = parseDuration(ttl, `${where}.lifetimes.ttl`)
    checkOption(ms > shorter && Number.isFinite(write) && write >= 0, `${where}.lifetimes`, expected)
    shorter = ms
  }
  checkOptions(breaks, ['tools', 'system', 'messages'], `${where}.breaks`)
  const areNames = (fields: unknown) => Array.isArray(fields) && fields.every((field) => typeof field === 'string')
  checkOption(Object.values(breaks).every(areNames), `${where}.breaks`, 'lists of field names')
  return rules
}
