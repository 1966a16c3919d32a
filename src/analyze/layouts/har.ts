import { brotliDecompressSync, gunzipSync } from 'node:zlib'
import { routeOf } from '../../llm/providers/index.ts'
import { type JsonObject, objectOf, objectsOf, parseJson, textOf } from '../../llm/providers/json.ts'
import { type Context, describe } from './call.ts'
import { amountOf } from './numbers.ts'

const LIMIT = { maxOutputLength: 64 * 1024 * 1024 }

/** A browser's HAR is mostly pages and pictures, so only calls to a model's API count. */
export function readHarEntry(entry: JsonObject, line: number, context: Context): void {
  const request = objectOf(entry.request)
  const response = objectOf(entry.response)
  const url = textOf(request.url)
  if (!url || request.method !== 'POST' || !routeOf(url)) return
  const text = textOf(objectOf(request.postData).text)
  const body = text && parseJson(text)
  if (text && body === undefined) {
    context.problems.add('broken', line)
    return
  }

  const headers = headersOf(request)
  const account = headers['openai-project'] ?? headers['openai-organization'] ?? headers['anthropic-workspace-id']
  const usual = { time: entry.startedDateTime, tenant: account, user: objectOf(body).user }
  const status = Number(amountOf(response.status))
  const call = {
    ...describe(context, line, usual, entry, headers, body),
    input: body,
    url,
    variant: ['anthropic-version', 'anthropic-beta', 'openai-beta'].map((name) => headers[name] ?? '').join('\n'),
    duration: amountOf(entry.time) || undefined,
    response: bodyOf(response),
    verbatim: true,
    failed: !(status >= 200 && status < 300),
  }
  context.add(call, line, text?.length ?? 0)
}

function headersOf(message: JsonObject): Record<string, string | undefined> {
  return Object.fromEntries(
    objectsOf(message.headers).map(({ name, value }) => [textOf(name)?.toLowerCase(), textOf(value)]),
  )
}

function bodyOf(response: JsonObject): string | undefined {
  const content = objectOf(response.content)
  const text = textOf(content.text)
  if (!text || content.encoding !== 'base64') return text
  // Polly.js keeps a compressed body as it came, as a JSON list of chunks.
  const listed = parseJson(text)
  if (!Array.isArray(listed)) return Buffer.from(text, 'base64').toString()
  const bytes = Buffer.concat(listed.map((chunk) => Buffer.from(textOf(chunk) ?? '', 'base64')))
  try {
    return (headersOf(response)['content-encoding'] === 'br' ? brotliDecompressSync : gunzipSync)(
      bytes,
      LIMIT,
    ).toString()
  } catch {
    return undefined
  }
}
