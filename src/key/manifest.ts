import type { Layer } from '../base/provenance.ts'
import { hashValue, sha256 } from './encode.ts'

/** Raised when the same call must no longer find the entries that it used to. */
const KEY_FORMAT = 1

/** Everything that an answer may depend on and that is known before it is computed. */
export interface Manifest {
  readonly scope: string
  readonly shared: boolean
  readonly layer: Layer
  readonly task: string
  readonly varyBy: Readonly<Record<string, unknown>> | undefined
  /** The call's own sample, after those that it inherited. */
  readonly samples: readonly number[]
  readonly inputHash: string
  /** Covers the cache's version and each of the task's. */
  readonly versionsDigest: string
}

export interface Address {
  readonly key: string
  /** The same for every version of one question, which is how a miss finds out what changed. */
  readonly slot: string
}

/** A shared key shows that it is one, so that a tenant's attempt to invalidate it is refused without a read. */
const SHARED_PREFIX = '00000000'

export const isKey = (text: unknown): text is string => typeof text === 'string' && /^[0-9a-f]{64}$/.test(text)
export const isSharedKey = (key: string): boolean => key.startsWith(SHARED_PREFIX)

export function addressOf(manifest: Manifest): Address {
  const { scope, layer, task, varyBy, samples, inputHash } = manifest
  const slot = hashValue([KEY_FORMAT, scope, layer, task, varyBy, samples, inputHash])
  // Both parts have a fixed length.
  const hash = sha256(slot + manifest.versionsDigest)
  if (manifest.shared) return { key: SHARED_PREFIX + hash.slice(SHARED_PREFIX.length), slot }
  return { key: isSharedKey(hash) ? `1${hash.slice(1)}` : hash, slot }
}
