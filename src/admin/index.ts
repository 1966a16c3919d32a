import type { Engine } from '../engine/engine.ts'
import { type InvalidationTarget, invalidateEverywhere } from '../engine/invalidate.ts'
import { erase } from './erase.ts'

/** The operator's calls. They reach across tenants and do not ask `authorize`. */
export interface Admin {
  /** Invalidates in every tenant, and among shared entries. */
  invalidate(target: InvalidationTarget): Promise<void>
  /** Destroys a tenant's key, clock and data. */
  erase(tenant: string): Promise<void>
}

export function createAdmin(engine: Engine): Admin {
  return {
    invalidate: (target) => invalidateEverywhere(engine, target),
    erase: (tenant) => erase(engine, tenant),
  }
}
