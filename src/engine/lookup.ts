import { SameworldError } from '../base/errors.ts'
import { isPending } from '../base/maybe.ts'
import { answer, willHit } from './answer.ts'
import { Call, type LookupOptions } from './call.ts'
import { recheck } from './decision.ts'
import type { Engine } from './engine.ts'
import type { Entry } from './entry.ts'
import { fetchStored } from './fetch.ts'
import { captureQuestion, makeKey } from './keying.ts'
import { report } from './report.ts'
import { askerOf } from './run.ts'
import type { Task } from './task.ts'
import { verify } from './verify.ts'

/** A step returns a promise only when it has to wait, so a warm hit on a local store takes no turn of the event loop. */
type Step = (call: Call) => Promise<void> | undefined

/** Any of them may end the call by giving it a status. The seventh step, `report`, always runs. */
const STEPS: readonly Step[] = [admit, makeKey, fetchStored, verify, reconfirm, answer]

/** Every call but the repeat of a hit that this proved. `present` turns the finished call into what the caller gets. */
export async function lookup<T>(
  engine: Engine,
  task: Task,
  callerOrRun: unknown,
  input: unknown,
  options: LookupOptions,
  present: (call: Call) => T,
): Promise<T> {
  const beganAt = engine.host.elapsed()
  const call = new Call(engine, task, options.begun?.asker ?? askerOf(engine, callerOrRun), options)
  if (call.parent) call.parent.trace.unsettled++
  engine.background.enter()
  try {
    options.signal?.throwIfAborted()
    call.parent?.cancellation.throwIfCancelled()
    captureQuestion(call, input)
    // The steps come round again only for a decision whose world changed while it was being made.
    for (let index = 0; call.status === undefined; index = (index + 1) % STEPS.length) {
      const pending = (STEPS[index] as Step)(call)
      if (pending === undefined) continue
      call.waited = true
      await (options.signal ? call.cancellation.race(pending) : pending)
    }
  } catch (error) {
    call.status = call.served = undefined
    throw error
  } finally {
    report(call, beganAt)
    engine.background.leave()
  }
  return present(call)
}

function admit(call: Call): Promise<void> | undefined {
  const allowed = call.options.begun?.admitted ?? call.engine.authorizer.allows(call.caller, call.task.name, 'read')
  if (allowed === true && !call.options.refresh) return undefined
  return admitLater(call, allowed)
}

async function admitLater(call: Call, mayRead: boolean | Promise<boolean>): Promise<void> {
  let allowed = isPending(mayRead) ? await mayRead : mayRead
  if (allowed && call.options.refresh && call.task.shared !== undefined) {
    const message = `Task '${call.task.name}' is shared, so no tenant may refresh it. Use cache.admin.invalidate.`
    throw new SameworldError('shared_target', message)
  }
  if (allowed && call.options.refresh)
    allowed = await call.engine.authorizer.allows(call.caller, call.task.name, 'write')
  if (!allowed) call.refuse({ state: 'denied', source: 'authorize' }, 'unauthorized')
}

function reconfirm(call: Call): Promise<void> | undefined {
  const { decision } = call.task
  return decision && willHit(call) ? recheck(call, decision, call.found as Entry) : undefined
}
