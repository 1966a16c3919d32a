import type { Provenance } from '../base/provenance.ts'
import type { Change, Reason } from '../base/reasons.ts'
import type { CacheStatus } from '../base/results.ts'
import { Call, type LookupOptions } from './call.ts'
import { change, expiredAt, versionChanges } from './changes.ts'
import type { Engine } from './engine.ts'
import { fetchStored } from './fetch.ts'
import { captureQuestion, makeKey } from './keying.ts'
import { askerOf } from './run.ts'
import { type Pointer, readSealed } from './shelf.ts'
import type { Task } from './task.ts'
import { isHit, mayRead, verify } from './verify.ts'

/** What a call would get right now, and why. */
export interface Explanation {
  readonly cache: Exclude<CacheStatus, 'joined'>
  readonly reason: Reason | undefined
  /** What changed since the last entry for this task and input. Empty for a hit. */
  readonly changes: readonly Change[]
  /** The changes as one line. */
  readonly message: string
  readonly key: string | undefined
  /** Of the entry that would be served. */
  readonly provenance: Provenance | undefined
}

/** Why there was no entry at all. The slot covers `varyBy`, so only this caller's own history is read. */
export async function whyNothingStored(call: Call): Promise<readonly Change[]> {
  const name = call.address.pointerName
  const { vault } = call
  const sealed = vault && (await readSealed(call, name))
  const last = sealed && vault.unseal<Pointer>(name, sealed)
  if (typeof last !== 'object' || !(await mayRead(call, last.access, last.dependencies))) return [change('cold')]
  if (last.key !== call.address.key) return versionChanges(last.versions, call.versions.labels)
  return [last.expiresAt !== undefined && last.expiresAt <= call.now ? expiredAt(last.expiresAt) : change('evicted')]
}

/** The lookup up to its verdict. It computes nothing and writes nothing to a store. */
export async function explain(
  engine: Engine,
  task: Task,
  callerOrRun: unknown,
  input: unknown,
  options: LookupOptions,
): Promise<Explanation> {
  const call = new Call(engine, task, askerOf(engine, callerOrRun), options)
  const verdict = (cache: Explanation['cache'], reason: Reason | undefined, changes = call.changes): Explanation => ({
    cache,
    reason,
    changes,
    message: changes.map(({ message }) => message).join('; ') || (reason ?? 'everything it depended on is unchanged'),
    key: call.key,
    provenance: cache === 'hit' || cache === 'stale' ? call.found?.provenance : undefined,
  })
  try {
    captureQuestion(call, input)
    await engine.authorizer.demand(call.caller, task.name, 'inspect')
    await engine.authorizer.demand(call.caller, task.name, 'read')
    await makeKey(call)
    if (call.status) return verdict('bypass', call.reason)
    if (engine.mode === 'off') return verdict('bypass', 'mode_off')
    if (options.refresh) return verdict('miss', 'refresh', [change('refresh')])
    await fetchStored(call)
    await verify(call)
    if (isHit(call)) return verdict('hit', undefined)
    if (call.bypass) return verdict('bypass', call.bypass)
    const changes = call.changes.length > 0 ? call.changes : await whyNothingStored(call)
    return verdict(call.stale ? 'stale' : 'miss', changes[0]?.reason, changes)
  } finally {
    call.unlink()
  }
}
