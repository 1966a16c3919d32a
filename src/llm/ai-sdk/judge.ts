/** Whether a model's answer is whole and usable. */
import type { Flaw } from '../providers/index.ts'
import { fitSchemas } from '../providers/outputs.ts'
import type { Generated, LanguageParams, Part } from './types.ts'

const STOP_REASONS = ['stop', 'tool-calls']
/** Anthropic's provider reports these as `stop`, though the turn is not over. */
const PAUSES = ['pause_turn', 'compaction']
const ANSWERS = ['text', 'text-delta', 'tool-call', 'file']

const textIn = (parts: readonly Part[]) =>
  parts.map(({ type, text, delta }) => (type === 'text' ? text : type === 'text-delta' ? delta : '')).join('')

const callsIn = (parts: readonly Part[]) => parts.filter(({ type }) => type === 'tool-call')

/** Without the ids and times that differ between two equal answers. */
export const saidIn = (parts: readonly Part[]) =>
  JSON.stringify([textIn(parts), callsIn(parts).map(({ toolName, input }) => [toolName, input])])

/** A stream's parts, in the shape of a generated result. */
export function gathered(parts: readonly Part[]): Generated {
  const last = parts.at(-1)
  return {
    content: parts,
    finishReason: last?.type === 'finish' ? last.finishReason : undefined,
    usage: parts.findLast(({ type }) => type === 'finish')?.usage,
    response: { modelId: parts.findLast(({ type, modelId }) => type === 'response-metadata' && modelId)?.modelId },
  }
}

export function flawOf(answer: Generated, params: LanguageParams): Flaw | 'hosted_tool' | 'invalid_output' | undefined {
  const { content, finishReason } = answer
  if (finishReason?.unified === 'error' || content.some(({ type }) => type === 'error')) return 'upstream_error'
  if (finishReason === undefined) return 'cut_short'
  if (finishReason.unified === 'content-filter') return 'refused'
  if (!STOP_REASONS.includes(finishReason.unified) || PAUSES.includes(finishReason.raw ?? '')) return 'stopped_early'
  // Some models search or run code without being given a tool.
  if (content.some((part) => part.providerExecuted || part.sourceType === 'url')) return 'hosted_tool'
  // OpenAI's refusals arrive as an answer with nothing in it.
  if (!content.some(({ type, text, delta }) => ANSWERS.includes(type) && (text ?? delta) !== '')) return 'refused'
  return isUsable(answer, params) ? undefined : 'invalid_output'
}

function isUsable(answer: Generated, { responseFormat, tools = [] }: LanguageParams): boolean {
  const schemas = {
    answer: responseFormat?.type === 'json' ? (responseFormat.schema ?? {}) : undefined,
    tools: new Map<unknown, unknown>(tools.map(({ name, inputSchema }) => [name, inputSchema])),
  }
  const calls = callsIn(answer.content).map(({ toolName, input = '' }) => ({ tool: toolName, text: input }))
  const text = { tool: undefined, text: answer.structuredOutputText ?? textIn(answer.content) }
  return calls.every(({ tool }) => schemas.tools.has(tool)) && fitSchemas([text, ...calls], schemas, true)
}
