import { hasCode, messageOf, SameworldError } from '../base/errors.ts'
import type { InvalidateEvent } from '../base/events.ts'
import { checkOptions } from '../base/options.ts'
import { isKey, isSharedKey } from '../key/manifest.ts'
import { checkVia, type Via } from '../stores/roles.ts'
import type { Authority } from '../stores/types.ts'
import { ANY_TASK } from '../tenancy/authorizer.ts'
import { type Scope, SHARED_SCOPE } from '../tenancy/scope.ts'
import type { Members } from '../value/kinds.ts'
import type { Engine } from './engine.ts'
import { ALL_MARK, entityMark, keyMark, runMark, taskMark } from './marks.ts'
import { askerOf } from './run.ts'

export type InvalidationTarget =
  | { readonly entity: string | readonly string[] }
  | { readonly task: string }
  | { readonly key: string | undefined }
  | { readonly all: true }

export interface InvalidateOptions {
  /** Marks through the caller's own transaction, as `postgres(...).within(client)` gives it, and commits with it. */
  readonly via?: Via
}

/** An entry that goes unread for this many of its tenant's invalidations is computed again. */
const REVISIONS_KEPT = 100_000
const PRUNE_EVERY = 10_000
const SCOPES_AT_ONCE = 64

type Parsed = Pick<InvalidateEvent, 'kind' | 'names'> & { readonly marks: readonly string[] }

function parseTarget(target: InvalidationTarget): Parsed {
  const fields = typeof target === 'object' && target !== null ? Object.keys(target) : []
  const kind = fields.length === 1 ? fields[0] : undefined
  const value: unknown = kind && (target as Members)[kind]
  const names: unknown[] = kind === 'entity' && Array.isArray(value) ? [...new Set(value)] : [value]
  if (kind === 'all' && value === true) return { kind, names: [], marks: [ALL_MARK] }
  if (names.every((name): name is string => typeof name === 'string' && name !== '')) {
    if (kind === 'entity') return { kind, names, marks: names.map(entityMark) }
    if (kind === 'task') return { kind, names, marks: names.map(taskMark) }
    if (kind === 'key' && isKey(value)) return { kind, names, marks: [keyMark(value)] }
  }
  throw new SameworldError(
    'invalid_target',
    "A target is exactly one of { entity: 'order:42' } (or a list of entities), { task: 'name' }, " +
      '{ key: result.key } and { all: true }. No name may be empty.',
  )
}

/** Resolves once the invalidation is recorded. */
export async function invalidate(
  engine: Engine,
  callerOrRun: unknown,
  target: InvalidationTarget,
  options: InvalidateOptions = {},
): Promise<void> {
  const { caller, tenant, parent } = askerOf(engine, callerOrRun)
  checkOptions(options, ['via'], 'cache.invalidate()')
  checkVia(options.via, engine.store)
  const { kind, names, marks } = parseTarget(target)
  const [name = ''] = names
  await engine.authorizer.demand(caller, kind === 'task' ? name : ANY_TASK, 'invalidate')
  const isShared = kind === 'task' ? engine.tasks.get(name)?.shared !== undefined : kind === 'key' && isSharedKey(name)
  if (isShared || parent?.call.task.shared !== undefined) {
    throw new SameworldError(
      'shared_target',
      "Shared entries are all tenants', and a shared task has no tenant. Use cache.admin.invalidate for these.",
    )
  }
  await mark(engine, engine.scopes.of(tenant), marks, options.via)
  engine.events.emit({ type: 'invalidate', tenant, kind, names })
}

/**
 * The shared scope is marked before tenants are listed. A parent that read the old shared value had its clock by then,
 * so it is on the list, and a lookup never needs more than its own scope's clock.
 */
export async function invalidateEverywhere(engine: Engine, target: InvalidationTarget): Promise<void> {
  engine.checkOpen()
  const { kind, names, marks } = parseTarget(target)
  await mark(engine, SHARED_SCOPE, marks)
  const scopes: Scope[] = []
  try {
    for await (const id of engine.store.authority.scopes()) scopes.push({ id, tenant: undefined })
  } catch (error) {
    throw notRecorded(error)
  }
  const tenants = scopes.filter(({ id }) => id !== SHARED_SCOPE.id)
  for (let from = 0; from < tenants.length; from += SCOPES_AT_ONCE) {
    await Promise.all(tenants.slice(from, from + SCOPES_AT_ONCE).map((scope) => mark(engine, scope, marks)))
  }
  // A tenant that another process erased is on no list, yet `maxLag` may still serve it here.
  engine.recentClocks.clear()
  engine.events.emit({ type: 'invalidate', tenant: undefined, kind, names })
}

/** Ends single computations in every process, and whatever was built on them. */
export function withdraw(engine: Engine, scope: Scope, runIds: readonly string[]): Promise<void> {
  return mark(engine, scope, [...new Set(runIds)].map(runMark))
}

/** Marks names without asking `authorize`. */
export async function mark(
  engine: Engine,
  scope: Scope,
  marks: readonly string[],
  via: Pick<Authority, 'mark'> = engine.store.authority,
): Promise<void> {
  if (marks.length === 0) return
  try {
    const revision = (await via.mark(scope.id, marks))?.revision ?? 0
    if (revision % PRUNE_EVERY === 0) engine.background.add(prune(engine, scope, revision))
  } catch (error) {
    throw notRecorded(error)
  } finally {
    // A process sees its own invalidations at once, even through `maxLag`.
    engine.forgetClock(scope)
  }
}

/** Drops the entity and key marks that are too far behind `revision`. Gives their number. */
export async function prune(engine: Engine, scope: Scope, revision: number): Promise<number> {
  return revision > REVISIONS_KEPT ? engine.store.authority.prune(scope.id, revision - REVISIONS_KEPT) : 0
}

function notRecorded(error: unknown): SameworldError {
  if (hasCode(error, 'store_format', 'missing_dependency', 'invalid_option')) return error
  const message = `The invalidation was not recorded, so old answers may still be served. Try again. ${messageOf(error)}`
  return new SameworldError('store_unavailable', message, { cause: error })
}
