/** The provider's own prompt cache, as measured from one upstream call's usage. Never a hit of ours. */
export interface PrefixEvent {
  readonly type: 'prefix'
  readonly tenant: string | undefined
  readonly task: string
  readonly provider: 'openai' | 'anthropic' | 'gemini'
  readonly model: string
  /** All input tokens, read and written ones included. */
  readonly inputTokens: number
  readonly readTokens: number
  readonly writtenTokens: number
  /** The discount on reads less the premium on writes. Unset for an unpriced model. */
  readonly savedUsd: number | undefined
}

/** A task's prefix keeps breaking. The diagnosis names places and causes, never the prompt's text. */
export interface PrefixBreakEvent {
  readonly type: 'prefix_break'
  readonly tenant: string | undefined
  readonly task: string
  readonly cause: string
  readonly path: string
  readonly message: string
  readonly lostTokens: number
  readonly lostUsd: number | undefined
}

export type ProviderEvent = PrefixEvent | PrefixBreakEvent
