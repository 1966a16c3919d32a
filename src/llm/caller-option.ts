import { SameworldError } from '../base/errors.ts'
import { Run } from '../engine/run.ts'
import { checkCaller, checkTenant } from '../tenancy/caller.ts'
import { isObject } from './providers/json.ts'

/** The `caller` option of a wrapper. What a function gives is checked at each call. */
export function checkCallerOption(caller: unknown, owner: string): void {
  if (typeof caller === 'function' || Run.frameOf(caller)) return
  if (!isObject(caller)) {
    throw new SameworldError(
      'invalid_caller',
      `${owner} needs a caller: { tenant: 'acme' }, the exported \`local\`, a task's \`run\`, or a function of the call.`,
    )
  }
  checkTenant(caller.tenant, 'caller.tenant')
  checkCaller(caller)
}
