/** The authority's record of each artifact: where its parts are, and how long it is kept. */
import type { ArtifactRef, Evidence } from '../base/provenance.ts'
import type { Vault } from './vault.ts'

export const ARTIFACT_PREFIX = 'a/'

export interface ArtifactRecord {
  readonly ref: ArtifactRef
  /** Its parts are named by `partName`. */
  readonly object: string
  readonly parts: number
  /** When it was last put, or cited by a decision. */
  readonly keptFrom: number
  /** By the retention in force at `keptFrom`. */
  readonly expiresAt: number | undefined
  /** A read found it corrupt, so the next put of the same bytes replaces it. */
  readonly damaged?: true
}

export const partName = (object: string, index: number) => `${object}-${index}`

export function isArtifactRef(evidence: Evidence | unknown): evidence is ArtifactRef {
  const { id, sha256, access } = (evidence ?? {}) as Partial<ArtifactRef>
  return typeof id === 'string' && /^[0-9a-f]{64}$/.test(id) && typeof sha256 === 'string' && Array.isArray(access)
}

/** A shorter retention today applies to what was stored under a longer one. */
export function retainedUntil({ engine, scope }: Vault, keptFrom: number, expiresAt = Infinity): number {
  return Math.min(expiresAt, keptFrom + engine.retentionOf(scope))
}

/** Whether something kept since `from` is still within its own limit and today's retention. */
export const isRetained = (vault: Vault, from: number, until?: number) =>
  vault.clock.now < retainedUntil(vault, from, until)

export function keptFromNow(vault: Vault, now: number): Pick<ArtifactRecord, 'keptFrom' | 'expiresAt'> {
  const until = retainedUntil(vault, now)
  return { keptFrom: now, expiresAt: until === Infinity ? undefined : until }
}

/** Starts an artifact's retention again. Gives its record, if it has one. */
export function keepArtifact(vault: Vault, id: string, now: number): Promise<ArtifactRecord | undefined> {
  const kept = keptFromNow(vault, now)
  const extend = (record: ArtifactRecord | undefined) =>
    record === undefined || record.keptFrom >= now ? record : { ...record, ...kept }
  return vault.update(ARTIFACT_PREFIX + id, extend, { durable: true })
}
