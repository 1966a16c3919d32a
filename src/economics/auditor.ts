/** Measures s, the share of hits that are stale, by setting stored answers against fresh ones. */
import type { AuditEvent } from '../base/economics-events.ts'
import { computeAside } from '../engine/answer.ts'
import type { Call } from '../engine/call.ts'
import type { Auditor, Engine } from '../engine/engine.ts'
import type { Entry } from '../engine/entry.ts'
import type { Outcome } from '../engine/flight.ts'
import { withdraw } from '../engine/invalidate.ts'
import { equal } from '../value/equal.ts'

/** A hit that is drawn while this many audits run is let go. */
const MOST_AT_ONCE = 8

export function createAuditor(engine: Engine): Auditor {
  let running = 0
  const isDrawn = ({ task, options }: Call) =>
    task.audit > 0 && running < MOST_AT_ONCE && !options.onlyIfCached && engine.host.random() < task.audit
  const start = (call: Call, stored: Entry, fresh: Outcome | undefined) => {
    running++
    engine.background.add(audit(call, stored, fresh, true).finally(() => running--))
  }
  return {
    hit(call, stored) {
      if (engine.mode === 'on' && isDrawn(call)) start(call, stored, undefined)
    },
    observed(call, stored, fresh) {
      // The first fresh answer is free. A second costs money, so it takes the task's `audit`.
      if (isDrawn(call)) start(call, stored, fresh)
      else engine.background.add(audit(call, stored, fresh, false))
    },
  }
}

async function audit(call: Call, stored: Entry, fresh: Outcome | undefined, paired: boolean): Promise<void> {
  const { engine, task, scope, address } = call
  let spentUsd = 0
  const compute = async () => {
    const outcome = await computeAside(call)
    spentUsd += outcome.spentUsd
    return outcome
  }
  const judge = async (): Promise<AuditEvent['finding']> => {
    const first = fresh ?? (await compute())
    if (!isEvidence(first)) return 'failed'
    if (await agree(call, stored, first.entry)) return 'same'
    if (!paired) return 'differs'
    const second = await compute()
    if (!isEvidence(second)) return 'failed'
    if (await agree(call, stored, second.entry)) return 'chance'
    return (await agree(call, first.entry, second.entry)) ? 'stale' : 'varies'
  }
  const finding = await judge().catch(() => 'failed' as const)
  // In `observe` mode the entry stays, so that s is that of a cache that nobody watches.
  const dropped = finding === 'stale' && engine.mode === 'on' && (await drop(call, stored))
  const site = { tenant: scope.tenant, task: task.name, key: address.key }
  engine.events.emit({ type: 'audit', ...site, finding, paired, dropped, spentUsd })
}

/** A whole answer, from a world that was not invalidated meanwhile. */
const isEvidence = ({ entry, unstored }: Outcome) =>
  entry.provenance.status === 'complete' && (unstored === undefined || unstored === 'absent')

async function agree({ engine, task, scope }: Call, a: Entry, b: Entry): Promise<boolean> {
  if (a.state !== 'found' || b.state !== 'found') return a.state === b.state
  if (task.same === undefined) return equal(a.value, b.value)
  try {
    const verdict = await task.same(a.copy(), b.copy())
    if (typeof verdict !== 'boolean') throw new TypeError('same() gave no boolean.')
    return verdict
  } catch (error) {
    const message = `same(a, b) of task '${task.name}' threw or gave no boolean, so its audits measure nothing.`
    engine.events.warn(scope.tenant, task.name, 'same_failed', message)
    throw error
  }
}

async function drop({ engine, scope }: Call, stored: Entry): Promise<boolean> {
  try {
    await withdraw(engine, scope, [stored.provenance.id])
    return true
  } catch (error) {
    engine.survive(error, 'authority', scope.tenant)
    return false
  }
}
