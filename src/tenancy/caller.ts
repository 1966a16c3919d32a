import { SameworldError } from '../base/errors.ts'

/** Who is asking. Add whatever fields `authorize` and `varyBy` need. */
export interface Caller {
  readonly tenant: string
  /** Handles and secrets. It reaches `run.context`, must not change the answer, and is never keyed, stored or logged. */
  readonly context?: unknown
}

/** The one caller that a cache without `authorize` accepts: for scripts, tests and programs with one user. */
export const local: { readonly tenant: 'local' } = Object.freeze({ tenant: 'local' })

const seenByRuns = new WeakSet<object>()

/** Makes `run.caller`, which is remembered so that passing it on in place of `run` can be refused. */
export function seenCaller(fields: Record<string, unknown>): Readonly<Record<string, unknown>> {
  seenByRuns.add(fields)
  return Object.freeze(fields)
}

export function checkCaller(caller: unknown): asserts caller is Caller {
  if (typeof caller !== 'object' || caller === null) {
    throw new SameworldError(
      'invalid_caller',
      "The first argument must be a caller, such as { tenant: 'acme' } or the exported `local`, or a task's `run`.",
    )
  }
  if (seenByRuns.has(caller)) {
    throw new SameworldError(
      'invalid_caller',
      'run.caller was passed as a caller, which would hide this call from its parent. Pass `run` itself.',
    )
  }
  checkTenant((caller as Partial<Caller>).tenant, 'The first argument is the caller, and its tenant')
}

export function checkTenant(tenant: unknown, subject: string): asserts tenant is string {
  if (typeof tenant === 'string' && tenant.trim() !== '') return
  const fault = tenant === undefined ? 'missing' : typeof tenant === 'string' ? 'empty' : 'not a string'
  throw new SameworldError('invalid_caller', `${subject} is ${fault}. Name the tenant, as in { tenant: 'acme' }.`)
}
