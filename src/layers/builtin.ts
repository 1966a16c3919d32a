/**
 * For integrations such as `cachedFetch`. A built-in task holds all that it depends on in its input, so it has no code
 * version, is not registered by name, and a parent that nests it hits in a process where it was never defined.
 *
 * Call one with `lookup`, `lookupEach` or `startStream`. `LookupOptions` has the settings of a single call. The finished
 * `Call` has `status`, `reason`, `changes`, `refusal`, `now`, and `served`, whose `value` must not be edited.
 */
import type { Engine } from '../engine/engine.ts'
import { mark } from '../engine/invalidate.ts'
import { entityMark } from '../engine/marks.ts'
import { askerOf, Run } from '../engine/run.ts'
import type { Task } from '../engine/task.ts'
import { Vault } from '../engine/vault.ts'
import type { Scope } from '../tenancy/scope.ts'
import { type Definition, defineTask, VALUE_OPTIONS } from './definition.ts'
import { defineStream, type StreamDefinition } from './stream-producer.ts'

export function builtinTask(engine: Engine, name: string, definition: Definition): Task {
  return defineTask(engine, name, definition, { layer: 'derived', options: VALUE_OPTIONS, builtin: true })
}

export function builtinStream(engine: Engine, name: string, definition: StreamDefinition): Task {
  return defineStream(engine, name, definition, true)
}

/** The `payload` of the call that began this computation. */
export function payloadOf(run: Run): unknown {
  return Run.frameOf(run)?.call.options.payload
}

/** The records of the scope that this computation is stored in. Unset when it runs without a clock. */
export function vaultOf(run: Run): Vault | undefined {
  return Run.frameOf(run)?.call.vault
}

/** Books what an upstream call cost: to the computation that made it, or else as an event of its own. */
export function spend(engine: Engine, callerOrRun: unknown, site: { tenant: string; task: string }, usd: number): void {
  const trace = Run.frameOf(callerOrRun)?.trace
  if (trace) trace.spend(usd)
  else engine.events.emit({ type: 'spend', tenant: site.tenant, task: site.task, spentUsd: usd })
}

/** Invalidates entities that the integration itself names, without asking `authorize`. */
export function invalidateOwn(engine: Engine, scope: Scope, entities: readonly string[]): Promise<void> {
  return mark(engine, scope, entities.map(entityMark))
}

/**
 * Admits work that goes around the cache, and throws `denied` if `authorize` refuses it. Nothing can show that its
 * result is still current, so a parent is not stored. `why` is a code. Gives the tenant.
 */
export async function passThrough(engine: Engine, callerOrRun: unknown, task: string, why: string): Promise<string> {
  const { caller, tenant, parent } = askerOf(engine, callerOrRun)
  parent?.trace.spoil('nested_unstored', { personal: true })
  await engine.authorizer.demand(caller, task, 'read')
  if (engine.mode !== 'off') {
    // The tenant's counts are sealed, so it needs a key even if nothing of it is ever cached.
    const opening = Vault.openOrCreate(engine, engine.scopes.of(tenant), parent?.call.epoch)
    engine.background.add(opening.catch((error) => engine.survive(error, 'authority', tenant)))
  }
  engine.events.emit({
    type: 'lookup',
    tenant,
    task,
    layer: 'derived',
    key: undefined,
    cache: 'bypass',
    state: 'found',
    reason: 'passed_through',
    changes: [{ reason: 'passed_through', name: why, message: `passed through: ${why}` }],
    nested: parent !== undefined,
    durationMs: 0,
    computeMs: undefined,
    costUsd: undefined,
    spentUsd: 0,
    wouldHit: undefined,
  })
  return tenant
}
