/** As much of the AI SDK's model specifications, v3 and v4, as is read here. All other fields are carried along. */

export interface Model {
  readonly provider: string
  readonly modelId: string
}

export type ProviderOptions = Readonly<Record<string, Readonly<Record<string, unknown>> | undefined>>
export type Headers = Readonly<Record<string, string | undefined>>

export interface Params {
  readonly abortSignal?: AbortSignal | undefined
  readonly headers?: Headers | undefined
  readonly providerOptions?: ProviderOptions | undefined
}

/** What a `caller` function is given. */
export interface ModelCall {
  readonly params: Params
  readonly model: Model
}

export interface Tool {
  readonly type: string
  readonly name: string
  readonly id?: string
  readonly args?: Readonly<Record<string, unknown>>
  readonly inputSchema?: object
}

export interface PromptPart {
  readonly type: string
  readonly data?: unknown
  readonly output?: { readonly type: string; readonly value?: unknown }
}

export interface LanguageParams extends Params {
  readonly prompt: readonly { readonly content: string | readonly PromptPart[] }[]
  readonly temperature?: number
  readonly seed?: number
  readonly tools?: readonly Tool[]
  readonly responseFormat?: { readonly type: string; readonly schema?: object }
  readonly includeRawChunks?: boolean
}

export interface EmbeddingParams extends Params {
  readonly values: readonly string[]
}

export interface TokenUsage {
  readonly inputTokens?: { readonly total?: number; readonly cacheRead?: number; readonly cacheWrite?: number }
  readonly outputTokens?: { readonly total?: number }
  readonly raw?: unknown
}

export interface Ending {
  readonly finishReason?: { readonly unified: string; readonly raw?: string }
  readonly usage?: TokenUsage
}

/** A piece of a result's content, or a part of a stream. */
export interface Part extends Ending {
  readonly type: string
  readonly text?: string
  readonly delta?: string
  readonly toolName?: string
  readonly input?: string
  readonly providerExecuted?: boolean
  readonly sourceType?: string
  readonly modelId?: string
}

/** The raw exchange with the provider. It is for the caller that made it, and is never stored. */
export interface Traffic {
  readonly request?: unknown
  readonly response?: { readonly headers?: Headers; readonly body?: unknown; readonly modelId?: string }
}

export interface Generated extends Traffic, Ending {
  readonly content: readonly Part[]
  readonly structuredOutputText?: string
}

export interface Streamed extends Traffic {
  readonly stream: ReadableStream<Part>
}

export interface Embedded extends Traffic {
  readonly embeddings: readonly (readonly number[])[]
  readonly usage?: { readonly tokens: number } | undefined
  readonly warnings?: readonly unknown[] | undefined
}

export interface CallableModel extends Model {
  doGenerate(params: Params): PromiseLike<Generated>
  doStream(params: Params): PromiseLike<Streamed>
  doEmbed(params: Params): PromiseLike<Embedded>
}
