import { checkOption, checkOptions } from '../../base/options.ts'
import { idealRules } from './models.ts'
import { type Outline, outlineOf, type Point } from './outline.ts'
import { checkSender, Histories, PLAN_OPTIONS, type PlanOptions } from './planner.ts'
import { type Placement, type PrefixUsage, ProviderCache, placementOf } from './provider-cache.ts'
import { readPrompt } from './request.ts'
import { RollingHash } from './rolling-hash.ts'
import { type ApiRules, createRuleBook, onApi, type RuleOverrides } from './rules.ts'

const STRATEGIES = ['as_sent', 'none', 'automatic', 'planned'] as const

/** Whose markers count: the request's own, none, the provider's automatic one, or those that the planner would add. */
export type MarkerStrategy = (typeof STRATEGIES)[number]

export interface SimulatorOptions {
  /** `as_sent` by default. Models that take no markers are cached alike under all four. */
  readonly markers?: MarkerStrategy | undefined
  readonly rules?: RuleOverrides | undefined
  /** How many prefixes are held; the least recently used goes first. 200,000 by default. */
  readonly maxEntries?: number | undefined
}

export interface SendOptions extends PlanOptions {
  /** The provider's own count, if known. The estimates are scaled to it. */
  readonly inputTokens?: number | undefined
}

/** A prompt known only by its blocks, as in traces that hold no text. */
export interface HashedPrompt {
  readonly hashes: readonly (number | string)[]
  /** Tokens in each block. */
  readonly blockTokens: number
  /** Tokens in all, when the last block is not full. */
  readonly inputTokens?: number | undefined
}

export interface PrefixSimulator {
  /**
   * Sends a request, as an object or JSON text, in order of time. Tenants share nothing. Gives `undefined` for an
   * unknown model or anything that is not a prompt; `model: 'ideal'` takes any prompt, with no minimum or expiry.
   */
  send(request: unknown, options?: SendOptions): PrefixUsage | undefined
  /** Any run of blocks from the start can be read, free of write charges. `model` is `'ideal'` by default. */
  sendHashes(prompt: HashedPrompt, options?: Pick<PlanOptions, 'tenant' | 'time' | 'model'>): PrefixUsage | undefined
  /** The sum of all that was sent. */
  readonly total: PrefixUsage
}

const SEND_OPTIONS = [...PLAN_OPTIONS, 'inputTokens']
const isCount = (value: unknown) => Number.isFinite(value) && (value as number) >= 0

export function createPrefixSimulator(options: SimulatorOptions = {}): PrefixSimulator {
  checkOptions(options, ['markers', 'rules', 'maxEntries'], 'createPrefixSimulator')
  const { markers = 'as_sent', maxEntries = 200_000 } = options
  checkOption(STRATEGIES.includes(markers), 'markers', `one of ${STRATEGIES.join(', ')}`)
  checkOption(Number.isSafeInteger(maxEntries) && maxEntries > 0, 'maxEntries', 'a whole number above 0')
  const rulesOf = createRuleBook(options.rules)
  const ideal = onApi(idealRules)
  const cache = new ProviderCache(maxEntries)
  const histories = new Histories()
  const total = { inputTokens: 0, readTokens: 0, writtenTokens: 0, uncachedTokens: 0, cost: 0 }

  function counted(usage: PrefixUsage): PrefixUsage {
    total.inputTokens += usage.inputTokens
    total.readTokens += usage.readTokens
    total.writtenTokens += usage.writtenTokens
    total.uncachedTokens += usage.uncachedTokens
    total.cost += usage.cost
    return usage
  }

  function place(outline: Outline, rules: ApiRules, options: PlanOptions, now: number): Placement {
    if (markers === 'as_sent') return placementOf(outline, rules)
    if (markers === 'planned') return histories.placementFor(outline, rules, options, now)
    return { markers: [], automatic: markers === 'automatic' ? rules.terms[0] : undefined }
  }

  return {
    send(request, options = {}) {
      checkOptions(options, SEND_OPTIONS, 'send')
      checkSender(options)
      const { inputTokens, tenant, time = Date.now() } = options
      checkOption(inputTokens === undefined || isCount(inputTokens), 'inputTokens', 'a number, 0 or more')
      const prompt = readPrompt(request, options)
      const rules = prompt && (prompt.model === 'ideal' ? ideal : rulesOf(prompt.model, prompt.api))
      if (!prompt || !rules) return undefined
      const steps = rules.maxMarkers === 0 ? [] : undefined
      const outline = outlineOf(prompt, rules, { scope: tenant, steps })
      if (steps) return counted(cache.serveUnmarked(scaled(steps, inputTokens), rules, time))
      const placement = place(outline, rules, options, time)
      return counted(cache.serveMarked(scaled(outline.blocks, inputTokens), placement, rules, time))
    },

    sendHashes({ hashes, blockTokens, inputTokens }, options = {}) {
      checkOptions(options, ['tenant', 'time', 'model'], 'sendHashes')
      checkSender(options)
      checkOption(Array.isArray(hashes), 'hashes', 'a list of numbers or strings')
      checkOption(isCount(blockTokens), 'blockTokens', 'a number, 0 or more')
      const all = inputTokens ?? hashes.length * blockTokens
      checkOption(isCount(all), 'inputTokens', 'a number, 0 or more')
      const { model = 'ideal', tenant = '', time = Date.now() } = options
      const rules = model === 'ideal' ? ideal : rulesOf(model)
      if (!rules) return undefined
      const chain = new RollingHash().add(tenant).add(model)
      const steps = hashes.map((hash, nth) => ({
        hash: chain.add(String(hash)).value,
        tokens: Math.min(all, (nth + 1) * blockTokens),
      }))
      return counted(cache.serveUnmarked(steps, rules, time, all))
    },

    get total() {
      return { ...total }
    },
  }
}

function scaled<P extends Point>(points: readonly P[], inputTokens: number | undefined): readonly P[] {
  const estimated = points.at(-1)?.tokens
  if (inputTokens === undefined || !estimated) return points
  return points.map((point) => ({ ...point, tokens: Math.round((point.tokens * inputTokens) / estimated) }))
}
