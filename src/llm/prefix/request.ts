import { SameworldError } from '../../base/errors.ts'
import { checkOption } from '../../base/options.ts'
import { isObject, type JsonObject, parseJson } from '../providers/json.ts'
import type { PromptApi } from './rules.ts'

export type Path = readonly (string | number)[]

export const valueAt = (root: unknown, path: Path): unknown =>
  path.reduce((value, step) => (value as JsonObject | null | undefined)?.[step], root)

export const formatPath = (path: Path): string =>
  path.map((step, depth) => (typeof step === 'number' ? `[${step}]` : depth ? `.${step}` : step)).join('')

export interface RequestOptions {
  /** Told from the request's shape when left out. */
  readonly api?: PromptApi | undefined
  /** Replaces the request's own. Gemini's wire format has the model in the URL. */
  readonly model?: string | undefined
}

export interface PromptRequest {
  readonly body: JsonObject
  readonly api: PromptApi
  readonly model: string
}

const PROMPT_FIELD = { chat: 'messages', responses: 'input', messages: 'messages', generate: 'contents' } as const
export const promptField = (api: PromptApi) => PROMPT_FIELD[api]
export const isPromptApi = (api: unknown): api is PromptApi => Object.hasOwn(PROMPT_FIELD, String(api))

/** `undefined` for anything that is not a request with a prompt, as an object or as JSON text. */
export function readPrompt(request: unknown, options: RequestOptions): PromptRequest | undefined {
  checkOption(options.api === undefined || isPromptApi(options.api), 'api', 'chat, responses, messages or generate')
  const body = typeof request === 'string' ? parseJson(request) : request
  if (!isObject(body)) return undefined
  const model = options.model ?? (typeof body.model === 'string' ? body.model : '')
  checkOption(typeof model === 'string', 'model', "a model's name")
  const api = options.api ?? guessApi(body, model)
  const prompt = body[promptField(api)]
  const isPrompt = promptField(api) === 'messages' ? Array.isArray(prompt) : Boolean(prompt ?? body.instructions)
  return isPrompt ? { body, api, model } : undefined
}

export function notARequest(what: string): SameworldError {
  return new SameworldError(
    'invalid_option',
    `${what} must be a request body for OpenAI, Anthropic or Gemini, as an object or JSON text, ` +
      'with its prompt in `messages`, `input` or `contents`.',
  )
}

function guessApi(body: JsonObject, model: string): PromptApi {
  if ('contents' in body) return 'generate'
  if (!Array.isArray(body.messages)) return 'responses'
  if ('system' in body) return 'messages'
  const looksLikeChat =
    valueAt(body, ['tools', 0, 'type']) === 'function' ||
    ['system', 'developer'].includes(valueAt(body, ['messages', 0, 'role']) as string) ||
    body.messages.some((message) => isObject(message) && message.role === 'tool')
  return model.includes('claude') && !looksLikeChat ? 'messages' : 'chat'
}
