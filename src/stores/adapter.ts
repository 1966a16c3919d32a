/** What the adapters for remote stores share. */
import { Buffer } from 'node:buffer'
import { type Duration, parseDuration } from '../base/duration.ts'
import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import { DAY } from '../base/time.ts'
import { STORE_FORMAT } from './types.ts'

export interface RemoteOptions {
  /** How long one call may take before the store counts as unavailable. */
  readonly deadline?: Duration | undefined
  /** Starts every name in the store, so that several caches can share it. Default: `sameworld`. */
  readonly prefix?: string | undefined
}

/** For a store on an open connection. */
export const SOCKET_DEADLINE = 1000
/** For a store behind HTTP, where a call may include a handshake or a cold start. */
export const HTTP_DEADLINE = 2000

/** Sorts after every character of a name, so `prefix + AFTER_NAMES` ends the range of a prefix. */
export const AFTER_NAMES = '~'
/** A page of a listing ends at this many items, or with the record that passes this many bytes. */
export const PAGE = { items: 256, bytes: 2 ** 21 } as const

export function remoteOptions(options: RemoteOptions, where: string, defaultDeadline: number, others: string[] = []) {
  checkOptions(options, ['deadline', 'prefix', ...others], where)
  const { prefix = 'sameworld' } = options
  checkOption(
    typeof prefix === 'string' && prefix.length <= 128 && /^[\w:-]+([./][\w:-]+)*$/.test(prefix),
    `The prefix of ${where}`,
    "up to 128 letters, digits, '_', '-' and ':', with single '.' or '/' between them",
  )
  return { prefix, deadline: deadlineOption(options.deadline ?? defaultDeadline, where) }
}

export function deadlineOption(duration: Duration, where: string): number {
  const deadline = parseDuration(duration, `The deadline of ${where}`)
  checkOption(deadline > 0 && Number.isFinite(deadline), `The deadline of ${where}`, 'finite and above zero')
  return deadline
}

/** Whether `value` is a URL with one of the protocols. The caller's message must not quote it: it may hold a password. */
export function isUrl(value: unknown, ...protocols: string[]): value is string {
  return typeof value === 'string' && URL.canParse(value) && protocols.includes(new URL(value).protocol.slice(0, -1))
}

/** Waits for the import of an optional peer dependency. */
export async function loadPeer<Module>(name: string, loading: Promise<Module>): Promise<Module> {
  try {
    return await loading
  } catch (cause) {
    const message = `This store needs the package '${name}', which could not be loaded. Run: npm install ${name}`
    throw new SameworldError('missing_dependency', message, { cause })
  }
}

export function checkFormat(found: number, store: string): void {
  if (found === STORE_FORMAT) return
  throw new SameworldError(
    'store_format',
    `The ${store} store holds data of format ${found}, and this version of sameworld reads format ${STORE_FORMAT}. ` +
      'Upgrade sameworld, or give this cache a prefix or schema of its own.',
  )
}

export function closedError(store: string): SameworldError {
  return new SameworldError('closed', `The ${store} store has been closed. Make a new one.`)
}

/** Runs `prepare` for the first caller, and again for the next one after a failure. */
export function untilDone<T>(prepare: () => Promise<T>): () => Promise<T> {
  let attempt: Promise<T> | undefined
  return () => {
    attempt ??= prepare().catch((error) => {
      attempt = undefined
      throw error
    })
    return attempt
  }
}

/** Lists in order of name, asking for the page after the last name seen until one is empty. */
export async function* byName<Item extends { readonly name: string }>(
  pageAfter: (name: string) => Promise<readonly Item[]>,
): AsyncIterable<Item> {
  for (let page = await pageAfter(''); page.length > 0; page = await pageAfter((page.at(-1) as Item).name)) yield* page
}

/** A lifetime as the whole, positive milliseconds that servers take, with ten years standing for no limit. */
export function boundedLifetime(lifetime = Infinity): number {
  return Math.min(Math.max(Math.ceil(lifetime), 1), 10 * 365 * DAY)
}

/** The same bytes, not a copy, for clients that take only a Buffer. */
export const asBuffer = (bytes: Uint8Array) => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length)
