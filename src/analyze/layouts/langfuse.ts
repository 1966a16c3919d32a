import { isSet, type JsonObject, objectOf, textOf } from '../../llm/providers/json.ts'
import { between, type Context, describe } from './call.ts'
import { unwrapJson } from './names.ts'
import { amountOf } from './numbers.ts'
import { isPlaceholder } from './placeholders.ts'
import type { Span } from './traces.ts'

const CALLS = ['GENERATION', 'EMBEDDING']
const TYPES = [...CALLS, 'SPAN', 'EVENT', 'AGENT', 'TOOL', 'CHAIN', 'RETRIEVER', 'EVALUATOR', 'GUARDRAIL']

export const isObservation = (record: JsonObject) =>
  record.traceId !== undefined && TYPES.includes(record.type as string)

export function readObservation(record: JsonObject, trace: JsonObject, line: number, context: Context): Span {
  const usual = {
    task: record.promptName || record.name,
    tenant: record.projectId ?? trace.projectId,
    user: record.userId ?? trace.userId,
    time: record.startTime,
  }
  const who = describe(context, line, usual, record, trace, { trace })
  const span = { id: textOf(record.id), parent: textOf(record.parentObservationId), ...who, line }
  if (!CALLS.includes(record.type as string)) return { ...span, call: undefined, size: 200 }

  const input = unwrapJson(record.input)
  const usage = objectOf(unwrapJson(record.usageDetails ?? record.usage))
  const model = record.model ?? record.providedModelName
  const request = {
    model,
    [Array.isArray(input) ? 'messages' : 'input']: input,
    settings: unwrapJson(record.modelParameters),
  }
  const call = {
    ...who,
    input: isPlaceholder(input) ? null : request,
    duration: between(who.time, context.times.read(record.endTime, line)),
    response: record.output,
    failed: record.level === 'ERROR' || isSet(objectOf(record.output).error),
    cost: amountOf(record.totalCost ?? record.calculatedTotalCost ?? objectOf(record.costDetails).total) || undefined,
    inputTokens: amountOf(usage.input, 'count') || undefined,
    outputTokens: amountOf(usage.output, 'count') || undefined,
  }
  return { ...span, call, size: 500 + JSON.stringify([input, record.output]).length }
}
