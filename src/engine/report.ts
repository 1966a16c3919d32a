/** Tells a call's parent and the listeners how it ended. */
import type { Call } from './call.ts'
import type { Trace } from './trace.ts'

/** `status` is unset when the call threw before it had an answer. */
export function report(call: Call, beganAt: number): void {
  const { engine } = call
  call.unlink()
  call.options.batch?.pass(call)
  if (call.parent) informParent(call, call.parent.trace)
  if (isUnderBackground(call)) reportSpend(call, call.spentUsd)
  else if (engine.events.active) reportLookup(call, beganAt)
}

export function reportSpend({ engine, tenant, task }: Call, spentUsd: number): void {
  if (spentUsd > 0) engine.events.emit({ type: 'spend', tenant, task: task.name, spentUsd })
}

/** Nobody asked for such a call, so it must not count towards a hit rate. */
function isUnderBackground({ parent }: Call): boolean {
  return parent !== undefined && (parent.call.inBackground || isUnderBackground(parent.call))
}

function reportLookup(call: Call, beganAt: number): void {
  const { engine, task, served, outcome } = call
  const provenance = (served ?? outcome?.entry)?.provenance
  call.event = {
    type: 'lookup',
    tenant: call.tenant,
    task: task.name,
    layer: task.layer,
    key: call.key,
    cache: call.status ?? (call.computed || call.reason ? 'miss' : 'bypass'),
    state: call.refusal?.state ?? served?.state ?? 'error',
    reason: call.status ? call.reason : (call.reason ?? (call.cancellation.cancelled ? 'aborted' : 'threw')),
    changes: call.changes.length > 0 ? call.changes : undefined,
    nested: call.parent !== undefined,
    durationMs: engine.host.elapsed() - beganAt,
    computeMs: provenance?.durationMs,
    costUsd: provenance?.cost?.usd,
    spentUsd: call.spentUsd,
    wouldHit: call.wouldHit,
  }
  engine.events.emit(call.event)
}

function informParent(call: Call, trace: Trace): void {
  const { task, served, outcome } = call
  trace.unsettled--
  // With no result there is no telling what the failure depended on.
  if (served === undefined) {
    trace.spoil('nested_failed', { partial: true, personal: true })
    return
  }
  const { digest, labels } = call.declared
  trace.inherit(served, task.builtin ? undefined : { digest, labels })
  trace.countOpenStreams(outcome?.openStreams ?? 0)
  const how = { personal: outcome?.personal === true, stale: outcome?.stale === true }
  if (served.provenance.status !== 'complete') trace.spoil('nested_failed', { ...how, partial: true })
  if (task.decision) trace.spoil('nested_decision', { personal: true })
  if (call.status === 'stale') trace.spoil('nested_stale', { stale: true })
  if (outcome?.unstored) trace.spoil('nested_unstored', how)
}
