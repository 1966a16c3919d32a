/** Gives a call its answer: the verified entry, another call's result, or a computation of its own. */
import { SameworldError } from '../base/errors.ts'
import { isPending } from '../base/maybe.ts'
import type { Call } from './call.ts'
import { change } from './changes.ts'
import { recheck } from './decision.ts'
import type { Entry } from './entry.ts'
import { whyNothingStored } from './explain.ts'
import { fetchFromStore, openVault } from './fetch.ts'
import { Flight, hasLandedSince, type Outcome } from './flight.ts'
import { accepts, isWorthJoining, offerChunks } from './join.ts'
import { awaitTurn } from './lease.ts'
import { produce } from './produce.ts'
import { reportSpend } from './report.ts'
import { isHit, judgeFound, verifyStored } from './verify.ts'

/** After this many results that it could not take, a call computes alone rather than queue again. */
const MOST_JOINS = 2
const MOST_DECISION_ATTEMPTS = 2

/** Whether the verified entry is what the call will be given. */
export const willHit = (call: Call): boolean => isHit(call) && !call.options.refresh && call.engine.mode !== 'observe'

/** Leaves the call without a status when a decision has to start again. */
export function answer(call: Call): Promise<void> | undefined {
  if (!willHit(call)) return answerMiss(call)
  const { engine, resident } = call
  const entry = call.found as Entry
  call.serve('hit', entry, undefined)
  if (resident?.entry === entry) engine.uses.count(resident, call.now)
  // The store counted its own read of the entry, but not of the pointer.
  else engine.store.entries.touch?.(call.scope.id, call.address.pointerName)
  if (call.task.audit > 0) engine.auditor?.hit(call, entry)
  return undefined
}

async function answerMiss(call: Call): Promise<void> {
  const { engine, task, options } = call
  call.alone = call.parent?.isComputing(call) === true
  if (call.stale && !options.refresh && engine.mode !== 'observe') return serveStale(call)
  if (engine.mode === 'replay' || options.onlyIfCached) throw await replayMiss(call)

  if (engine.mode === 'off' && !task.decision) call.bypass = 'mode_off'
  // The successor that another process stored has to be withdrawn as well.
  if (options.refresh && call.parent && call.resident) await fetchFromStore(call)
  if (call.vault === undefined) await openVault(call, true)
  if (task.decision && call.bypass) {
    return call.refuse({ state: 'upstream_unavailable', source: 'authority' }, call.bypass)
  }

  if (engine.mode === 'on') await shareOrCompute(call)
  else await computeAlone(call)
  if (task.decision && call.served) await finishDecision(call, call.served)
}

async function replayMiss(call: Call): Promise<SameworldError> {
  await explainMiss(call)
  call.reason = call.bypass ?? call.changes[0]?.reason
  const why = call.changes.map(({ message }) => message).join('; ')
  const message = `Task '${call.task.name}' missed and may not compute: ${why}. Record the call in mode 'on' first.`
  return new SameworldError('replay_miss', message)
}

async function explainMiss(call: Call): Promise<void> {
  if (call.options.refresh) call.changes = [change('refresh')]
  else if (call.bypass === 'store_unavailable') call.changes = [change('store_unavailable')]
  else if (call.found === undefined && call.changes.length === 0) {
    const changes = await whyNothingStored(call)
    if (call.found === undefined) call.changes = changes
  }
}

function serveStale(call: Call): void {
  const { engine } = call
  call.serve('stale', call.found as Entry, 'expired')
  if (engine.mode !== 'on' || call.options.onlyIfCached || engine.joinable.has(call.address.key)) return
  engine.background.add(refreshBehind(call.detached()))
}

async function refreshBehind(call: Call): Promise<void> {
  const flight = new Flight(call, true, async (flight) => {
    await openVault(call, false)
    return fly(flight)
  })
  flight.feed?.drain()
  const { unstored, spentUsd } = await flight.wait(call)
  const { tenant, task, address } = call
  const stored = unstored === undefined
  call.engine.events.emit({
    type: 'refresh',
    tenant,
    task: task.name,
    key: address.key,
    stored,
    reason: unstored,
    spentUsd,
  })
}

/** Computes a call's question again, storing nothing: for audits. */
export async function computeAside(original: Call): Promise<Outcome> {
  const call = original.detached()
  await openVault(call, false)
  const flight = new Flight(call, false, (flight) => produce(flight, 'nothing'))
  flight.feed?.drain()
  return flight.wait(call)
}

/** In `off` and `observe` mode every call computes. */
async function computeAlone(call: Call): Promise<void> {
  const { engine } = call
  const observing = engine.mode === 'observe'
  const stored = (isHit(call) || call.stale) && !call.options.refresh ? call.found : undefined
  if (observing) {
    call.wouldHit = stored !== undefined
    await explainMiss(call)
  }
  // An entry that would have been served stays, so that its age and staleness are those of a real cache.
  const keep = observing && (stored === undefined || call.stale) ? 'entry' : 'ledger'
  const outcome = await lead(call, false, (flight) => produce(flight, keep))
  call.serve('bypass', outcome.entry, observing ? 'observe' : 'mode_off')
  if (stored) engine.auditor?.observed(call, stored, outcome)
}

async function shareOrCompute(call: Call): Promise<void> {
  const { joinable } = call.engine
  const { key } = call.address
  let { alone } = call
  for (let joins = 0, flight = joinable.get(key); flight && !alone; flight = joinable.get(key)) {
    let isWorthIt = isWorthJoining(call, flight)
    if (isPending(isWorthIt)) {
      isWorthIt = await isWorthIt
      if (joinable.get(key) !== flight) continue
    }
    if (!isWorthIt) break
    // Computing it here ends the wait, or shows the cycle.
    alone = call.alone = call.parent?.isAwaitedBy(flight) === true
    if (alone) break
    const outcome = await follow(call, flight)
    if (call.status) return
    // A value that cannot be copied, or a decision under it, will be no different next time.
    alone = ++joins === MOST_JOINS || (outcome?.personal === true && outcome.entry.state === 'found')
    // The next stamp must not predate the invalidation that spoilt this result.
    if (call.vault) await openVault(call, false)
  }
  const { entry, reused, unstored } = await lead(call, !alone, alone ? computeExplained : fly)
  if (reused) call.serve('joined', entry, 'in_flight')
  else if (call.bypass) call.serve('bypass', entry, call.bypass)
  else call.serve('miss', entry, unstored ?? call.changes[0]?.reason)
}

async function lead(call: Call, joinable: boolean, work: (flight: Flight) => Promise<Outcome>): Promise<Outcome> {
  call.cancellation.throwIfCancelled()
  call.engine.ending.throwIfCancelled()
  const flight = new Flight(call, joinable, work)
  if (flight.feed) void offerChunks(call, flight)
  call.computed = true
  try {
    call.outcome = await flight.wait(call)
  } catch (error) {
    // The caller has left, but the work may go on for others and is paid for all the same.
    call.engine.background.add(flight.done.then(({ spentUsd }) => reportSpend(call, spentUsd)))
    throw error
  }
  call.computed = !call.outcome.reused
  call.spentUsd += call.outcome.spentUsd
  return call.outcome
}

/** Serves the flight's result to the call if it may have it. */
async function follow(call: Call, flight: Flight): Promise<Outcome | undefined> {
  call.options.batch?.pass(call)
  const landed = flight.wait(call).catch((error) => {
    // What went wrong for the other call, such as its `authorize` throwing, is not this call's failure.
    if (call.cancellation.cancelled) throw error
    return undefined
  })
  const offered = flight.feed && offerChunks(call, flight).catch((error) => call.cancellation.cancel(error))
  const outcome = await landed
  await offered
  const wasOnlyUncopyable = call.streaming && outcome?.entry.state === 'found' && !flight.frame?.trace.personal
  if (outcome && (await accepts(call, flight, wasOnlyUncopyable ? { ...outcome, personal: false } : outcome))) {
    call.outcome = outcome
    call.serve('joined', outcome.entry, 'in_flight')
  } else if (call.streaming) call.refuse({ state: 'upstream_unavailable', source: 'shared stream' }, 'in_flight')
  return outcome
}

async function computeExplained(flight: Flight): Promise<Outcome> {
  await explainMiss(flight.call)
  return produce(flight, 'entry')
}

/** The work of a flight that others may join. */
async function fly(flight: Flight): Promise<Outcome> {
  const { call } = flight
  const { engine } = call
  const mayReuse = call.vault !== undefined && !call.options.refresh
  const takesLease = mayReuse && engine.store.entries.visibility === 'immediate'
  const turn = takesLease ? awaitTurn(flight) : undefined
  // Even after a failure the flight must not land before its turn has come, or nothing would release the lease.
  await (turn ? Promise.all([explainMiss(call), turn]).finally(() => turn) : explainMiss(call))
  if (mayReuse && !isHit(call) && hasLandedSince(call.began)) await lookAgainInProcess(call)
  if (!mayReuse || !isHit(call)) return produce(flight, 'entry')
  return { entry: call.found as Entry, unstored: undefined, reused: true, personal: false, stale: false, spentUsd: 0 }
}

/** The flight that a call would have joined may have landed between its first look and the start of its own. */
async function lookAgainInProcess(call: Call): Promise<void> {
  const { localTier, store } = call.engine
  const landed = localTier.get(call.address.entryName)?.entry
  if (landed && landed !== call.found && landed !== call.resident?.entry) {
    call.found = landed
    await judgeFound(call)
  } else if (store.entries.visibility === 'local') await verifyStored(call)
}

async function finishDecision(call: Call, decision: Entry): Promise<void> {
  const reason = call.outcome?.unstored
  if (reason === 'world_changed' && ++call.attempts < MOST_DECISION_ATTEMPTS) return call.startAgain()
  if (call.task.decision) await call.cancellation.race(recheck(call, call.task.decision, decision))
}
