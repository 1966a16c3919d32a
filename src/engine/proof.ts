import type { LookupEvent } from '../base/events.ts'
import type { Stamp } from '../stores/types.ts'
import type { Plan } from '../value/plan.ts'
import type { Call } from './call.ts'
import type { Resident } from './local-tier.ts'
import { finite } from './shelf.ts'
import type { Task } from './task.ts'
import { endOf, standsAlone } from './verify.ts'

/** What a hit rested on, in one place: reading it from the entry's many parts would double the time of a repeat. */
export interface Proof extends Stamp {
  readonly task: Task
  readonly retention: number | undefined
  readonly endsAt: number | undefined
  readonly plan: Plan
  repeatsLeft: number
  /** Repeats that neither the meter nor the entry store has been told of. */
  untold: number
  readonly resident: Resident
  /** The meter counts each repeat as this hit, since timing one would add a twentieth to it. */
  readonly event: LookupEvent
}

/** After this many, a hit is looked up and timed again. */
const REPEATS = 255

/** Keeps the proof of a finished call, if it was a hit that rested on nothing but the clock and needed no wait. */
export function keepProof(call: Call): Proof | undefined {
  const { engine, task, resident, served, event } = call
  if (call.waited || call.status !== 'hit' || served?.state !== 'found' || served !== resident?.entry) return undefined
  if (event === undefined || !standsAlone(served)) return undefined
  const { epoch, revision } = served.validAt as Stamp
  const endsAt = endOf(call, served)
  const before = resident.known.proof
  const proof: Proof = {
    task,
    epoch,
    revision,
    retention: finite(engine.retentionOf(call.scope)),
    endsAt: endsAt === Infinity ? undefined : endsAt,
    plan: before?.resident === resident ? before.plan : engine.localTier.planFor(resident),
    repeatsLeft: REPEATS,
    untold: 0,
    resident,
    event,
  }
  resident.known.prove(proof)
  return proof
}
