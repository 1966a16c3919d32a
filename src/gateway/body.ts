import { Buffer } from 'node:buffer'
import { deferred } from '../base/maybe.ts'
import { Refusal } from './refusal.ts'

export interface BodyLimits {
  readonly maxBytes: number
  /** Milliseconds for the whole body. */
  readonly timeout: number
}

export const tooLarge = ({ maxBytes }: BodyLimits) =>
  new Refusal(413, 'request_too_large', `The body is larger than this gateway's limit of ${maxBytes} bytes.`)

export const tooSlow = ({ timeout }: BodyLimits) =>
  new Refusal(408, 'request_timeout', `The body did not arrive within this gateway's limit of ${timeout} ms.`)

export const cutShort = () => new Refusal(400, 'incomplete_body', 'The connection closed before the body ended.')

export async function readBody(request: Request, limits: BodyLimits): Promise<Uint8Array> {
  if (Number(request.headers.get('content-length')) > limits.maxBytes) throw tooLarge(limits)
  const reader: ReadableStreamDefaultReader<Uint8Array> | undefined = request.body?.getReader()
  if (reader === undefined) return new Uint8Array()
  const late = deferred<never>()
  const timer = setTimeout(() => late.reject(tooSlow(limits)), limits.timeout)
  const gather = async () => {
    const chunks: Uint8Array[] = []
    for (let size = 0; size <= limits.maxBytes; ) {
      const { value } = await reader.read().catch(() => Promise.reject(cutShort()))
      if (value === undefined) return Buffer.concat(chunks)
      chunks.push(value)
      size += value.length
    }
    throw tooLarge(limits)
  }
  try {
    return await Promise.race([gather(), late.promise])
  } finally {
    clearTimeout(timer)
    reader.releaseLock()
  }
}
