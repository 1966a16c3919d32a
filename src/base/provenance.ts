import type { LAYERS, RUN_STATUSES } from './choices.ts'

export type Layer = (typeof LAYERS)[number]
export type RunStatus = (typeof RUN_STATUSES)[number]

/** Names stored bytes. It is plain JSON, so it can be an input, part of a value, or a column. */
export interface ArtifactRef {
  /** Derived from the tenant, the bytes and the access labels. */
  readonly id: string
  readonly sha256: string
  readonly size: number
  readonly access: readonly string[]
  readonly mediaType?: string
  readonly source?: string
}

/** What an answer rests on: an artifact, or any plain JSON or text that names a source. */
export type Evidence = ArtifactRef | string | { readonly [field: string]: unknown }

export interface Owner {
  readonly tenant?: string
  /** Why all tenants may share the entry. */
  readonly shared?: string
  /** The caller's `varyBy` fields. */
  readonly varyBy?: Readonly<Record<string, unknown>>
}

/** Each version by name: as it was given when it is a number or short text, otherwise as `sha256:` and its hash. */
export type VersionLabels = Readonly<Record<string, string | number | boolean | null>>

export interface NestedRun {
  readonly id: string
  readonly task: string
  readonly key: string
}

/** The record of one computation. It is frozen, and the same on every hit. Times are milliseconds since 1970. */
export interface Provenance {
  /** Usable as an idempotency key. */
  readonly id: string
  readonly key: string
  readonly owner: Owner
  readonly task: string
  readonly layer: Layer
  readonly inputHash: string
  readonly sample?: number
  readonly versions: VersionLabels
  /** Entities, access labels and evidence include those of nested runs at every depth. */
  readonly entities: readonly string[]
  readonly access: readonly string[]
  readonly evidence: readonly Evidence[]
  /** The runs that this one called itself. */
  readonly nested: readonly NestedRun[]
  readonly producedAt: number
  readonly expiresAt: number | undefined
  readonly status: RunStatus
  /** What computing it again would cost, nested runs included. Unset when nothing reported a cost. */
  readonly cost: { readonly usd: number } | undefined
  readonly durationMs: number
}
