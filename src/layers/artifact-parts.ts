/** An artifact's bytes as sealed parts of a fixed size, so that one of any size moves in little memory. */
import { Buffer } from 'node:buffer'
import type { Hash } from 'node:crypto'
import { SameworldError } from '../base/errors.ts'
import { ARTIFACT_PREFIX, type ArtifactRecord, partName } from '../engine/catalog.ts'
import type { Vault } from '../engine/vault.ts'
import type { ArtifactStore } from '../stores/types.ts'

const PART_BYTES = 4 * 2 ** 20

export type Pieces = AsyncIterable<unknown>

export interface Upload extends Pick<ArtifactRecord, 'object' | 'parts'> {
  readonly size: number
}

/** When an object's upload began, from its name or a part's. `gc` spares recent ones that have no record yet. */
export const uploadedAt = (name: string): number => Number.parseInt(name, 36)

/** `hash` is given the bytes, for a caller that does not know their digest yet. */
export async function upload(
  vault: Vault,
  store: ArtifactStore,
  content: Uint8Array | Pieces,
  hash?: Hash,
): Promise<Upload> {
  const object = `${Math.floor(vault.clock.now).toString(36)}-${vault.engine.host.id()}`
  let parts = 0
  let size = 0
  try {
    for await (const part of content instanceof Uint8Array ? slicesOf(content) : inParts(content)) {
      const name = partName(object, parts++)
      hash?.update(part)
      size += part.length
      await store.put(vault.scope.id, name, vault.key.seal(name, part))
    }
  } catch (error) {
    await discard(vault, store, { object, parts })
    throw error
  }
  return { object, parts, size }
}

function* slicesOf(bytes: Uint8Array): Generator<Uint8Array> {
  for (let from = 0; from < bytes.length; from += PART_BYTES) yield bytes.subarray(from, from + PART_BYTES)
}

/** Each part is valid only until the next is asked for. */
async function* inParts(pieces: Pieces): AsyncGenerator<Uint8Array> {
  let part: Buffer | undefined
  let filled = 0
  for await (const piece of pieces) {
    const bytes = typeof piece === 'string' ? Buffer.from(piece) : piece
    if (!(bytes instanceof Uint8Array)) {
      throw new SameworldError('invalid_option', 'A stream given to cache.raw.put must yield bytes or text.')
    }
    part ??= Buffer.allocUnsafe(PART_BYTES)
    for (let from = 0; from < bytes.length; ) {
      const taken = bytes.subarray(from, from + PART_BYTES - filled)
      part.set(taken, filled)
      from += taken.length
      filled = (filled + taken.length) % PART_BYTES
      if (filled === 0) yield part
    }
  }
  if (part && filled > 0) yield part.subarray(0, filled)
}

/** What cannot be deleted now has no record, so `gc` finds it. */
export async function discard(
  vault: Vault,
  store: ArtifactStore,
  { object, parts }: Pick<ArtifactRecord, 'object' | 'parts'>,
): Promise<void> {
  try {
    for (let index = 0; index < parts; index++) await store.delete(vault.scope.id, partName(object, index))
  } catch (error) {
    vault.engine.survive(error, 'artifacts', vault.scope.tenant)
  }
}

/** Each part is authenticated under its own name before it is yielded, and the record says how many there are. */
export async function* download(
  vault: Vault,
  store: ArtifactStore,
  record: ArtifactRecord,
): AsyncGenerator<Uint8Array> {
  for (let index = 0; index < record.parts; index++) {
    const name = partName(record.object, index)
    const sealed = await store.get(vault.scope.id, name)
    const part = sealed && vault.key.open(name, sealed)
    if (typeof part !== 'object') throw await damaged(vault, record)
    yield part
  }
}

async function damaged(vault: Vault, { ref, object }: ArtifactRecord): Promise<SameworldError> {
  await vault.checkCurrent()
  await vault
    .update<ArtifactRecord>(ARTIFACT_PREFIX + ref.id, (now) =>
      now?.object === object ? { ...now, damaged: true } : now,
    )
    .catch((error) => vault.engine.survive(error, 'authority', vault.scope.tenant))
  return corruptArtifact(ref.id)
}

export const corruptArtifact = (id: string) =>
  new SameworldError(
    'corrupt_artifact',
    `Artifact ${id} is damaged in the store. Put the same bytes again to repair it.`,
  )
