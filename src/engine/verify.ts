/** Decides whether a result may be served to a call: by who asks, what was invalidated, what is nested, and its age. */

import { andThen, isPending, type MaybePromise } from '../base/maybe.ts'
import type { Change } from '../base/reasons.ts'
import { isSameStamp } from '../stores/authority-rules.ts'
import type { Clock, Stamp } from '../stores/types.ts'
import { type Call, NO_CHANGES } from './call.ts'
import { change, expiredAt, invalidations, nestedUnknown, versionChanges } from './changes.ts'
import type { Dependency, Entry } from './entry.ts'
import { fetchFromStore, loseAuthority, noteClock } from './fetch.ts'
import { outdatedBy } from './marks.ts'
import { placeOf } from './shelf.ts'

/** Whether the call found an entry that passed every check. */
export const isHit = (call: Call): boolean => call.found !== undefined && call.found === call.verified

export function verify(call: Call): Promise<void> | undefined {
  if (call.found === undefined) return undefined
  const pending = judgeFound(call)
  if (isHit(call)) return undefined
  return verifyLater(call, pending)
}

async function verifyLater(call: Call, pending: Promise<void> | undefined): Promise<void> {
  await pending
  // The local tier may be behind: another process may have stored a successor.
  if (!isHit(call) && call.found === call.resident?.entry) await verifyStored(call)
}

/** Reads the store again, and judges what it holds if that is new to the call. */
export async function verifyStored(call: Call): Promise<void> {
  const before = call.found
  await fetchFromStore(call)
  if (call.found !== before) await judgeFound(call)
}

export function judgeFound(call: Call): Promise<void> | undefined {
  const changes = changesSince(call, call.found as Entry)
  if (isPending(changes)) return changes.then((later) => conclude(call, later))
  conclude(call, changes)
  return undefined
}

function conclude(call: Call, changes: readonly Change[]): void {
  const entry = call.found as Entry
  call.changes = changes
  call.stale = changes.length === 1 && mayServeStale(call, entry, changes[0] as Change)
  if (changes.length > 0) return
  call.verified = entry
  if (entry !== call.resident?.entry) call.engine.localTier.put(placeOf(call), entry)
}

/** Whether only the clock and its age can end an entry. */
export const standsAlone = (entry: Entry) => entry.dependencies.length === 0 && entry.provenance.access.length === 0

function changesSince(call: Call, entry: Entry): MaybePromise<readonly Change[]> {
  const marked = markChanges(call, entry)
  if (standsAlone(entry) && !isPending(marked)) return marked.length > 0 ? marked : ageChanges(call, entry)
  return andThen(marked, (changes) =>
    andThen(basisChanges(call, entry.provenance.access, entry.dependencies), (basis) => {
      // An entry that the caller may not read is not there, so its history stays unknown too.
      if (basis === undefined) return [change('cold')]
      return changes.length + basis.length > 0 ? [...changes, ...basis] : ageChanges(call, entry)
    }),
  )
}

/** Reads the clock with the entry's names, unless a reading that this call may rely on already covers the entry. */
export function markChanges(call: Call, entry: Entry): MaybePromise<readonly Change[]> {
  const { engine, scope } = call
  const since = entry.validAt as Stamp
  if (call.vault && isSameStamp(call.vault.clock, since)) return NO_CHANGES
  if (call.bypass) return [change('store_unavailable')]
  const mayLag = call.task.maxLag > 0 && call.parent === undefined && call.firstClock === undefined
  const sentAt = mayLag ? engine.host.elapsed() : undefined
  if (sentAt !== undefined && isCoveredByRecentClock(call, since, sentAt)) return NO_CHANGES
  let clock: MaybePromise<Clock | undefined>
  try {
    clock = engine.store.authority.clock(scope.id, entry.names, since)
  } catch (error) {
    return unavailable(call, error)
  }
  if (!isPending(clock)) return compareWithClock(call, entry, since, clock, sentAt)
  return clock.then(
    (later) => compareWithClock(call, entry, since, later, sentAt),
    (error) => unavailable(call, error),
  )
}

function unavailable(call: Call, error: unknown): Change[] {
  loseAuthority(call, error)
  return [change('store_unavailable')]
}

function isCoveredByRecentClock(call: Call, since: Stamp, now: number): boolean {
  const recent = call.engine.recentClocks.get(call.scope.id)
  if (recent === undefined || now - recent.sentAt >= call.task.maxLag || !isSameStamp(recent.stamp, since)) return false
  call.now = recent.now + (now - recent.sentAt)
  return true
}

function compareWithClock(
  call: Call,
  entry: Entry,
  since: Stamp,
  clock: Clock | undefined,
  sentAt: number | undefined,
): readonly Change[] {
  const { engine, scope } = call
  if (clock === undefined || clock.epoch !== since.epoch) {
    if (entry === call.resident?.entry) engine.forget(scope)
    return [change('clock_lost')]
  }
  if (call.epoch !== undefined && call.epoch !== clock.epoch) return [change('clock_lost')]
  noteClock(call, clock)
  if (sentAt !== undefined && call.began > engine.changedClockAt) {
    engine.recentClocks.set(scope.id, { stamp: clock, now: clock.now, sentAt })
  }
  const outdated = outdatedBy(clock, since, entry.provenance.entities.length > 0)
  if (outdated) return outdated === 'invalidated' ? invalidations(entry, clock, since) : [change(outdated)]
  if (clock.revision > (entry.validAt as Stamp).revision)
    entry.validAt = { epoch: clock.epoch, revision: clock.revision }
  return NO_CHANGES
}

/** What changed in the nested tasks, or `undefined` when the caller may not read the result. */
export function basisChanges(
  call: Call,
  access: readonly string[],
  dependencies: readonly Dependency[],
): MaybePromise<Change[] | undefined> {
  return andThen(mayRead(call, access, dependencies), (allowed) =>
    allowed
      ? andThen(all(dependencies.map((nested) => nestedChanges(call, nested))), (each) => each.flat())
      : undefined,
  )
}

/** Whether `authorize` grants the labels, and each nested task with its own. */
export function mayRead(
  { engine, caller, task }: Call,
  access: readonly string[],
  dependencies: readonly Pick<Dependency, 'task' | 'access'>[],
): MaybePromise<boolean> {
  const asked = access.length > 0 ? [{ task: task.name, access }, ...dependencies] : dependencies
  const from = (index: number): MaybePromise<boolean> => {
    for (let next = asked[index]; next; next = asked[++index]) {
      const allowed = engine.authorizer.allows(caller, next.task, 'read', next.access)
      if (isPending(allowed)) return allowed.then((later) => later && from(index + 1))
      if (!allowed) return false
    }
    return true
  }
  return from(0)
}

function nestedChanges(call: Call, { task: name, declared }: Dependency): MaybePromise<readonly Change[]> {
  if (declared === undefined) return NO_CHANGES
  const task = call.engine.tasks.get(name)
  if (task === undefined) return [nestedUnknown(name)]
  // Its versions cannot be read without a tenant, and a shared parent could not call it now anyway.
  if (task.shared === undefined && call.task.shared !== undefined) return versionChanges({}, {}, name)
  return andThen(task.versions.resolve(call.scope, call.context), (now) =>
    now.digest === declared.digest ? NO_CHANGES : versionChanges(declared.labels, now.labels, name),
  )
}

function all<T>(values: MaybePromise<T>[]): MaybePromise<T[]> {
  return values.some(isPending) ? Promise.all(values) : (values as T[])
}

function ageChanges(call: Call, entry: Entry): readonly Change[] {
  const endsAt = endOf(call, entry)
  return call.now < endsAt ? NO_CHANGES : [expiredAt(endsAt)]
}

/** Today's limits count too, so that shortening a lifetime takes effect on what is already stored. */
export function endOf(call: Call, entry: Entry): number {
  const { engine, task } = call
  const { producedAt, expiresAt } = entry.provenance
  const lifetime = entry.state === 'absent' ? task.absentFor : call.ttl
  const oldest = Math.min(lifetime, call.options.maxAge ?? Infinity, engine.retentionOf(call.scope))
  let endsAt = Math.min(expiresAt ?? Infinity, producedAt + oldest)
  for (const nested of entry.dependencies) {
    if (nested.declared) endsAt = Math.min(endsAt, nested.producedAt + (engine.tasks.get(nested.task)?.ttl ?? Infinity))
  }
  return endsAt
}

function mayServeStale(call: Call, entry: Entry, { reason, at }: Change): boolean {
  if (reason !== 'expired' || entry.state !== 'found' || call.strict || call.options.maxAge !== undefined) return false
  const retainedUntil = entry.provenance.producedAt + call.engine.retentionOf(call.scope)
  return call.now < Math.min((at as number) + call.task.staleFor, retainedUntil)
}
