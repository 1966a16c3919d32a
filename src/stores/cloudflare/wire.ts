/** Messages between a Worker and its Durable Objects. They go by `fetch`, so no module of Cloudflare's is imported. */
import { Buffer } from 'node:buffer'
import { parse, stringify } from 'devalue'
import { asBuffer } from '../adapter.ts'

/** Both sides state their format, since a Worker and an object may run different code during a deploy. */
export interface Call {
  readonly format: number
  readonly operation: string
  readonly values: readonly unknown[]
}

export interface Reply {
  readonly format: number
  readonly result?: unknown
}

export const encode = (message: Call | Reply): string =>
  stringify(message, { bytes: (value) => value instanceof Uint8Array && [asBuffer(value).toString('base64')] })

export const decode = (text: string): unknown => parse(text, { bytes: ([base64]) => Buffer.from(base64, 'base64') })
