import { SameworldError } from '../base/errors.ts'
import { isPending, type MaybePromise } from '../base/maybe.ts'
import { type Caller, local } from './caller.ts'

export type Action = 'read' | 'write' | 'invalidate' | 'inspect'

export interface AccessRequest {
  /** A task's name, `raw` for artifacts, or `*` when the action is not about one task. */
  readonly task: string
  readonly action: Action
  /** The labels that the data needs. Empty on the first check of a call. */
  readonly access: readonly string[]
}

export type Authorize<C = Caller> = (caller: C, request: AccessRequest) => MaybePromise<boolean>

export const ANY_TASK = '*'
export const NO_LABELS: readonly string[] = Object.freeze([])

export function checkLabels(labels: readonly unknown[], subject: string): asserts labels is readonly string[] {
  if (labels.every((label) => typeof label === 'string' && label !== '')) return
  throw new SameworldError('invalid_option', `${subject} must each be a string that is not empty.`)
}

export class Authorizer {
  readonly #authorize: Authorize | undefined

  constructor(authorize: Authorize | undefined) {
    this.#authorize = authorize
  }

  allows(caller: Caller, task: string, action: Action, access = NO_LABELS): MaybePromise<boolean> {
    const authorize = this.#authorize
    if (authorize === undefined) {
      if (caller === local) return true
      throw new SameworldError(
        'authorize_required',
        'This cache has no `authorize`, so it cannot tell who may read what. Pass `authorize` to createCache, ' +
          "or, in a program with one user, pass the caller `local` that 'sameworld' exports.",
      )
    }
    const verdict = authorize(caller, { task, action, access })
    return isPending(verdict) ? Promise.resolve(verdict).then((later) => later === true) : verdict === true
  }

  /** For calls that have no result in which to report a refusal. */
  async demand(caller: Caller, task: string, action: Action, access = NO_LABELS): Promise<void> {
    if (await this.allows(caller, task, action, access)) return
    throw new SameworldError('denied', `authorize refused '${action}' on '${task}' for this caller.`, {
      result: {
        state: 'denied',
        source: 'authorize',
        value: undefined,
        cache: 'bypass',
        reason: 'unauthorized',
        key: undefined,
        provenance: undefined,
      },
    })
  }
}
