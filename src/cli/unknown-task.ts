/** Any name can be invalidated, since its task may be running for the first time. So a mistyped one needs a warning. */
import type { Whose } from '../admin/viewer.ts'
import { SameworldError } from '../base/errors.ts'
import { isNearly } from '../base/options.ts'
import type { Cache } from '../cache.ts'

export interface TaskWarning {
  readonly code: 'unknown_task' | 'shared_task' | 'task_unchecked'
  readonly message: string
  /** Known tasks with names like it. */
  readonly similar: readonly string[]
}

const MOST_SIMILAR = 5
const SHORTEST_PART = 3

/** Nothing, if the store knows the task. */
export async function taskWarning(cache: Cache, whose: Whose, task: string): Promise<TaskWarning | undefined> {
  try {
    const others = await othersUnlessKnown(cache, whose, task)
    if (others === undefined) return undefined
    if ('tenant' in whose && (await othersUnlessKnown(cache, { shared: true }, task)) === undefined) {
      const message = `Task '${task}' is shared, so its own entries are still served. Leave out --tenant to end them.`
      return { code: 'shared_task', message, similar: [] }
    }
    const similar = others.filter((other) => isLike(other, task)).slice(0, MOST_SIMILAR)
    const where = 'tenant' in whose ? `tenant ${whose.tenant}` : 'this store'
    const hint =
      similar.length > 0
        ? `Did you mean ${similar.map((name) => `'${name}'`).join(' or ')}?`
        : '`sameworld stats` lists the tasks.'
    return { code: 'unknown_task', message: `No task '${task}' is known in ${where}. ${hint}`, similar }
  } catch (error) {
    // Names are sealed and marks are not: an invalidation that needed no key must not fail for lack of one.
    if (!(error instanceof SameworldError)) throw error
    const why = error.code === 'wrong_master_key' ? "that needs the store's master key." : error.message
    return { code: 'task_unchecked', message: `The name '${task}' was not checked: ${why}`, similar: [] }
  }
}

async function othersUnlessKnown(cache: Cache, whose: Whose, task: string): Promise<string[] | undefined> {
  const [{ engineOf }, { taskNames }, { operatorViewer }] = await Promise.all([
    import('../cache.ts'),
    import('../admin/task-names.ts'),
    import('../admin/viewer.ts'),
  ])
  const others = new Set<string>()
  for await (const name of taskNames(operatorViewer(engineOf(cache), whose))) {
    if (name === task) return undefined
    others.add(name)
  }
  return [...others].sort()
}

/** A slip of the finger, or a part of the name, as `chat` is of `openai.chat`. */
function isLike(known: string, given: string): boolean {
  const [a, b] = [known.toLowerCase(), given.toLowerCase()]
  return isNearly(a, b) || (Math.min(a.length, b.length) >= SHORTEST_PART && (a.includes(b) || b.includes(a)))
}
