// OpenTelemetry spans: the GenAI conventions old and new, the AI SDK's, and OpenInference's.
import { isObject, type JsonObject, objectOf, objectsOf, textOf } from '../../llm/providers/json.ts'
import { between, type Call, type Context, describe, labelOf } from './call.ts'
import { unwrapJson } from './names.ts'
import { amountOf } from './numbers.ts'
import { isPlaceholder } from './placeholders.ts'
import type { Span } from './traces.ts'

const MODEL = ['gen_ai.request.model', 'ai.model.id', 'llm.model_name', 'embedding.model_name']
const MESSAGES = [
  'gen_ai.input.messages',
  'ai.prompt.messages',
  'gen_ai.prompt',
  'ai.values',
  'gcp.vertex.agent.llm_request',
]
const NUMBERED_MESSAGE =
  /^(?:gen_ai\.prompt|llm\.input_messages|embedding\.embeddings)\.(\d+)\.(?:message\.|embedding\.)?(?!vector)(.+)/
const SETTING =
  /^(gen_ai\.(request\.(?!model$)|system_instructions|tool\.definitions|output\.type)|llm\.(request\.|tools\.|invocation_parameters)|ai\.(settings\.(?!maxRetries)|prompt\.tool|schema))/
const ANSWER =
  /^(gen_ai\.(output\.messages|completion)|ai\.(response\.(text|object|toolCalls)|embeddings)|llm\.output_messages|gcp\.vertex\.agent\.llm_response)/
const FINISH = ['gen_ai.response.finish_reasons', 'ai.response.finishReason', 'gen_ai.completion.0.finish_reason']
const NOT_A_MODEL = /tool|agent|workflow|chain|retriev/i
const DEEPEST_VALUE = 50

export const isOtlp = (record: JsonObject) => Array.isArray(record.resourceSpans ?? record.batches)
export const isSpan = (record: JsonObject) =>
  record.attributes !== undefined &&
  (record.spanContext ?? record.spanId ?? record.span_id ?? objectOf(record.context).span_id) !== undefined
/** A span's attributes alone. */
export const isAttributes = (record: JsonObject) =>
  record['gen_ai.request.model'] !== undefined || record['ai.model.id'] !== undefined

/** Each span of an OTLP or Tempo export, with the attributes of its resource. */
export function* spansOf(record: JsonObject): Generator<[JsonObject, JsonObject]> {
  for (const batch of objectsOf(record.resourceSpans ?? record.batches)) {
    const resource = attributesOf(objectOf(batch.resource).attributes)
    for (const scope of objectsOf(batch.scopeSpans ?? batch.instrumentationLibrarySpans)) {
      for (const span of objectsOf(scope.spans)) yield [span, resource]
    }
  }
}

export function readSpan(
  span: JsonObject,
  resource: JsonObject,
  line: number,
  context: Context,
): [string | undefined, Span] {
  const attributes = attributesOf(span.attributes)
  const first = (...names: string[]) => names.map((name) => attributes[name]).find((value) => value !== undefined)
  const ids = { ...span, ...objectOf(span.spanContext ?? span.context) }
  const usual = {
    task: first('ai.telemetry.functionId', 'gen_ai.prompt.name'),
    tenant: first('tenant.id', 'tenant', 'ai.telemetry.metadata.tenant', 'ai.telemetry.metadata.tenantId'),
    user: first('user.id', 'enduser.id', 'ai.telemetry.metadata.userId'),
    time: span.startTimeUnixNano ?? span.startTime ?? span.start_time,
  }
  const who = describe(context, line, usual, attributes, resource, span)

  let call: Call | undefined
  const model = first(...MODEL)
  // The AI SDK wraps each call in a span for the whole operation. The call's own is named `….doGenerate` or the like.
  const isWrapper = typeof attributes['ai.operationId'] === 'string' && !attributes['ai.operationId'].includes('.do')
  if (
    model &&
    !isWrapper &&
    !NOT_A_MODEL.test(labelOf(first('gen_ai.operation.name', 'openinference.span.kind')) ?? '')
  ) {
    const status = objectOf(span.status)
    const finish = [first(...FINISH)].flat().map(labelOf).join()
    call = {
      ...who,
      input: requestOf(model, unwrapJson(first(...MESSAGES)) ?? numberedMessages(attributes), attributes),
      duration: between(who.time, context.times.read(span.endTimeUnixNano ?? span.endTime ?? span.end_time, line)),
      response: answerOf(attributes),
      failed:
        /^2$|ERROR$/.test(labelOf(status.code ?? status.status_code) ?? '') ||
        /length|max_tokens|filter|error/i.test(finish),
      inputTokens:
        amountOf(
          first('gen_ai.usage.input_tokens', 'gen_ai.usage.prompt_tokens', 'ai.usage.tokens', 'llm.token_count.prompt'),
          'count',
        ) || undefined,
      outputTokens:
        amountOf(
          first('gen_ai.usage.output_tokens', 'gen_ai.usage.completion_tokens', 'llm.token_count.completion'),
          'count',
        ) || undefined,
    }
  }
  const parent = span.parentSpanId ?? span.parent_span_id ?? span.parent_id ?? objectOf(span.parentSpanContext).spanId
  const size = call
    ? Object.values(attributes).reduce<number>((sum, value) => sum + 50 + (textOf(value)?.length ?? 0), 0)
    : 200
  return [
    textOf(ids.traceId ?? ids.trace_id),
    { id: textOf(ids.spanId ?? ids.span_id), parent: textOf(parent), ...who, call, line, size },
  ]
}

function requestOf(model: unknown, messages: unknown, attributes: JsonObject): JsonObject | null {
  if (isPlaceholder(messages)) return null
  const settings = Object.entries(attributes).filter(([name]) => SETTING.test(name))
  return {
    model,
    [Array.isArray(messages) && messages.every(isObject) ? 'messages' : 'input']: messages,
    settings: Object.fromEntries(
      settings.map(([name, value]) => [name.replace(/^(gen_ai\.request|ai\.settings)\./, ''), value]),
    ),
  }
}

function numberedMessages(attributes: JsonObject): JsonObject[] {
  const messages = new Map<number, [string, unknown][]>()
  for (const [name, value] of Object.entries(attributes)) {
    const [, index, field] = NUMBERED_MESSAGE.exec(name) ?? []
    if (field) messages.set(Number(index), [...(messages.get(Number(index)) ?? []), [field, value]])
  }
  return [...messages].sort(([a], [b]) => a - b).map(([, fields]) => Object.fromEntries(fields))
}

function answerOf(attributes: JsonObject): unknown[] {
  const names = Object.keys(attributes).filter((name) => ANSWER.test(name) && !/\.(id|role|finish_reason)$/.test(name))
  return names.sort().map((name) => unwrapJson(attributes[name]))
}

/** OTLP lists attributes as typed pairs; SDK exporters write a plain object. */
function attributesOf(given: unknown, depth = 0): JsonObject {
  if (!Array.isArray(given)) return objectOf(given)
  return Object.fromEntries(objectsOf(given).map(({ key, value }) => [textOf(key), anyValue(objectOf(value), depth)]))
}

function anyValue(value: JsonObject, depth: number): unknown {
  if (depth > DEEPEST_VALUE) return value
  if (value.arrayValue) return objectsOf(objectOf(value.arrayValue).values).map((item) => anyValue(item, depth + 1))
  if (value.kvlistValue) return attributesOf(objectOf(value.kvlistValue).values, depth + 1)
  return Object.values(value)[0]
}
