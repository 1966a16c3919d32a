/** The steps that only decisions take. */
import { SameworldError } from '../base/errors.ts'
import { Negative } from '../base/results.ts'
import { captureKeyed } from '../key/keyable.ts'
import { labelsOf, withLabels } from '../key/versions.ts'
import { copy } from '../value/copy.ts'
import { equal } from '../value/equal.ts'
import type { Call } from './call.ts'
import type { Entry } from './entry.ts'
import { Frame } from './frame.ts'
import type { DecisionRules } from './task.ts'

export const LIVE_PREFIX = 'live.'

/** Reads today's policy, environment and approval into the key. */
export async function keyLive(call: Call): Promise<void> {
  const frame = new Frame(call, [])
  const stopFollowing = call.cancellation.onCancel((reason) => frame.cancellation.cancel(reason))
  const live = await readLive(frame).finally(stopFollowing)
  if (live instanceof Negative) return call.refuse(live, live.state)
  call.live = live
  call.liveTrace = frame.trace
  call.versions = withLabels(call.versions, labelsOf(live, LIVE_PREFIX))
}

/** Whether `live` still returns what the decision was made under. */
export async function isStillLive(computed: Frame): Promise<boolean> {
  const live = await readLive(new Frame(computed.call, [], computed.cancellation))
  return equal(live, computed.call.live)
}

async function readLive(frame: Frame): Promise<Record<string, unknown> | Negative> {
  const { task, known } = frame.call
  const returned = await frame.execute((run) => (task.decision as DecisionRules).live(copy(known.input), run))
  if (returned.how === 'timeout') return new Negative('upstream_unavailable', 'live')
  if (returned.how !== 'returned') throw returned.error
  const live = returned.value
  if (live instanceof Negative) return new Negative<never>(live.state, live.source, undefined, live.retryAfter)
  if (typeof live !== 'object' || live === null || !('policy' in live) || live.policy === undefined) {
    throw new SameworldError(
      'invalid_result',
      `live() of decision '${task.name}' must return { policy, environment, approval }, with null for none.`,
    )
  }
  return captureKeyed(live, `What live() of decision '${task.name}' returned`).value
}

/** Asks `recheck` whether this caller may act on the decision now, and refuses the call if not. */
export async function recheck(call: Call, rules: DecisionRules, decision: Entry): Promise<void> {
  // The part of an incomplete decision could be acted on too.
  if (decision.state !== 'found' && !(decision.state === 'incomplete' && decision.value !== undefined)) return
  if ((await rules.recheck(decision.copy(), copy(call.known.input), call.caller)) === true) return
  call.refuse({ state: 'denied', source: 'recheck' }, 'recheck_refused')
}
