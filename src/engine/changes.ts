/** Puts the reasons for a miss into words. */
import type { VersionLabels } from '../base/provenance.ts'
import type { Change, Reason } from '../base/reasons.ts'
import { changedVersions } from '../key/versions.ts'
import type { Clock, Stamp } from '../stores/types.ts'
import { LIVE_PREFIX } from './decision.ts'
import type { Entry } from './entry.ts'
import { ALL_MARK, entityMark, keyMark, replacedMark, runMark, taskMark } from './marks.ts'

const MESSAGES = {
  cold: 'nothing is stored for this input that this caller may read',
  evicted: 'the entry is no longer in the store',
  corrupt: 'the stored entry is damaged',
  clock_lost: 'the record of invalidations was lost or erased since the entry was made',
  marks_pruned: 'the entry is older than the oldest invalidation still on record',
  refresh: 'the caller asked for a refresh',
  store_unavailable: 'the store could not be asked',
} satisfies Partial<Record<Reason, string>>

/** Enough to explain, however many of an entry's names were marked. */
const MOST_CHANGES = 20

const timeOf = (at: number) => new Date(at).toISOString()

export const change = (reason: keyof typeof MESSAGES): Change => ({ reason, message: MESSAGES[reason] })

export const expiredAt = (at: number): Change => ({ reason: 'expired', message: `it expired at ${timeOf(at)}`, at })

export function nestedUnknown(task: string): Change {
  return { reason: 'nested_unknown', task, message: `nested task \`${task}\` is not defined in this process` }
}

/** `task` names the nested task that the versions are of, if they are not the call's own. */
export function versionChanges(before: VersionLabels, now: VersionLabels, task?: string): Change[] {
  const names = changedVersions(before, now)
  return (names.length > 0 ? names : ['definition']).map((label): Change => {
    if (task !== undefined) {
      return { reason: 'nested_changed', name: label, task, message: `nested task \`${task}\`: ${label} changed` }
    }
    const isLive = label.startsWith(LIVE_PREFIX)
    const name = isLive ? label.slice(LIVE_PREFIX.length) : label
    return { reason: isLive ? 'live_changed' : 'version_changed', name, message: `${name} changed` }
  })
}

/** `clock` was read with the entry's names. */
export function invalidations(entry: Entry, clock: Clock, since: Stamp): Change[] {
  let subjects: Map<string, Subject> | undefined
  const changes: Change[] = []
  for (const [index, mark] of clock.marks.entries()) {
    if (mark === undefined || mark.revision <= since.revision) continue
    subjects ??= subjectsOf(entry)
    const { happened, ...named } = subjects.get(entry.names[index] as string) ?? nestedRunSubject
    changes.push({ reason: 'invalidated', ...named, at: mark.at, message: `${happened} at ${timeOf(mark.at)}` })
    if (changes.length === MOST_CHANGES) break
  }
  return changes
}

type Subject = Pick<Change, 'name' | 'task'> & { readonly happened: string }

const nestedRunSubject: Subject = { happened: 'a nested result was invalidated' }

/** Marks are hashes, so the entry's own provenance is what turns them back into names. */
function subjectsOf({ provenance, dependencies }: Entry): Map<string, Subject> {
  const subjects = new Map<string, Subject>()
  for (const { task, key, id } of provenance.nested) {
    subjects.set(keyMark(key), { task, name: key, happened: `nested task \`${task}\`: its key was invalidated` })
    const replaced = { task, happened: `nested task \`${task}\`: its result was replaced` }
    subjects.set(runMark(id), replaced).set(replacedMark(key), replaced)
  }
  for (const { task } of [provenance, ...dependencies]) {
    subjects.set(taskMark(task), { name: task, happened: `task \`${task}\` was invalidated` })
  }
  for (const name of provenance.entities) subjects.set(entityMark(name), { name, happened: `${name} was invalidated` })
  return subjects
    .set(ALL_MARK, { happened: 'everything was invalidated' })
    .set(keyMark(provenance.key), { name: provenance.key, happened: 'its key was invalidated' })
    .set(runMark(provenance.id), { happened: 'it was replaced' })
    .set(replacedMark(provenance.key), { happened: 'it was replaced' })
}
