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

/** Why two requests share no more of their prefix. The first two are no fault. */
export type PrefixCause =
  | 'none'
  | 'new_content'
  | 'below_minimum'
  | 'model_changed'
  | 'setting_changed'
  | 'tools_reordered'
  | 'tools_changed'
  | 'key_order'
  | 'timestamp'
  | 'id'
  | 'whitespace'
  | 'instructions_changed'
  | 'history_changed'
  | 'varying_first'
  | 'mixed_block'

/** A task's prefix keeps breaking. The diagnosis names places and causes, never the prompt's text. */
export interface PrefixBreakEvent {
  readonly type: 'prefix_break'
  readonly tenant: string | undefined
  readonly task: string
  readonly cause: PrefixCause
  readonly path: string
  readonly message: string
  /** On the latest call alone, as is `lostUsd`. */
  readonly lostTokens: number
  readonly lostUsd: number | undefined
}

export type ProviderEvent = PrefixEvent | PrefixBreakEvent
