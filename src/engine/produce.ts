/** Runs a flight's computation, checks that the world held still meanwhile, and keeps what may be kept. */
import type { Reason } from '../base/reasons.ts'
import type { Stamp } from '../stores/types.ts'
import { NO_LABELS } from '../tenancy/authorizer.ts'
import { copy } from '../value/copy.ts'
import { assemble } from './assemble.ts'
import { Batch } from './batch.ts'
import type { Call } from './call.ts'
import { isStillLive } from './decision.ts'
import { bareDraft, type Draft, draftOf, failedDraft } from './draft.ts'
import type { Entry } from './entry.ts'
import type { Feed } from './feed.ts'
import type { Flight, Outcome } from './flight.ts'
import { Frame, type Returned } from './frame.ts'
import { mark, withdraw } from './invalidate.ts'
import { recordDecision, recordFailure } from './ledger.ts'
import { outdatedBy, replacedMark } from './marks.ts'
import { namesOf } from './progress.ts'
import { storeEntry } from './shelf.ts'
import type { Vault } from './vault.ts'

/** `entry` stores the result as usual, `ledger` only records it where the ledger would, `nothing` leaves no trace. */
export type Keep = 'entry' | 'ledger' | 'nothing'

interface Afterwards {
  readonly now: number
  readonly validAt: Stamp | undefined
  /** Why a result of any kind may not be stored now. */
  readonly obstacle: Reason | undefined
}

export async function produce(flight: Flight, keep: Keep): Promise<Outcome> {
  const { call } = flight
  const returned = await execute(flight)
  const frame = flight.frame as Frame
  const { trace } = frame
  let draft = await draftOf(call, returned)
  const isLabelled = trace.access.size + draft.access.length > 0
  const access = isLabelled ? Object.freeze([...new Set([...trace.access, ...draft.access])]) : NO_LABELS
  if (isLabelled && draft.state !== 'error') {
    const allowed = await call.engine.authorizer.allows(call.caller, call.task.name, 'read', access)
    if (!allowed) draft = bareDraft('denied', 'authorize', 'unauthorized')
  }

  // `live` is read before the clock, so that both were unchanged at one moment after the decision was made.
  if (call.task.decision && isAnswer(draft)) draft = await underSameLive(frame, draft)
  if (keep === 'entry' && replacesAll(flight, draft)) await endAllEarlier(call)
  const names = namesOf(call, trace)
  const { now, validAt, obstacle } = await readAfterwards(flight, names)
  if (call.task.decision && isAnswer(draft) && obstacle) draft = voidDecision(obstacle)

  const entry = assemble(call, frame, draft, { names, access, validAt, now })
  let unstored = draft.unstored ?? trace.taint ?? obstacle
  // After an erasure nothing is written, not even that the run failed.
  const vault = keep === 'nothing' || obstacle === 'clock_lost' ? undefined : call.vault
  if (vault && call.task.decision) {
    const isRecorded = await recordDecision(call, vault, entry, draft.captured, unstored)
    if (!isRecorded && isAnswer(draft)) {
      return outcomeOf(flight, { ...entry, ...UNRECORDED }, draft, 'ledger_unavailable')
    }
  } else if (vault && entry.provenance.status !== 'complete') {
    await recordFailure(call, vault, entry, draft.captured, unstored)
  }
  if (vault && keep === 'entry') unstored = await replaceEntry(flight, vault, entry, unstored)
  return outcomeOf(flight, entry, draft, unstored)
}

function execute(flight: Flight): Promise<Returned> {
  const { call, feed } = flight
  const { compute } = call.task
  if (compute === undefined) return batchOf(call).compute(flight)
  const frame = new Frame(call, [call.address.key], flight.cancellation, call.liveTrace?.reopen())
  flight.begin(frame)
  return frame.execute((run) => compute(copy(call.known.input), run, feed as Feed))
}

function batchOf(call: Call): Batch {
  const { batch } = call.options
  if (batch && !call.alone) return batch
  batch?.pass(call)
  return new Batch(call.inBackground ? 0 : 1)
}

const isAnswer = ({ state }: Draft) => state === 'found' || state === 'absent' || state === 'incomplete'

const UNRECORDED = { state: 'upstream_unavailable', source: 'ledger', value: undefined, copy: () => undefined } as const

async function underSameLive(frame: Frame, draft: Draft): Promise<Draft> {
  try {
    return (await isStillLive(frame)) ? draft : bareDraft('upstream_unavailable', 'live', 'world_changed')
  } catch (error) {
    return failedDraft(error, 'threw')
  }
}

function voidDecision(obstacle: Reason): Draft {
  const lacksAuthority = obstacle === 'store_unavailable' || obstacle === 'clock_lost'
  return lacksAuthority
    ? bareDraft('upstream_unavailable', 'authority', obstacle)
    : bareDraft('upstream_unavailable', 'evidence', 'world_changed')
}

async function readAfterwards({ call, stamp, frame }: Flight, names: readonly string[]): Promise<Afterwards> {
  const { engine, scope } = call
  const { trace } = frame as Frame
  const without = (obstacle: Reason | undefined) => ({ now: engine.host.now(), validAt: stamp, obstacle })
  if (stamp === undefined) return without(call.bypass)
  try {
    const clock = await engine.store.authority.clock(scope.id, names, stamp)
    if (clock === undefined) return without('clock_lost')
    const { epoch, revision, now } = clock
    const outdated = outdatedBy(clock, stamp, trace.entities.size > 0)
    if (outdated) return { now, validAt: stamp, obstacle: outdated }
    // With names missing, a decision has to take any invalidation for its own.
    const isInDoubt = call.task.decision && trace.openStreams > 0 && revision > stamp.revision
    if (isInDoubt) return { now, validAt: stamp, obstacle: 'invalidated' }
    return {
      now,
      validAt: { epoch, revision },
      obstacle: trace.expiresAt <= now && !trace.stale ? 'expired' : undefined,
    }
  } catch (error) {
    engine.survive(error, 'authority', call.tenant)
    return without('store_unavailable')
  }
}

/** Gives the reason when the entry was not stored. */
async function replaceEntry(
  { call, superseded }: Flight,
  vault: Vault,
  entry: Entry,
  obstacle: Reason | undefined,
): Promise<Reason | undefined> {
  const unstored = obstacle ?? (superseded ? 'refresh' : await storeEntry(call, vault, entry))
  // Other processes would go on serving the old entry from their local tiers, as it is still valid or may be stale.
  const isOldServable =
    (call.options.refresh && call.parent !== undefined) || (entry.state === 'absent' && call.task.staleFor > 0)
  if (isOldServable && entry.provenance.status === 'complete' && !superseded) await withdrawOld(call)
  return unstored
}

/** Not under a parent, which would take the mark for an invalidation of itself. There, the known entries are withdrawn. */
function replacesAll({ call, frame, superseded }: Flight, { state }: Draft): boolean {
  const isWhole = (state === 'found' || state === 'absent') && !frame?.trace.partial
  return (
    call.options.refresh === true && call.parent === undefined && call.vault !== undefined && isWhole && !superseded
  )
}

/** Reaches earlier results that this process cannot see: in other local tiers, and in parents that outlived them. */
async function endAllEarlier({ engine, scope, address, tenant }: Call): Promise<void> {
  await mark(engine, scope, [replacedMark(address.key)]).catch((error) => engine.survive(error, 'authority', tenant))
}

async function withdrawOld(call: Call): Promise<void> {
  const old = [call.found, call.resident?.entry].flatMap((entry) => entry?.provenance.id ?? [])
  if (old.length === 0) return
  await withdraw(call.engine, call.scope, old).catch((error) => call.engine.survive(error, 'authority', call.tenant))
}

function outcomeOf(flight: Flight, entry: Entry, draft: Draft, unstored: Reason | undefined): Outcome {
  const { trace, keys } = flight.frame as Frame
  const isShareableError = entry.state === 'error' && unstored !== 'aborted'
  // A timeout holds no value, and making each waiter sit through its own would only multiply the wait.
  const personal =
    (trace.personal && unstored !== 'timeout') || entry.state === 'denied' || !(draft.captured || isShareableError)
  const { stale, openStreams, ownUsd = 0 } = trace
  return { entry, unstored, reused: false, personal, stale, spentUsd: ownUsd / keys.length, openStreams }
}
