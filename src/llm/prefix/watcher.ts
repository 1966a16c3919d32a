import { LRUCache } from 'lru-cache'
import { hasCode } from '../../base/errors.ts'
import type { PrefixBreakEvent } from '../../base/provider-events.ts'
import type { Prices } from '../prices.ts'
import type { Api, Provider, Usage } from '../providers/types.ts'
import { Breaks } from './breaks.ts'
import { lostUsdOf } from './divergence.ts'
import { outlineOf } from './outline.ts'
import { createPrefixPlanner } from './planner.ts'
import { isPromptApi, readPrompt } from './request.ts'
import { createRuleBook, type RuleOverrides } from './rules.ts'
import { Sites } from './sites.ts'

/** One call that goes out to a provider. */
export interface PrefixCall {
  readonly tenant: string | undefined
  readonly task: string
  readonly provider: Provider
  readonly api: Api
  /** As the request names it, in its body or its URL. */
  readonly model: string | undefined
  /** As the caller wrote it, before planning. */
  readonly body: string
  /** When the call began, from `Date.now()`. A call that began before its tenant was forgotten leaves nothing behind. */
  readonly time: number
  /** Who bills for it, if not the provider. */
  readonly seller?: string | undefined
}

/** All that a proxy does about the provider's prompt cache. No body, however odd, makes it throw. */
export interface PrefixWatcher {
  /** The body to send. Call it only for a request that does go out, since it is remembered as sent. */
  plan(call: PrefixCall): string
  /** Gives an event when the prefix keeps breaking. */
  observe(call: PrefixCall, usage: Usage, prices?: Prices): PrefixBreakEvent | undefined
  forget(tenant: string | undefined): void
}

const KEPT_CHARS = 32_000_000
const EMPTY_SITE_CHARS = 4000
const FORGOTTEN_TENANTS = 10_000

export function createPrefixWatcher(options: { readonly rules?: RuleOverrides | undefined } = {}): PrefixWatcher {
  const planner = createPrefixPlanner(options)
  const rulesOf = createRuleBook(options.rules)
  const sites = new Sites<Breaks>(KEPT_CHARS, EMPTY_SITE_CHARS)
  const forgottenAt = new LRUCache<string, number>({ maxSize: FORGOTTEN_TENANTS, sizeCalculation: () => 1 })
  const isForgotten = ({ tenant = '', time }: PrefixCall) =>
    time <= (forgottenAt.get(tenant) ?? Number.NEGATIVE_INFINITY)

  function breakIn(call: PrefixCall, usage: Usage, prices: Prices | undefined): PrefixBreakEvent | undefined {
    const { tenant, task, api, model = '', body, time } = call
    if (!isPromptApi(api) || isForgotten(call)) return undefined
    const rules = rulesOf(model, api)
    // By the provider's own count, so short prompts, which are most, are not even parsed.
    const prompt = rules && usage.inputTokens >= rules.minTokens && readPrompt(body, { api, model })
    if (!prompt) return undefined
    const outline = outlineOf(prompt, rules)
    const readShare = usage.readTokens / (usage.inputTokens || 1)
    const add = (breaks: Breaks) => breaks.add(outline, body.length, readShare, rules, time)
    const found = sites.use(tenant, [task, api, model], () => new Breaks(), add)
    if (!found) return undefined
    const { cause, path, message, lostTokens } = found
    const lostUsd = prices && lostUsdOf(lostTokens, outline, call.seller ?? call.provider, prices)
    return { type: 'prefix_break', tenant, task, cause, path, message, lostTokens, lostUsd }
  }

  return {
    plan(call) {
      const { tenant, task, api, model, body, time } = call
      if (!isPromptApi(api) || isForgotten(call)) return body
      return ifReadable(() => planner.plan(body, { tenant, task, api, model, time }).request) ?? body
    },

    observe: (call, usage, prices) => ifReadable(() => breakIn(call, usage, prices)),

    forget(tenant) {
      planner.forget(tenant)
      sites.forget(tenant)
      forgottenAt.set(tenant ?? '', Date.now())
    },
  }
}

/** A body that cannot be read is the provider's to refuse. */
function ifReadable<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch (error) {
    if (hasCode(error, 'invalid_option', 'input_too_large')) return undefined
    throw error
  }
}
