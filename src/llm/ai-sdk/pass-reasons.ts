/** Which calls go around the cache. The rules are those of the wire formats, put to the SDK's neutral parameters. */
import { type ReadRequest, readRequest, routeOf } from '../providers/index.ts'
import { type JsonObject, objectOf, objectsOf } from '../providers/json.ts'
import type { EmbeddingParams, LanguageParams, Params, PromptPart, Tool } from './types.ts'

const PATHS = { openai: '/responses', anthropic: '/v1/messages', google: '/models/any:generateContent' }
const BATCH = routeOf('/embeddings')?.batch
/** A link, or the id of an uploaded file. Base64 has neither `:` nor `-`. */
const REFERENCE = /^(\w{1,16}:\/\/|file[-_]|assistant-)/

const snakeCase = (name: string) => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)

function read(path: string, body: JsonObject): Pick<ReadRequest, 'pass' | 'wantsVariety'> {
  const asked = readRequest(path, { model: 'any', messages: [], contents: [], ...body })
  // Options too deep to read cannot be shown to be free of state.
  return typeof asked === 'string' ? { pass: 'server_state', wantsVariety: false } : asked
}

function optionsOf({ providerOptions = {} }: Params): JsonObject[] {
  return Object.values(providerOptions).map((options) =>
    Object.fromEntries(Object.entries(options ?? {}).map(([name, value]) => [snakeCase(name), value])),
  )
}

function isHosted({ type, id = '', args }: Tool): boolean {
  if (type === 'function') return false
  const [provider, name] = id.split('.')
  if (provider !== 'openai' && provider !== 'anthropic') return true
  return read(PATHS[provider], { tools: [{ ...args, type: name ?? id }] }).pass !== undefined
}

function isRemoteData(data: unknown): boolean {
  if (typeof data === 'string') return REFERENCE.test(data)
  if (data instanceof URL) return data.protocol !== 'data:'
  const tagged = objectOf(data)
  return tagged.type === 'reference' || (tagged.type === 'url' && !String(tagged.url).startsWith('data:'))
}

function isRemote({ type, data, output }: PromptPart): boolean {
  if (type === 'text') return false
  if (output?.type === 'content') return objectsOf(output.value).some((part) => isRemote(part as unknown as PromptPart))
  return /-(url|id)$/.test(type) || (data !== undefined && isRemoteData(data))
}

export function languagePassReason(params: LanguageParams, mayRepeat: boolean): string | undefined {
  const { prompt, tools, temperature = 0, seed } = params
  let wantsVariety = temperature > 0 && read(PATHS.openai, { temperature, seed }).wantsVariety
  if (params.providerOptions !== undefined) {
    for (const options of optionsOf(params)) {
      for (const path of Object.values(PATHS)) {
        const asked = read(path, { seed, ...options })
        if (asked.pass) return asked.pass
        wantsVariety ||= asked.wantsVariety
      }
    }
  }
  if (tools?.some(isHosted)) return 'hosted_tool'
  for (const { content } of prompt) if (typeof content !== 'string' && content.some(isRemote)) return 'remote_content'
  if (params.includeRawChunks) return 'raw_chunks'
  return wantsVariety && !mayRepeat ? 'variety' : undefined
}

export function embeddingPassReason(params: EmbeddingParams): string | undefined {
  return optionsOf(params).some((options) => BATCH?.isJoint?.(options)) ? 'batch_options' : undefined
}
