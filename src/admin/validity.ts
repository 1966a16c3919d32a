/** Judges a stored entry from the store alone, so that it works in a process that defines no tasks. */

import type { VALIDITIES } from '../base/choices.ts'
import type { Provenance } from '../base/provenance.ts'
import type { Change } from '../base/reasons.ts'
import { retainedUntil } from '../engine/catalog.ts'
import { change, expiredAt, invalidations, versionChanges } from '../engine/changes.ts'
import type { Entry, Step } from '../engine/entry.ts'
import { outdatedBy } from '../engine/marks.ts'
import { ENTRY_PREFIX, openEntry, POINTER_PREFIX, type Pointer } from '../engine/shelf.ts'
import type { Vault } from '../engine/vault.ts'
import { addressOf } from '../key/manifest.ts'
import type { Stamp } from '../stores/types.ts'
import type { Unopened } from '../tenancy/seal.ts'
import type { Viewer } from './viewer.ts'

/** `superseded`: its question was last answered under other versions. A caller with the old ones would still hit. */
export type Validity = (typeof VALIDITIES)[number]

export interface Standing {
  readonly validity: Validity
  /** What changed since it was made. Empty when it is valid. */
  readonly changes: readonly Change[]
}

export interface Stored {
  readonly entry: Entry
  /** Sealed bytes. */
  readonly size: number
}

export async function readEntry(vault: Vault, key: string): Promise<Stored | Unopened | undefined> {
  const name = ENTRY_PREFIX + key
  const sealed = await vault.engine.store.entries.get(vault.scope.id, name)
  const entry = sealed && openEntry(vault.key, name, sealed)
  return sealed && typeof entry === 'object' ? { entry, size: sealed.length } : (entry as Unopened | undefined)
}

/** By marks and age. `undefined` when the entry counts as gone: its retention has ended or its tenant was erased. */
export async function judge(vault: Vault, entry: Entry): Promise<Standing | undefined> {
  const { entities, producedAt, expiresAt = Infinity } = entry.provenance
  const since = entry.validAt as Stamp
  const clock = await vault.engine.store.authority.clock(vault.scope.id, entry.names, since)
  if (clock?.epoch !== vault.clock.epoch || clock.now >= retainedUntil(vault, producedAt)) return undefined
  const aged = clock.now >= expiresAt ? [expiredAt(expiresAt)] : []
  const outdated = outdatedBy(clock, since, entities.length > 0)
  if (outdated === undefined) return { validity: aged.length > 0 ? 'expired' : 'valid', changes: aged }
  const marked = outdated === 'invalidated' ? invalidations(entry, clock, since) : [change(outdated)]
  return { validity: 'invalidated', changes: [...marked, ...aged] }
}

/** Adds the versions that have changed since, in the run itself and in those under it. */
export async function withNewerVersions(
  viewer: Viewer,
  vault: Vault,
  standing: Standing,
  root: Provenance,
  steps: readonly Step[],
): Promise<Standing> {
  // A shared run's pointer tells what other tenants have asked.
  const runs = [root, ...steps.map((step) => step.provenance).filter((run) => run.owner.tenant === vault.scope.tenant)]
  const newer = await Promise.all(
    runs.map(async (run) => {
      const last = await readPointer(vault, run)
      if (last === undefined || last.key === run.key) return []
      for (const { task, access } of [{ task: run.task, access: last.access }, ...last.dependencies]) {
        if (!(await viewer.allows(task, access))) return []
      }
      return versionChanges(run.versions, last.versions, run === root ? undefined : run.task)
    }),
  )
  const changes = [...new Map(newer.flat().map((each) => [each.message, each])).values()]
  if (changes.length === 0) return standing
  const validity = standing.validity === 'valid' ? 'superseded' : standing.validity
  return { validity, changes: [...standing.changes, ...changes] }
}

/** Provenance keeps a run's last sample only, so a run with several has a slot that is not found. */
export function pointerNameOf({ scope }: Vault, { layer, task, owner, sample, inputHash }: Provenance): string {
  const samples = sample === undefined ? [] : [sample]
  const question = { scope: scope.id, layer, task, varyBy: owner.varyBy, samples, inputHash }
  return POINTER_PREFIX + addressOf({ ...question, shared: false, versionsDigest: '' }).slot
}

/** What the run's question was last answered with. */
export async function readPointer(vault: Vault, run: Provenance): Promise<Pointer | undefined> {
  const name = pointerNameOf(vault, run)
  const sealed = await vault.engine.store.entries.get(vault.scope.id, name)
  const pointer = sealed && vault.unseal<Pointer>(name, sealed)
  return typeof pointer === 'object' ? pointer : undefined
}
