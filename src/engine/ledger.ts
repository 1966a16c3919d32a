/**
 * The record of runs that an entry does not keep. Decisions go to the authority, with all under them, and stay for the
 * tenant's retention. Other partial and failed runs go to the entry store, which may evict them.
 */
import { hasCode, messageOf } from '../base/errors.ts'
import type { Provenance } from '../base/provenance.ts'
import type { Reason } from '../base/reasons.ts'
import type { State } from '../base/results.ts'
import type { Call } from './call.ts'
import { isArtifactRef, keepArtifact, keptFromNow } from './catalog.ts'
import type { Entry, Step } from './entry.ts'
import { finite } from './shelf.ts'
import type { Vault } from './vault.ts'

export const DECISION_PREFIX = 'd/'
export const FAILURE_PREFIX = 'r'

export interface LedgerRecord extends Provenance {
  readonly state: State | 'error'
  /** Why its result was not stored. */
  readonly reason: Reason | undefined
  readonly source: string | undefined
  /** The message of what was thrown. */
  readonly error: string | undefined
  readonly input: unknown
  /** The decision, or the part that was found. */
  readonly value: unknown
  /** What a decision's `live` returned. */
  readonly live: unknown
  /** Every nested run, at every depth, with its input. */
  readonly steps: readonly Step[]
  /** When the record goes, by the retention in force when it was written. */
  readonly retainedUntil: number | undefined
}

/** As cheap to lose as the quickest entry. */
export const FAILURE_COST_USD = 1e-6

function recordOf(vault: Vault, entry: Entry, captured: boolean, reason: Reason | undefined): LedgerRecord {
  const { provenance, state, source } = entry
  const { input, live, steps } = entry.trail()
  const error = state === 'error' ? messageOf(entry.value) : undefined
  const value = captured ? entry.value : undefined
  const retainedUntil = keptFromNow(vault, provenance.producedAt).expiresAt
  return { ...provenance, state, reason, source, error, input, value, live, steps, retainedUntil }
}

/** Whether the decision is durably in the ledger, with its artifacts kept for as long as it is. */
export async function recordDecision(
  { engine, scope, tenant }: Call,
  vault: Vault,
  entry: Entry,
  captured: boolean,
  reason: Reason | undefined,
): Promise<boolean> {
  const { id, evidence, producedAt } = entry.provenance
  const name = DECISION_PREFIX + id
  const retention = engine.retentionOf(scope)
  try {
    await Promise.all(evidence.filter(isArtifactRef).map((ref) => keepArtifact(vault, ref.id, producedAt)))
    const sealed = vault.seal(name, recordOf(vault, entry, captured, reason))
    const options = { durable: true, budgeted: true, lifetime: finite(retention) }
    return await engine.store.authority.swap(scope.id, name, undefined, sealed, options)
  } catch (error) {
    if (!hasCode(error, 'erased')) engine.survive(error, 'authority', tenant)
    return false
  }
}

export async function recordFailure(
  { engine, scope, tenant }: Call,
  vault: Vault,
  entry: Entry,
  captured: boolean,
  reason: Reason | undefined,
): Promise<void> {
  const name = FAILURE_PREFIX + entry.provenance.id
  try {
    const sealed = vault.seal(name, recordOf(vault, entry, captured, reason))
    const lifetime = finite(engine.retentionOf(scope))
    await engine.store.entries.set(scope.id, name, writeOf(sealed, lifetime))
  } catch (error) {
    engine.survive(error, 'entries', tenant)
  }
}

function writeOf(sealed: Uint8Array, lifetime: number | undefined) {
  return { bytes: () => sealed, size: sealed.length, cost: FAILURE_COST_USD, lifetime }
}
