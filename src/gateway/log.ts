import { SameworldError } from '../base/errors.ts'
import type { CacheEvent } from '../base/events.ts'
import type { Refusal } from './refusal.ts'

/** No record holds an input, a value, a path or a secret. */
export interface LogRecord {
  /** Milliseconds since 1970. */
  readonly time: number
  readonly level: 'info' | 'warn' | 'error'
  readonly event: string
  readonly [field: string]: unknown
}

export type Log = (record: LogRecord) => void

/** A request that ended in the gateway's own error. */
export function failureFields({ code, cause, status }: Refusal): object {
  if (status < 500 || !(cause instanceof Error)) return { error: code }
  if (cause instanceof SameworldError) return { error: code, cause: cause.message }
  // Anyone else's message may quote what it failed on.
  const system = (cause.cause as { code?: string } | undefined)?.code
  return {
    error: code,
    cause: system ?? cause.name,
    at: system ? undefined : /^ {4}at (.*)/m.exec(cause.stack ?? '')?.[1],
  }
}

export const levelOf = (status: number) => (status >= 500 ? 'error' : status >= 400 ? 'warn' : 'info')

/** Entities' names are the clients' own text, so they are counted. */
export function logEvent(log: Log, given: CacheEvent): void {
  if (given.type === 'store_error') {
    const { tenant, role, message } = given
    log({ time: Date.now(), level: 'error', event: given.type, tenant, role, message })
  } else if (given.type === 'invalidate') {
    const { tenant, kind, names } = given
    log({ time: Date.now(), level: 'info', event: given.type, tenant, kind, count: names.length })
  }
}
