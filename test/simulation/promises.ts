// The promises, as rules about what a call may be given. A setting counts if it held at any moment during the call.
import { type Basis, type Call, type Computation, describe, type Invalidation } from './facts.ts'
import type { Model } from './model.ts'
import type { World } from './schedule.ts'

/** A result, or one chunk of a stream, as it reached a call. */
export interface Delivery {
  readonly call: Call
  readonly from: Computation
  readonly basis: Basis
  /** The result's `cache`. */
  readonly status: string
}

export function judgeDelivery(model: Model, delivery: Delivery): void {
  fresh(model, delivery)
  complete(model, delivery)
  isolated(model, delivery)
  honest(model, delivery)
  withinLifetime(model, delivery)
}

const wasStored = ({ call, from, status }: Delivery) =>
  status === 'hit' || status === 'stale' || (from.delivered !== undefined && from.delivered.at < call.began)

function outdates(invalidation: Invalidation, computation: Computation): boolean {
  const reaches = invalidation.tenant === undefined || invalidation.tenant === computation.tenant
  return reaches && computation.started < invalidation.issued && invalidation.names(computation)
}

function fresh(model: Model, { call, basis, status }: Delivery): void {
  for (const invalidation of model.invalidations) {
    const { acknowledged } = invalidation
    if (acknowledged === undefined || acknowledged.at > call.began) continue
    const old = basis.computations.find((computation) => outdates(invalidation, computation))
    const mayLag = !call.nested && call.time - acknowledged.time < (call.task.maxLag ?? 0)
    if (old === undefined) continue
    const detail = `${describe(old)} began before ${invalidation.name}`
    if (!mayLag) model.violate('Fresh', `an invalidated value was served (${status})`, detail)
    else if (invalidation.place === call.place)
      model.violate('Fresh', "maxLag hid the cache's own invalidation", detail)
    else model.reach('served within maxLag')
  }
  if (call.refresh && (status === 'hit' || status === 'stale')) model.violate('Fresh', 'a refresh did not compute')
}

function complete(model: Model, { call, from, basis }: Delivery): void {
  const wrong = (what: string, computation: Computation) => model.violate('Complete', what, describe(computation))
  if (from.task !== call.task || from.input !== call.input) wrong('the answer is to another question', from)
  if (from.version !== call.version) wrong("the version is not the handle's", from)
  for (const part of basis.computations) {
    const { task, version, tuning, tenant, who } = part
    if (part !== from && !model.histories.held(`version ${call.place.index} ${task.name}`, version, call.began)) {
      wrong('a nested task has another version now', part)
    }
    if (task.perTenant && !model.histories.held(`tuning ${tenant}`, tuning, call.began)) {
      wrong("the tenant's version has changed", part)
    }
    if (who && call.who && who.sample !== call.who.sample) wrong('the answer is of another sample', part)
  }
}

function isolated(model: Model, { call, from, basis, status }: Delivery): void {
  const { who } = call
  const wrong = (what: string, detail: string) => model.violate('Isolated', what, detail)
  for (const part of basis.computations) {
    if (!part.task.shared && part.who?.tenant !== who?.tenant) wrong("the value is another tenant's", describe(part))
    if (who && part.task.varyBy && part.principal !== who.principal) {
      wrong("the value is another principal's", describe(part))
    }
  }
  for (const right of basis.rights) if (!model.wasGranted(call, right)) wrong('the caller lacks a right', right)
  if (basis.personal && (status === 'joined' || (from.who && from.who !== who))) {
    wrong("one caller's denial or decision reached another", describe(from))
  }
}

function honest(model: Model, delivery: Delivery): void {
  const { from, basis } = delivery
  if (basis.flaw && wasStored(delivery))
    model.violate('Honest', 'a flawed result was stored', `${describe(from)}: ${basis.flaw}`)
}

function withinLifetime(model: Model, delivery: Delivery): void {
  if (!wasStored(delivery)) return
  const { call, from, basis, status } = delivery
  const grace = status === 'stale' && from.ended?.how === 'found' ? (call.task.staleFor ?? 0) : 0
  for (const part of basis.computations) {
    const lifetime = (part.ended?.how === 'absent' ? part.task.absentFor : part.task.ttl) ?? Infinity
    if (part.delivered && call.time > part.delivered.time + lifetime + grace) {
      model.violate('Lifetime', `an expired value was served (${status})`, describe(part))
    }
  }
}

/** The further rules for a decision that a caller could act on. */
export function judgeDecision(model: Model, { call, from, basis }: Delivery, isRecorded: boolean): void {
  const wrong = (what: string) => model.violate('Decision', what, describe(from))
  const made = from.ended?.at ?? 0
  if (!model.histories.held(`policy ${from.tenant}`, from.policy, Math.max(call.began, made)))
    wrong('the policy has changed')
  if (!model.wasGranted(call, 'approval')) wrong('recheck would have refused')
  if (basis.stale) wrong('it rests on a stale value')
  if (!isRecorded && !model.hasReached('erase', 'lose clock')) wrong('it is not in the ledger')
  for (const invalidation of model.invalidations) {
    if ((invalidation.acknowledged?.at ?? Infinity) > made) continue
    if (basis.computations.some((part) => outdates(invalidation, part))) wrong('its evidence changed while it was made')
  }
  if (!model.hasHeardAuthority(call)) model.violate('Fails the right way', 'a decision was given without its authority')
}

/** Once the run is over: a question that was computed twice needs a reason. */
export function judgeRepeats(model: Model, world: World): void {
  for (const again of model.computations) {
    if (again.started > model.disturbed) return
    const earlier = model.computations.filter(({ id, question }) => id < again.id && question === again.question)
    const first = earlier.find((computation) => isVisible(world, computation, again))
    if (first === undefined || earlier.some((computation) => isSpent(model, computation, again))) continue
    const where =
      first.place === again.place ? 'cache' : first.place.process === again.place.process ? 'process' : 'store'
    model.violate('Computed once', `one ${where} computed a question twice`, `${describe(first)} and #${again.id}`)
  }
}

/** An `eventual` store owes a finished result to no other cache, even in the same process. */
function isVisible({ visibility }: World, { place, ended }: Computation, again: Computation): boolean {
  if (visibility === 'immediate' || place === again.place) return true
  return place.process === again.place.process && (visibility === 'local' || (ended?.at ?? Infinity) > again.started)
}

function isSpent(model: Model, { ended, rests }: Computation, again: Computation): boolean {
  if (ended === undefined || rests.flaw) return true
  const named = rests.computations.flatMap((computation) => computation.batch ?? computation)
  return model.invalidations.some(({ issued, names }) => issued < again.started && named.some(names))
}
