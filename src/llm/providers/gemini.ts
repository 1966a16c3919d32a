// Gemini takes every request field in camel case or snake case, and answers in camel case.
import { followChoices } from './choices.ts'
import { judgeEmbeddings } from './embeddings.ts'
import {
  countOf,
  hasAny,
  isObject,
  isSet,
  type JsonObject,
  joined,
  objectOf,
  objectsOf,
  textOf,
  without,
} from './json.ts'
import { followOutputs } from './outputs.ts'
import type { Judge, PassReason, Progress, Route, Schemas } from './types.ts'

const spellings = (...fields: string[]) =>
  fields.flatMap((field) => [field, field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)])

const NEUTRAL = spellings('labels', 'serviceTier', 'cacheControl', 'store')
const SERVER_STATE = spellings('cachedContent', 'continuationToken', 'generationOutputConfig')
const CLIENT_TOOLS = spellings('functionDeclarations', 'computerUse')
const STATUSES: Record<number, string> = {
  401: 'UNAUTHENTICATED',
  403: 'PERMISSION_DENIED',
  404: 'NOT_FOUND',
  429: 'RESOURCE_EXHAUSTED',
  504: 'DEADLINE_EXCEEDED',
}

const configOf = (body: JsonObject) => objectOf(body.generationConfig ?? body.generation_config)

function hasRemotePart(content: JsonObject): boolean {
  return objectsOf(content.parts).some((part) => {
    const result = part.functionResponse ?? part.function_response
    return hasAny(part, ['fileData', 'file_data']) || (isObject(result) && hasRemotePart(result))
  })
}

function passReason(body: JsonObject): PassReason | undefined {
  if (hasAny(body, SERVER_STATE) || hasAny(configOf(body), SERVER_STATE)) return 'server_state'
  const isHosted = (tool: JsonObject) => hasAny(tool, Object.keys(without(tool, CLIENT_TOOLS)))
  if (objectsOf(body.tools).some(isHosted)) return 'hosted_tool'
  const toEmbed = [body, ...objectsOf(body.requests)].map((request) => request.content)
  const contents = [body.contents, body.systemInstruction, body.system_instruction, toEmbed].flatMap(objectsOf)
  return contents.some(hasRemotePart) ? 'remote_content' : undefined
}

function schemas(body: JsonObject): Schemas {
  const first = (holder: JsonObject, ...fields: string[]) =>
    spellings(...fields)
      .map((field) => holder[field])
      .find(isSet)
  const config = configOf(body)
  const isJson = first(config, 'responseMimeType') === 'application/json'
  const declared = objectsOf(body.tools).flatMap((tool) => objectsOf(first(tool, 'functionDeclarations')))
  return {
    answer: isJson ? (first(config, 'responseJsonSchema', 'responseSchema') ?? {}) : undefined,
    tools: new Map(declared.map((tool) => [tool.name, first(tool, 'parametersJsonSchema', 'parameters')])),
  }
}

function partText({ thought, text, functionCall, inlineData }: JsonObject): string {
  const { name, args } = objectOf(functionCall)
  return thought ? '' : joined(text, name, args, objectOf(inlineData).data)
}

function judgeCandidates(progress: Progress, expected: number): Judge {
  const follow = followChoices(progress, expected, ['STOP'])
  const gather = followOutputs(progress)
  let stopsOften = false
  function read(chunk: JsonObject) {
    if (isSet(chunk.error)) progress.flaw = 'upstream_error'
    if (isSet(objectOf(chunk.promptFeedback).blockReason)) progress.flaw ??= 'refused'
    progress.model = textOf(chunk.modelVersion) ?? progress.model
    const usage = objectOf(chunk.usageMetadata)
    if (isSet(usage.promptTokenCount)) {
      progress.usage = {
        inputTokens: countOf(usage.promptTokenCount) + countOf(usage.toolUsePromptTokenCount),
        readTokens: countOf(usage.cachedContentTokenCount),
        writtenTokens: 0,
        writtenLongTokens: 0,
        outputTokens: countOf(usage.candidatesTokenCount) + countOf(usage.thoughtsTokenCount),
      }
    }
    for (const { index, finishReason, content, safetyRatings } of objectsOf(chunk.candidates)) {
      const parts = objectsOf(objectOf(content).parts)
      progress.said += parts.map(partText).join('')
      for (const { thought, text, functionCall: call } of parts) {
        if (!thought) gather(countOf(index), text)
        if (isObject(call) && textOf(call.name) && !call.willContinue)
          gather('call', joined(call.args), textOf(call.name))
      }
      stopsOften ||= isSet(safetyRatings) || (progress.finished && parts.length > 0)
      follow(index, finishReason, parts.length > 0)
    }
    // There is no terminal event, and old servers put ratings and a stop reason on every chunk. Their last has the usage.
    progress.mayGoOn = stopsOften && progress.usage === undefined
  }
  return { body: read, event: read }
}

const common = {
  provider: 'gemini',
  terminal: 'close',
  passReason,
  sampling(body) {
    const { temperature, seed, candidateCount, candidate_count } = configOf(body)
    return { temperature, seed, n: candidateCount ?? candidate_count }
  },
  keyed: (body) => without(body, NEUTRAL),
  errorBody: (code, _code, message) => ({
    error: { code, message, status: STATUSES[code] ?? (code >= 500 ? 'UNAVAILABLE' : 'INVALID_ARGUMENT') },
  }),
} satisfies Partial<Route>

const calling = (methods: string) => new RegExp(`/(?<model>[^/:]+)(?::|%3A)(?:${methods})$`)

const embedOne: Route = {
  ...common,
  api: 'embeddings',
  path: calling('embedContent'),
  needs: ['content'],
  judge: judgeEmbeddings(({ embedding, embeddings, usageMetadata }) => ({
    vectors: objectsOf(embeddings ?? embedding).map((result) => result.values),
    tokens: isObject(usageMetadata) ? countOf(usageMetadata.promptTokenCount) : undefined,
  })),
}

export const geminiRoutes: Route[] = [
  {
    ...common,
    api: 'generate',
    path: calling('generateContent|streamGenerateContent'),
    needs: ['contents'],
    schemas,
    judge: judgeCandidates,
  },
  embedOne,
  {
    ...embedOne,
    path: calling('batchEmbedContents'),
    needs: ['requests'],
    batch: {
      inputField: 'requests',
      resultField: 'embeddings',
      inputsOf: ({ requests }) => (Array.isArray(requests) ? requests : [requests]),
    },
  },
]
