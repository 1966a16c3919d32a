// A provider on a loopback port. It speaks OpenAI, Anthropic and Gemini, and numbers its answers ("answer 1",
// "answer 2"), so that a test can tell a stored answer from a fresh one.
import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer, type IncomingHttpHeaders } from 'node:http'
import type { AddressInfo } from 'node:net'
import { buffer } from 'node:stream/consumers'

export interface Call {
  /** From 1. */
  number: number
  method: string
  /** With the query. */
  path: string
  headers: IncomingHttpHeaders
  bytes: Buffer
  text: string
  /** Unset when the body is not JSON. */
  body: any
  /** Whether the whole reply was sent before the connection closed. */
  closed: Promise<boolean>
}

type Piece = string | Uint8Array

export interface Reply {
  status?: number
  headers?: Record<string, string | string[]>
  /** Each piece of an iterable is one write. If it throws, the connection is reset. */
  body: Piece | Iterable<Piece> | AsyncIterable<Piece>
}

export type Responder = (call: Call) => Reply | Promise<Reply>

export const json = (body: unknown, status = 200, headers = {}) => ({
  status,
  headers: { 'content-type': 'application/json', ...headers },
  body: JSON.stringify(body),
})

export const sse = (body: Reply['body']): Reply => ({ headers: { 'content-type': 'text/event-stream' }, body })

/** One server-sent event, named after its `type` if it has one. */
export const event = (data: any) =>
  `${data.type ? `event: ${data.type}\n` : ''}data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`

/** The embedding that the upstream gives for an input. Float32 holds it exactly. */
export const vectorOf = (input: unknown, dimensions = 4) =>
  [...createHash('sha256').update(JSON.stringify(input)).digest().subarray(0, dimensions)].map((byte) => byte / 256)

interface Answer {
  text: string
  model: string
  stream: boolean
  id: number
}

const halves = (text: string) => [text.slice(0, text.length >> 1), text.slice(text.length >> 1)]

function chat({ text, model, stream, id }: Answer, legacy: boolean): Reply {
  const head = { id: `chatcmpl-${id}`, created: 1, model }
  const usage = { prompt_tokens: 100, completion_tokens: 10, total_tokens: 110 }
  const choice = (field: string, content: string, finish_reason: string | null) => [
    { index: 0, ...(legacy ? { text: content } : { [field]: { role: 'assistant', content } }), finish_reason },
  ]
  if (!stream) return json({ ...head, object: 'chat.completion', choices: choice('message', text, 'stop'), usage })
  const chunks = [
    ...halves(text).map((piece) => ({ choices: choice('delta', piece, null) })),
    { choices: choice('delta', '', 'stop') },
    { choices: [], usage },
  ]
  return sse([...chunks.map((chunk) => ({ ...head, object: 'chat.completion.chunk', ...chunk })), '[DONE]'].map(event))
}

function responses({ text, model, stream, id }: Answer): Reply {
  const part = { type: 'output_text', text, annotations: [] }
  const item = { type: 'message', id: `msg_${id}`, role: 'assistant', status: 'completed', content: [part] }
  const usage = { input_tokens: 100, output_tokens: 10, total_tokens: 110 }
  const head = { id: `resp_${id}`, object: 'response', created_at: 1, model }
  const response = { ...head, status: 'completed', output: [item], usage }
  if (!stream) return json(response)
  const at = { item_id: item.id, output_index: 0, content_index: 0 }
  const events = [
    { type: 'response.created', response: { ...head, status: 'in_progress', output: [] } },
    { type: 'response.output_item.added', output_index: 0, item: { ...item, content: [] } },
    { type: 'response.content_part.added', ...at, part: { ...part, text: '' } },
    ...halves(text).map((delta) => ({ type: 'response.output_text.delta', ...at, delta })),
    { type: 'response.output_item.done', output_index: 0, item },
    { type: 'response.completed', response },
  ]
  return sse(events.map((data, sequence_number) => event({ ...data, sequence_number })))
}

function messages({ text, model, stream, id }: Answer): Reply {
  const head = { id: `msg_${id}`, type: 'message', role: 'assistant', model }
  const stop = { stop_reason: 'end_turn', stop_sequence: null }
  const usage = { input_tokens: 100, output_tokens: 10 }
  if (!stream) return json({ ...head, content: [{ type: 'text', text }], ...stop, usage })
  const events = [
    {
      type: 'message_start',
      message: { ...head, content: [], stop_reason: null, usage: { ...usage, output_tokens: 1 } },
    },
    { type: 'content_block_start', index: 0, content_block: { type: 'text', text: '' } },
    ...halves(text).map((text) => ({ type: 'content_block_delta', index: 0, delta: { type: 'text_delta', text } })),
    { type: 'content_block_stop', index: 0 },
    { type: 'message_delta', delta: stop, usage: { output_tokens: 10 } },
    { type: 'message_stop' },
  ]
  return sse(events.map(event))
}

function generate({ text, model, stream }: Answer): Reply {
  const chunk = (text: string, finishReason?: string) => ({
    candidates: [{ index: 0, content: { role: 'model', parts: [{ text }] }, finishReason }],
    usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 10, totalTokenCount: 110 },
    modelVersion: model,
  })
  const [first, last] = halves(text)
  return stream ? sse([chunk(first), chunk(last, 'STOP')].map(event)) : json(chunk(text, 'STOP'))
}

function embeddings({ input, dimensions, encoding_format }: any, model: string): Reply {
  const inputs: unknown[] = Array.isArray(input) && typeof input[0] !== 'number' ? input : [input]
  const data = inputs.map((one, index) => {
    const vector = vectorOf(one, dimensions)
    const base64 = Buffer.from(new Float32Array(vector).buffer).toString('base64')
    return { object: 'embedding', index, embedding: encoding_format === 'base64' ? base64 : vector }
  })
  const tokens = 10 * inputs.length
  return json({ object: 'list', data, model, usage: { prompt_tokens: tokens, total_tokens: tokens } })
}

/** What the upstream answers unless told otherwise: 100 tokens in and 10 out. A stream's body is a list of events. */
export function answer(
  call: Pick<Call, 'path' | 'body' | 'number'>,
  as: { text?: string; model?: string } = {},
): Reply {
  const path = call.path.split('?')[0]
  const body = call.body ?? {}
  const model = as.model ?? body.model ?? /([^/]+):\w+$/.exec(path)?.[1] ?? 'test-model'
  const stream = body.stream === true || path.endsWith(':streamGenerateContent')
  const given = { text: as.text ?? `answer ${call.number}`, model, stream, id: call.number }
  const embed = ({ content }: any) => ({ values: vectorOf(content.parts[0].text) })
  if (path.endsWith('/completions')) return chat(given, !path.endsWith('/chat/completions'))
  if (path.endsWith('/responses')) return responses(given)
  if (path.endsWith('/messages')) return messages(given)
  if (/:(streamG|g)enerateContent$/.test(path)) return generate(given)
  if (path.endsWith('/embeddings')) return embeddings(body, model)
  if (path.endsWith(':embedContent')) return json({ embedding: embed(body) })
  if (path.endsWith(':batchEmbedContents')) return json({ embeddings: body.requests.map(embed) })
  if (path.endsWith('/models')) return json({ object: 'list', data: [], models: [] })
  return json({ error: { message: 'No such route.' } }, 404)
}

function parsed(text: string) {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

export async function startUpstream(respond: Responder = (call) => answer(call)) {
  const queued: (Reply | Responder)[] = []
  const waiting: { number: number; resolve(call: Call): void }[] = []
  const calls: Call[] = []

  const server = createServer(async (request, response) => {
    try {
      const closed = new Promise<boolean>((resolve) => response.on('close', () => resolve(response.writableFinished)))
      const bytes = await buffer(request)
      const text = bytes.toString()
      const { method = '', url: path = '', headers } = request
      const call = { number: calls.length + 1, method, path, headers, bytes, text, body: parsed(text), closed }
      calls.push(call)
      for (const { number, resolve } of waiting) if (number === call.number) resolve(call)
      const next = queued.shift() ?? upstream.respond
      const { status = 200, headers: sent, body } = typeof next === 'function' ? await next(call) : next
      response.writeHead(status, sent)
      if (typeof body === 'string' || body instanceof Uint8Array) return void response.end(body)
      response.flushHeaders()
      for await (const piece of body) {
        await Promise.race([new Promise((written) => response.write(piece, written)), closed])
        if (response.destroyed) return
      }
      response.end()
    } catch {
      response.destroy()
    }
  })
  await once(server.listen({ port: 0, host: '127.0.0.1', backlog: 2048 }), 'listening')

  const upstream = {
    /** The origin, with no path. */
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    calls,
    /** Replace it to change every later answer. */
    respond,
    /** Answers the next calls, one each, in place of `respond`. */
    next: (...replies: (Reply | Responder)[]) => void queued.push(...replies),
    /** Resolves once the call with this number has arrived. */
    called: async (number: number) =>
      calls[number - 1] ?? new Promise<Call>((resolve) => waiting.push({ number, resolve })),
    async close() {
      server.close()
      server.closeAllConnections()
      await once(server, 'close')
    },
  }
  return upstream
}

export type Upstream = Awaited<ReturnType<typeof startUpstream>>
