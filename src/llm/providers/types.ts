import type { JsonObject } from './json.ts'

export type Provider = 'openai' | 'anthropic' | 'gemini'
export type Api = 'chat' | 'responses' | 'completions' | 'embeddings' | 'messages' | 'generate'

export interface Usage {
  /** All input tokens, read and written ones included. */
  readonly inputTokens: number
  /** Read from the provider's prompt cache. */
  readonly readTokens: number
  /** Written to it, with either lifetime. */
  readonly writtenTokens: number
  /** The part of `writtenTokens` that has the longer lifetime. */
  readonly writtenLongTokens: number
  /** Reasoning included. */
  readonly outputTokens: number
}

/** Why a request's body alone does not fix its answer. */
export type PassReason = 'server_state' | 'hosted_tool' | 'remote_content'

/** Why an answer is not whole. */
export type Flaw = 'upstream_error' | 'cut_short' | 'stopped_early' | 'refused' | 'malformed'

/** One choice's text, or the arguments of one call of a `tool`. */
export interface Output {
  readonly tool: string | undefined
  text: string
}

/** The JSON Schemas that a request holds its answer to. */
export interface Schemas {
  /** Of its text. Unset where that need not be JSON. */
  readonly answer: unknown
  /** Of each tool's arguments, by name. */
  readonly tools: ReadonlyMap<unknown, unknown>
}

/** What an answer has shown so far. */
export interface Progress {
  /** The model that answered, which is a snapshot where the request named an alias. */
  model?: string | undefined
  usage?: Usage | undefined
  flaw?: Flaw | undefined
  /** Its text and tool calls, without the ids, times and padding that differ between two equal answers. */
  said: string
  readonly outputs: Output[]
  /** Every choice has given its stop reason. */
  finished: boolean
  /** The stream's terminal event has come. */
  ended: boolean
  /** The stop reason is of a kind that more text can follow. */
  mayGoOn?: boolean
}

/** Reads one answer into its `Progress`. */
export interface Judge {
  /** A whole JSON body. */
  body(body: JsonObject): void
  /** One event of a stream. */
  event(event: JsonObject): void
}

/** How a request for many embeddings divides into its inputs. */
export interface BatchFormat {
  /** The request's field that holds the inputs. */
  readonly inputField: string
  /** The answer's field that lists the results. */
  readonly resultField: string
  inputsOf(body: JsonObject): readonly unknown[]
  /** Whether an input's vector may depend on the other inputs, or on its place among them. */
  isJoint?(body: JsonObject): boolean
}

/** One API of one provider. Bodies come from outside, so no method may assume their shape. */
export interface Route {
  readonly provider: Provider
  readonly api: Api
  /** Matches the end of a path. Its group `model`, if any, names the model. */
  readonly path: RegExp
  /** A request has one of these, which tells it from another service's on a like path. */
  readonly needs: readonly string[]
  /** What ends a stream: `data: [DONE]`, an event that the judge knows, or only the end of the body. */
  readonly terminal: 'done' | 'event' | 'close'
  readonly batch?: BatchFormat
  passReason(body: JsonObject): PassReason | undefined
  /** The sampling settings, under OpenAI's names. */
  sampling(body: JsonObject): { readonly temperature?: unknown; readonly seed?: unknown; readonly n?: unknown }
  schemas?(body: JsonObject): Schemas
  /** The body less the fields known not to change the answer. The body itself is left as it is. */
  keyed(body: JsonObject): JsonObject
  /** `expected` is the number of choices or embeddings that were asked for. */
  judge(progress: Progress, expected: number): Judge
  errorBody(status: number, code: string, message: string): JsonObject
}
