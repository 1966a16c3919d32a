/**
 * The short way to a hit that was proved before. `lookup` alone decides what may be served. This only sees that the
 * caller is still admitted and that the clock has not moved, and otherwise hands the call over.
 */

import { isPending, type MaybePromise } from '../base/maybe.ts'
import { isSameStamp } from '../stores/authority-rules.ts'
import type { Caller } from '../tenancy/caller.ts'
import type { Scope } from '../tenancy/scope.ts'
import { type Call, NO_OPTIONS } from './call.ts'
import type { Engine } from './engine.ts'
import { lookup } from './lookup.ts'
import { NO_NAMES } from './marks.ts'
import { keepProof, type Proof } from './proof.ts'
import { askerOf, Run } from './run.ts'
import { finite } from './shelf.ts'
import type { Task } from './task.ts'

/** Whether the key and the checks of a call without options follow from its tenant and input alone. */
function isRepeatable(task: Task): boolean {
  const isKeyFixed = task.varyBy.length === 0 && !task.normalize && !task.versions.dependsOnTenant
  return isKeyFixed && !task.decision && task.audit === 0 && task.maxLag === 0
}

/** Gives the function for a task's calls that have no options. */
export function plainLookup<T>(
  engine: Engine,
  task: Task,
  present: (call: Call) => T,
  presentAgain: (proof: Proof) => T,
): (callerOrRun: unknown, input: unknown) => Promise<T> {
  if (!isRepeatable(task)) return (caller, input) => lookup(engine, task, caller, input, NO_OPTIONS, present)
  /** Trying in vain reads the input twice, so it waits until a call has left a proof. */
  let isWorthTrying = false
  const keepingProof = (call: Call) => {
    const proof = keepProof(call)
    isWorthTrying = proof !== undefined
    return proof ? presentAgain(proof) : present(call)
  }

  return (caller, input) => {
    // A listener is owed an event of each call's own, and a parent all that the entry rests on.
    if (engine.events.isHeard || Run.frameOf(caller)) return lookup(engine, task, caller, input, NO_OPTIONS, present)
    if (!isWorthTrying) return lookup(engine, task, caller, input, NO_OPTIONS, keepingProof)
    try {
      const asker = askerOf(engine, caller)
      const scope = engine.scopeOf(task, asker.tenant)
      const known = engine.localTier.recognize(scope.id, task.name, input)
      const admitted = known?.proof?.task === task ? admits(engine, task, asker.caller) : undefined
      // Read again, since `authorize` is the user's code.
      const proof = known?.proof
      if (admitted === true && proof?.task === task && tryRepeat(engine, scope, proof)) {
        return Promise.resolve(presentAgain(proof))
      }
      // `lookup` may fail before it gets to the verdict.
      if (isPending(admitted)) admitted.catch(() => {})
      return lookup(engine, task, caller, input, { begun: { asker, admitted } }, keepingProof)
    } catch (error) {
      return Promise.reject(error)
    }
  }
}

/** A throw goes to `lookup`, which reports it. */
function admits(engine: Engine, task: Task, caller: Caller): MaybePromise<boolean> {
  try {
    return engine.authorizer.allows(caller, task.name, 'read')
  } catch (error) {
    return Promise.reject(error)
  }
}

/** Counts a hit if the proof still holds. Whatever fails or has to wait is left to `lookup`, which tries it again. */
function tryRepeat(engine: Engine, scope: Scope, proof: Proof): boolean {
  const { endsAt } = proof
  if (proof.repeatsLeft === 0) return false
  try {
    const clock = engine.store.authority.clock(scope.id, NO_NAMES, proof)
    if (isPending(clock)) clock.catch(() => {})
    if (isPending(clock) || clock === undefined || !isSameStamp(clock, proof)) return false
    if (finite(engine.retentionOf(scope)) !== proof.retention) return false
    if (endsAt !== undefined && !(clock.now < endsAt)) return false
    proof.repeatsLeft--
    engine.uses.countRepeat(proof, clock.now)
    return true
  } catch {
    return false
  }
}
