/** The names that entries carry and invalidations mark, and the rule that compares them. */
import { hashValue } from '../key/encode.ts'
import { type Clock, MARK_KIND, type Stamp } from '../stores/types.ts'

export const ALL_MARK: string = MARK_KIND.all
export const entityMark = (entity: string) => MARK_KIND.entity + hashValue(entity).slice(0, 32)
export const taskMark = (task: string) => MARK_KIND.task + hashValue(task).slice(0, 32)
export const keyMark = (key: string) => MARK_KIND.key + key
/** Names one computation, so that it can be withdrawn everywhere while its successor under the same key stays. */
export const runMark = (id: string) => `${MARK_KIND.key}r${id}`

/** Names every computation under a key so far. One that is still running when it is marked does not count. */
export const replacedMark = (key: string) => `${MARK_KIND.key}s${key}`

export const NO_NAMES: readonly string[] = []

export type Outdated = 'clock_lost' | 'invalidated' | 'marks_pruned'

/** Why something that was valid at `since` no longer is. `clock` was read with its names. */
export function outdatedBy(clock: Clock, since: Stamp, namesEntities: boolean): Outdated | undefined {
  if (clock.epoch !== since.epoch || clock.revision < since.revision) return 'clock_lost'
  if (clock.revision === since.revision) return undefined
  if (clock.marks.some((mark) => mark !== undefined && mark.revision > since.revision)) return 'invalidated'
  const floor = Math.max(clock.floors.key, namesEntities ? clock.floors.entity : 0)
  return floor > since.revision ? 'marks_pruned' : undefined
}
