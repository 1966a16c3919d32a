import { Buffer, isUtf8 } from 'node:buffer'
import { hashValue } from '../../key/encode.ts'
import { type JsonObject, type ReadRequest, type Route, readRequest, type Unreadable } from '../providers/index.ts'
import { without } from '../providers/json.ts'
import { pathOf } from '../providers/routes.ts'
import type { Body } from './types.ts'

/** All that a lookup needs to know of a request's URL and body. It holds none of the prompt. */
export interface Question extends Pick<ReadRequest, 'route' | 'model' | 'expected' | 'pass' | 'wantsVariety'> {
  /** Without credentials. */
  readonly url: string
  /** Without the query either, where an unknown parameter may be a secret. */
  readonly path: string
  readonly streams: boolean
  /** The hash of the URL and the keyed body. For a batch, of all but its inputs. */
  readonly hash: string
  /** The hash of each input, for a batch. */
  readonly inputs: readonly string[] | undefined
}

export function parseBody(
  url: string,
  body: Body | undefined,
  maxBytes: number,
): ReadRequest | Unreadable | 'too_large' {
  if (body === undefined) return 'not_json'
  if (isTooLarge(body, maxBytes)) return 'too_large'
  if (typeof body === 'string') return readRequest(url, body)
  return isUtf8(body) ? readRequest(url, bodyText(body)) : 'not_json'
}

/** A character takes three bytes at most, so most text need not be measured. */
export const isTooLarge = (body: Body, maxBytes: number) =>
  body.length > maxBytes || (body.length * 3 > maxBytes && Buffer.byteLength(body) > maxBytes)

export const bodyText = (body: Body) =>
  typeof body === 'string' ? body : Buffer.from(body.buffer, body.byteOffset, body.length).toString()

export function questionOf({ route, model, expected, pass, wantsVariety, lossy, body, keyed }: ReadRequest): Question {
  // A part of a batch is sent as new JSON, so a body that parsing may have changed is cached whole.
  const batch = lossy || expected === 0 || route.batch?.isJoint?.(body) ? undefined : route.batch
  return {
    route,
    model,
    expected,
    pass,
    wantsVariety,
    url: keyed.url,
    path: pathOf(keyed.url),
    streams: asksForStream(route, keyed.url, body),
    hash: hashValue([keyed.url, batch ? without(keyed.body as JsonObject, [batch.inputField]) : keyed.body]),
    inputs: batch?.inputsOf(body).map((input) => hashValue(input)),
  }
}

export const asksForStream = (route: Route, url: string, body: JsonObject) =>
  route.provider === 'gemini' ? url.includes('streamGenerateContent') : body.stream === true
