/** The steps that only decisions take. */
import { Cancellation } from '../base/cancellation.ts'
import { SameworldError } from '../base/errors.ts'
import { Negative } from '../base/results.ts'
import { captureKeyed } from '../key/keyable.ts'
import { labelsOf, type Versions, withLabels } from '../key/versions.ts'
import type { Scope } from '../tenancy/scope.ts'
import { copy } from '../value/copy.ts'
import { equal } from '../value/equal.ts'
import type { Call } from './call.ts'
import type { Entry } from './entry.ts'
import { Frame, type Returned } from './frame.ts'
import type { DecisionRules } from './task.ts'

export const LIVE_PREFIX = 'live.'

/** Policies seldom change, and comparing with a tenant's last one costs far less than hashing it again. */
const lastKeyed = new WeakMap<Scope, { declared: Versions; live: unknown; versions: Versions }>()

/** Reads today's policy, environment and approval into the key. */
export async function keyLive(call: Call): Promise<void> {
  const frame = new Frame(call, [], new Cancellation())
  const stopFollowing = call.cancellation.onCancel((reason) => frame.cancellation.cancel(reason))
  const returned = await readLive(frame)
  stopFollowing()
  const given = liveIn(call, returned)
  if (given instanceof Negative) return call.refuse(given, given.state)
  let keyed = lastKeyed.get(call.scope)
  if (keyed?.declared !== call.versions || !equal(given, keyed.live)) {
    const live = captureKeyed(given, `What live() of decision '${call.task.name}' returned`).value
    keyed = { declared: call.versions, live, versions: withLabels(call.versions, labelsOf(live, LIVE_PREFIX)) }
    lastKeyed.set(call.scope, keyed)
  }
  call.live = keyed.live
  call.liveTrace = frame.trace
  call.versions = keyed.versions
}

/** Whether `live` still returns what the decision was made under. */
export async function isStillLive({ call, cancellation }: Frame): Promise<boolean> {
  return equal(liveIn(call, await readLive(new Frame(call, [], cancellation))), call.live)
}

function readLive(frame: Frame): Promise<Returned> {
  const { task, known } = frame.call
  return frame.execute((run) => (task.decision as DecisionRules).live(copy(known.input), run))
}

function liveIn({ task }: Call, returned: Returned): Record<string, unknown> | Negative<unknown> {
  if (returned.how === 'timeout') return new Negative('upstream_unavailable', 'live')
  if (returned.how !== 'returned') throw returned.error
  const live = returned.value
  if (live instanceof Negative) return live
  if (typeof live === 'object' && live !== null && 'policy' in live && live.policy !== undefined) return live
  throw new SameworldError(
    'invalid_result',
    `live() of decision '${task.name}' must return { policy, environment, approval }, with null for none.`,
  )
}

/** Asks `recheck` whether this caller may act on the decision now, and refuses the call if not. */
export async function recheck(call: Call, rules: DecisionRules, decision: Entry): Promise<void> {
  // The part of an incomplete decision could be acted on too.
  if (decision.state !== 'found' && !(decision.state === 'incomplete' && decision.value !== undefined)) return
  if ((await rules.recheck(decision.copy(), copy(call.known.input), call.caller)) === true) return
  call.refuse({ state: 'denied', source: 'recheck' }, 'recheck_refused')
}
