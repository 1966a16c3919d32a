/**
 * Entries in the entry store and the local tier. Beside each entry lies a small pointer under its slot, which holds the
 * versions that the question was last answered under, so that a miss can say which of them changed.
 */
import { andThen, andThenBoth, attempt, type MaybePromise } from '../base/maybe.ts'
import type { VersionLabels } from '../base/provenance.ts'
import type { Reason } from '../base/reasons.ts'
import { DAY } from '../base/time.ts'
import type { Address } from '../key/manifest.ts'
import type { EntryWrite } from '../stores/types.ts'
import type { SealingKey, Unopened } from '../tenancy/seal.ts'
import { encode } from '../value/codec.ts'
import type { Call } from './call.ts'
import { type Dependency, decodeEntry, type Entry, encodeEntry } from './entry.ts'
import type { KnownInput, Place } from './local-tier.ts'
import type { Vault } from './vault.ts'

export const ENTRY_PREFIX = 'e'
export const POINTER_PREFIX = 'p'

export interface Pointer {
  readonly key: string
  readonly versions: VersionLabels
  readonly expiresAt: number | undefined
  readonly access: readonly string[]
  readonly dependencies: readonly Pick<Dependency, 'task' | 'access'>[]
}

const POINTER_BYTES = 500
/** Prices time at $3.60 an hour, so that eviction can weigh a slow computation against a paid one. */
const USD_PER_MS = 1e-6
/** A pointer is worth more per byte than its entry, so it outlives it for a while and can tell of the eviction. */
const POINTER_WORTH = 2

/** An address, with its names in the entry store. Each is made once, since a Map hashes a string only once. */
export interface Shelved extends Address {
  readonly entryName: string
  readonly pointerName: string
}

export function shelvedAt({ key, slot }: Address): Shelved {
  return { key, slot, entryName: ENTRY_PREFIX + key, pointerName: POINTER_PREFIX + slot }
}

export function placeOf({ scope, task, known, variant, address }: Call): Place {
  return { scope: scope.id, task: task.name, known, variant, address }
}

/** Gives nothing when the store fails. */
export function readSealed({ engine, scope, tenant }: Call, name: string): MaybePromise<Uint8Array | undefined> {
  return attempt(
    () => engine.store.entries.get(scope.id, name),
    (error) => engine.survive(error, 'entries', tenant),
  )
}

export function openEntry(key: SealingKey, name: string, sealed: Uint8Array, known?: KnownInput): Entry | Unopened {
  const plain = key.open(name, sealed)
  return typeof plain === 'string' ? plain : decodeEntry(plain, known)
}

export function recomputeCost({ provenance }: Entry): number {
  return (provenance.cost?.usd ?? 0) + Math.max(1, provenance.durationMs) * USD_PER_MS
}

/** Gives the reason when the entry was not stored. */
export function storeEntry(call: Call, vault: Vault, entry: Entry): MaybePromise<Reason | undefined> {
  const { engine, scope, address } = call
  const { entries } = engine.store
  const [entryWrite, pointerWrite] = writesOf(call, vault.key, entry)
  engine.uses.tell()
  const unstored = attempt<Reason | undefined>(
    () =>
      andThenBoth(
        entries.set(scope.id, address.entryName, entryWrite),
        entries.set(scope.id, address.pointerName, pointerWrite),
        (isStored) => (isStored ? undefined : 'too_large'),
      ),
    (error) => engine.survive(error, 'entries', call.tenant) ?? 'store_unavailable',
  )
  return andThen(unstored, (reason) => {
    if (reason === undefined) engine.localTier.put(placeOf(call), entry)
    return reason
  })
}

function writesOf(call: Call, sealingKey: SealingKey, entry: Entry): [EntryWrite, EntryWrite] {
  const { key, versions, producedAt, expiresAt, access } = entry.provenance
  const { entryName, pointerName } = call.address
  const retention = call.engine.retentionOf(call.scope)
  const usefulFor = Math.min((expiresAt ?? Infinity) + call.task.staleFor - producedAt, retention)
  const size = entry.size + call.known.size
  const cost = recomputeCost(entry)
  const dependencies = entry.dependencies.map(({ task, access }) => ({ task, access }))
  const pointer: Pointer = { key, versions, expiresAt, access, dependencies }
  return [
    { bytes: sealerOf(sealingKey, entryName, entry), size, cost, lifetime: finite(usefulFor) },
    {
      bytes: pointerSealerOf(sealingKey, pointerName, pointer),
      size: POINTER_BYTES,
      cost: (cost * POINTER_WORTH * POINTER_BYTES) / size,
      lifetime: finite(Math.min(usefulFor + DAY, retention)),
    },
  ]
}

export const finite = (milliseconds: number) => (milliseconds === Infinity ? undefined : Math.ceil(milliseconds))

// Made apart from `writesOf`: a store may keep these functions, and they must not keep the call and its context.
const sealerOf = (key: SealingKey, name: string, entry: Entry) => () => key.seal(name, ...encodeEntry(entry))
const pointerSealerOf = (key: SealingKey, name: string, pointer: Pointer) => () => key.seal(name, encode(pointer))
