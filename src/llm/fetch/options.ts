import { type Duration, parseDuration } from '../../base/duration.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import type { TaskEconomics } from '../../engine/task.ts'
import { captureKeyed } from '../../key/keyable.ts'
import { checkLabels } from '../../tenancy/authorizer.ts'
import { createRuleBook, type RuleOverrides } from '../prefix/rules.ts'
import { checkPrices, type PriceOverrides } from '../price-overrides.ts'

export interface FetchRules {
  /** The upstream. Defaults to the global `fetch` as it is now, so the result may replace the global. */
  readonly fetch?: ((input: string | URL | Request, init?: RequestInit) => Promise<Response>) | undefined
  /** Names the call site for `authorize`, statistics and invalidation. Defaults to the API, such as `openai.chat`. */
  readonly task?: string | undefined
  /** Things whose invalidation ends these answers. */
  readonly entities?: readonly string[] | undefined
  /** Named values that join the key. */
  readonly versions?: Readonly<Record<string, unknown>> | undefined
  /** Keeps repeats of one request apart. A request with a sample is cached even if it asks for variety. */
  readonly sample?: number | undefined
  /** Defaults to 24 hours. */
  readonly ttl?: Duration | undefined
  /** Caller fields that join the key. */
  readonly varyBy?: readonly string[] | undefined
  /** Also caches requests with a temperature above 0 and no seed, or with `n` above 1. */
  readonly cacheVariety?: boolean | undefined
  /** Headers of your own that do not change the answer. Any other unknown header is keyed. */
  readonly ignoreHeaders?: readonly string[] | undefined
  /** A larger request passes through. Defaults to 32 MiB. */
  readonly maxBodyBytes?: number | undefined
  readonly prices?: PriceOverrides | undefined
  /** `auto` adds markers for the provider's prompt cache to what goes upstream. */
  readonly prefix?: 'auto' | 'measure' | undefined
  /** Adds models to the prefix layer's rules, or corrects them. */
  readonly prefixRules?: RuleOverrides | undefined
  readonly economics?: TaskEconomics | undefined
  /** The share of hits to ask upstream again in the background, to measure how many are stale. */
  readonly audit?: number | undefined
}

/** Those that the AI SDK middleware takes too. */
export const COMMON_RULES = [
  'task',
  'entities',
  'versions',
  'sample',
  'ttl',
  'varyBy',
  'cacheVariety',
  'ignoreHeaders',
  'prices',
  'economics',
  'audit',
] as const

export const RULE_NAMES = [...COMMON_RULES, 'fetch', 'maxBodyBytes', 'prefix', 'prefixRules']

export type Settings = ReturnType<typeof settingsOf>

export const LONGEST_TASK_NAME = 200

export const isTaskName = (name: unknown) =>
  typeof name === 'string' && name.trim() !== '' && name.length <= LONGEST_TASK_NAME

export function settingsOf(rules: FetchRules) {
  checkOptions(rules, RULE_NAMES, 'cachedFetch()')
  const {
    fetch = globalThis.fetch,
    task,
    entities = [],
    versions,
    sample,
    ttl = '24h',
    varyBy,
    economics,
    audit,
  } = rules
  const { cacheVariety = false, ignoreHeaders = [], maxBodyBytes = 32 * 2 ** 20, prices, prefix = 'measure' } = rules
  checkOption(typeof fetch === 'function', 'fetch', 'a function')
  checkOption(task === undefined || isTaskName(task), 'task', `a name of up to ${LONGEST_TASK_NAME} characters`)
  for (const [option, list] of Object.entries({ entities, ignoreHeaders })) {
    checkOption(Array.isArray(list), option, 'a list of names')
    checkLabels(list, `The names in ${option}`)
  }
  const isTable = typeof versions === 'object' && versions !== null && !Array.isArray(versions)
  const isDefined = isTable && Object.values(versions).every((value) => value !== undefined)
  checkOption(versions === undefined || isDefined, 'versions', 'an object of named values, with null for none')
  checkOption(
    sample === undefined || (Number.isSafeInteger(sample) && sample >= 0),
    'sample',
    'a whole number, 0 or more',
  )
  checkOption(typeof cacheVariety === 'boolean', 'cacheVariety', 'true or false')
  checkOption(Number.isSafeInteger(maxBodyBytes) && maxBodyBytes > 0, 'maxBodyBytes', 'a whole number above 0')
  checkOption(prefix === 'auto' || prefix === 'measure', 'prefix', "'auto' or 'measure'")
  if (prices !== undefined) checkPrices(prices)
  if (rules.prefixRules !== undefined) createRuleBook(rules.prefixRules)
  return {
    fetch,
    task,
    entities: [...new Set(entities)].sort(),
    versions: captureKeyed(versions, 'versions').value,
    sample,
    cacheVariety,
    ignoreHeaders: new Set(ignoreHeaders.map((name) => name.toLowerCase())),
    maxBodyBytes,
    prices: structuredClone(prices),
    prefix,
    prefixRules: structuredClone(rules.prefixRules),
    /** What every task of this `cachedFetch` is defined with. */
    definition: { ttl: parseDuration(ttl, 'ttl'), varyBy, economics, audit },
  }
}
