/** Who is looking. Every inspection is written once against this, for a tenant's caller and for the operator. */
import { SameworldError } from '../base/errors.ts'
import type { Provenance } from '../base/provenance.ts'
import type { Engine } from '../engine/engine.ts'
import type { Step } from '../engine/entry.ts'
import { askerOf } from '../engine/run.ts'
import type { Vault } from '../engine/vault.ts'
import { captureKeyed } from '../key/keyable.ts'
import { ANY_TASK } from '../tenancy/authorizer.ts'
import type { Caller } from '../tenancy/caller.ts'
import { type Scope, SHARED_SCOPE, SYSTEM_SCOPE } from '../tenancy/scope.ts'
import { equal } from '../value/equal.ts'
import { allScopes, tenantScope, vaultsOf } from './scopes.ts'

/** Whose data the operator means: one tenant's, the shared entries, or all of these. */
export type Whose = { readonly tenant: string } | { readonly shared: true } | { readonly all: true }

export interface Viewer {
  readonly engine: Engine
  vaults(): AsyncIterable<Vault>
  /** Throws `denied` unless the viewer may ask about this task, or about all. */
  admit(task?: string): Promise<void>
  allows(task: string, access: readonly string[]): Promise<boolean>
  /** Whether the viewer may know of a run and of everything under it. */
  maySee(run: Provenance, steps: readonly Step[]): Promise<boolean>
}

/** With `tenantWide`, a caller that lacks a `varyBy` field speaks for the whole tenant, as an audit needs. */
export function tenantViewer(engine: Engine, callerOrRun: unknown, tenantWide = false): Viewer {
  const { caller, tenant, parent } = askerOf(engine, callerOrRun)
  // What is stored changes with no invalidation, so nothing computed from it can be shown to be current.
  parent?.trace.spoil('nested_unstored', { personal: true })
  return {
    engine,
    vaults: () => vaultsOf(engine, [engine.scopes.of(tenant)]),
    admit: (task = ANY_TASK) => engine.authorizer.demand(caller, task, 'inspect'),
    allows: async (task, access) => engine.authorizer.allows(caller, task, 'inspect', access),
    maySee: async (run, steps) => isOwn(caller, run, tenantWide) && mayInspect(engine, caller, run, steps),
  }
}

/** A run that varies by caller is that caller's alone, whatever `authorize` says of its task. */
function isOwn(caller: Caller, { owner }: Provenance, tenantWide: boolean): boolean {
  return Object.entries(owner.varyBy ?? {}).every(([field, value]) => {
    const own = captureKeyed(Reflect.get(caller, field), `caller.${field}`).value
    return (tenantWide && own === undefined) || equal(own, value)
  })
}

/** A record shows the inputs of its nested runs, so the caller must be allowed each of their tasks as well. */
async function mayInspect(engine: Engine, caller: Caller, root: Provenance, steps: readonly Step[]): Promise<boolean> {
  const runs = [root, ...steps.map((step) => step.provenance)]
  for (const { task, access } of new Map(runs.map((run) => [JSON.stringify([run.task, run.access]), run])).values()) {
    if (!(await engine.authorizer.allows(caller, task, 'inspect', access))) return false
  }
  return true
}

export function operatorViewer(engine: Engine, whose: Whose): Viewer {
  engine.checkOpen()
  const scope = scopeNamed(engine, whose)
  return {
    engine,
    async *vaults() {
      yield* vaultsOf(engine, scope ? [scope] : (await allScopes(engine)).filter((each) => each !== SYSTEM_SCOPE))
    },
    admit: async () => {},
    allows: async () => true,
    maySee: async () => true,
  }
}

/** `undefined` for all. That has to be asked for, so that a tenant left unset by mistake never stands for it. */
export function scopeNamed(engine: Engine, whose: Whose): Scope | undefined {
  const [kind, value] = soleField(whose)
  if (kind === 'all' && value === true) return undefined
  if (kind === 'shared' && value === true) return SHARED_SCOPE
  if (kind !== 'tenant') {
    throw new SameworldError('invalid_target', "Say whose data: { tenant: 'acme' }, { shared: true } or { all: true }.")
  }
  return tenantScope(engine, value)
}

/** The name and value of an object's only field. */
export function soleField(target: unknown): [string, unknown] | [] {
  const fields = typeof target === 'object' && target !== null ? Object.entries(target) : []
  return (fields.length === 1 && fields[0]) || []
}
