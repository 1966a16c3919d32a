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
  readonly plan: Plan | undefined
  repeatsLeft: number
  /** Repeats that wait to be counted. Unset until one has been counted since `Uses` last told. */
  uncounted: number | undefined
  readonly resident: Resident
  /** The meter counts each repeat as this hit, since timing one would add a twentieth to it. */
  readonly event: LookupEvent
}

/** After so many, a hit is looked up and timed again. The hit that makes the first proof is slow, so it stands for few. */
const REPEATS = { first: 15, later: 255 }

/** Keeps the proof of a finished call, if it was a hit that rested on nothing but the clock and needed no wait. */
export function keepProof(call: Call): Proof | undefined {
  const { engine, task, resident, served, event } = call
  if (call.waited || call.status !== 'hit' || served?.state !== 'found' || served !== resident?.entry) return undefined
  const { known } = resident
  // An input that has no tape yet has too few hits to repay a proof.
  if (event === undefined || known.tape === undefined || !standsAlone(served)) return undefined
  const { epoch, revision } = served.validAt as Stamp
  const retention = engine.retentionOf(call.scope)
  // `endOf` asks for the retention again, and may get another answer.
  const endsAt = Math.min(endOf(call, served), served.provenance.producedAt + retention)
  if (known.resident(resident.variant) !== resident) return undefined
  // Two definitions that take turns would otherwise keep spoiling each other's proof.
  if (known.proof && known.proof.task !== task && engine.tasks.get(task.name) !== task) return undefined
  known.proof = {
    task,
    epoch,
    revision,
    retention: finite(retention),
    endsAt: endsAt === Infinity ? undefined : endsAt,
    plan: engine.localTier.planFor(resident),
    repeatsLeft: known.proof?.resident === resident ? REPEATS.later : REPEATS.first,
    uncounted: undefined,
    resident,
    // A shared entry outlives the tenant that asked.
    event: task.shared === undefined ? event : { ...event, tenant: '' },
  }
  return known.proof
}
