/** What the providers state of each model's prompt cache. */

import type { Provider } from '../providers/types.ts'
import type { PrefixRules, PromptApi } from './rules.ts'

const asOf = '2027-01-02'

const openaiAutomatic: PrefixRules = {
  provider: 'openai',
  asOf,
  minTokens: 1024,
  maxMarkers: 0,
  lookback: 0,
  interval: 128,
  lifetimes: [{ ttl: '30m', write: 1 }],
  read: 0.1,
  breaks: {
    tools: [
      'prompt_cache_key',
      'service_tier',
      'parallel_tool_calls',
      'reasoning_effort',
      'reasoning.effort',
      'verbosity',
      'text.verbosity',
    ],
    system: ['response_format', 'text.format'],
  },
  tokenScale: 1,
  imageTokens: 765,
  toolUseTokens: 0,
}

const openaiMarked: PrefixRules = {
  ...openaiAutomatic,
  maxMarkers: 4,
  lookback: 20,
  interval: 1,
  lifetimes: [
    { ttl: '30m', write: 1.25 },
    { ttl: '12h', write: 2.5, only: 'responses' },
  ],
}

const claude: PrefixRules = {
  provider: 'anthropic',
  asOf,
  minTokens: 1024,
  maxMarkers: 4,
  lookback: 20,
  interval: 1,
  lifetimes: [
    { ttl: '5m', write: 1.25 },
    { ttl: '1h', write: 2 },
  ],
  read: 0.1,
  breaks: { system: ['speed', 'output_config.format'], messages: ['tool_choice', 'thinking', 'output_config.effort'] },
  tokenScale: 1.1,
  imageTokens: 1500,
  toolUseTokens: 400,
}
const newerClaude: PrefixRules = { ...claude, minTokens: 512, tokenScale: 1.5 }

const gemini: PrefixRules = {
  provider: 'gemini',
  asOf,
  minTokens: 4096,
  maxMarkers: 0,
  lookback: 0,
  interval: 1,
  // Google states no lifetime for implicit caching.
  lifetimes: [{ ttl: '5m', write: 1 }],
  read: 0.1,
  breaks: { tools: ['cachedContent', 'toolConfig'] },
  tokenScale: 1,
  imageTokens: 1120,
  toolUseTokens: 0,
}

const each = (models: string, rules: PrefixRules) => Object.fromEntries(models.split(' ').map((name) => [name, rules]))

/** A name also covers its variants and snapshots (`gpt-5` covers `gpt-5-mini`), but never a later version. */
export const prefixRules: Readonly<Record<string, PrefixRules>> = Object.freeze({
  ...each('gpt-4o o1 o3-mini', { ...openaiAutomatic, read: 0.5 }),
  ...each('gpt-4.1 o3 o4-mini', { ...openaiAutomatic, read: 0.25 }),
  ...each('gpt-5 gpt-5.1 gpt-5.2 gpt-5.3 gpt-5.4', openaiAutomatic),
  ...each('gpt-5.5', { ...openaiAutomatic, interval: 2048 }),
  ...each('gpt-5.6 gpt-6 gpt-6.1', openaiMarked),
  ...each('gpt-6.1-sol gpt-6.1-terra', { ...openaiMarked, read: 0.05 }),
  ...each('gpt-6.2 gpt-6.3', { ...openaiMarked, assumed: true }),

  ...each('claude-3-5-sonnet claude-3-7-sonnet claude-opus-4 claude-opus-4-0 claude-opus-4-1', claude),
  ...each('claude-sonnet-4 claude-sonnet-4-0 claude-sonnet-4-5 claude-sonnet-4-6', claude),
  ...each('claude-3-5-haiku', { ...claude, minTokens: 2048 }),
  ...each('claude-opus-4-5 claude-opus-4-6 claude-haiku-4-5', { ...claude, minTokens: 4096 }),
  ...each('claude-opus-4-7 claude-mythos-preview', { ...newerClaude, minTokens: 2048 }),
  ...each('claude-opus-4-8 claude-sonnet-5', { ...newerClaude, minTokens: 1024 }),
  ...each('claude-opus-5 claude-haiku-5-5 claude-fable-5 claude-mythos-5', newerClaude),
  ...each('claude-opus-5-5 claude-sonnet-5-5', { ...newerClaude, read: 0.05 }),
  ...each('claude-fable-5-1 claude-mythos-5-1', { ...newerClaude, read: 0.025 }),
  ...each('claude-opus-5-6 claude-sonnet-5-6', { ...newerClaude, read: 0.05, assumed: true }),
  ...each('claude-fable-5-2 claude-mythos-5-2', { ...newerClaude, read: 0.025, assumed: true }),

  ...each('gemini-2.5', { ...gemini, minTokens: 2048, imageTokens: 258 }),
  ...each('gemini-3 gemini-3.1 gemini-3.5 gemini-3.6 gemini-3.7 gemini-3.8', gemini),
  ...each('gemini-4', { ...gemini, read: 0.05 }),
})

/** Stands in where no model is known: keeps every prefix for ever, so it shows the most that a cache could read. */
export const idealRules: PrefixRules = {
  ...openaiAutomatic,
  minTokens: 0,
  interval: 1,
  lifetimes: [{ ttl: Number.POSITIVE_INFINITY, write: 1 }],
  breaks: {},
}

export const providerOf = (api: PromptApi): Provider =>
  api === 'messages' ? 'anthropic' : api === 'generate' ? 'gemini' : 'openai'

/** For explaining a break on a model that has no rules. Markers are never placed by these. */
export const typicalRules = (api: PromptApi): PrefixRules =>
  ({ openai: openaiAutomatic, anthropic: claude, gemini })[providerOf(api)]
