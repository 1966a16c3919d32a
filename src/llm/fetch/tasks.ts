import { noteEconomics } from '../../economics/live.ts'
import type { Engine } from '../../engine/engine.ts'
import type { Task } from '../../engine/task.ts'
import { builtinStream, builtinTask } from '../../layers/builtin.ts'
import { areSameVector, embedMisses } from './embeddings.ts'
import type { Settings } from './options.ts'
import { record, saySame } from './record.ts'

/** Names can come from request headers, so their number needs a bound. */
const MOST_NAMES = 1000

/** The engine's tasks for one `cachedFetch`, defined as their names are met. */
export class Tasks {
  readonly single: (name: string) => Task
  readonly batch: (name: string) => Task

  constructor(engine: Engine, { definition, task = 'fetch' }: Settings) {
    const noted = (name: string) => {
      noteEconomics(engine, name, definition.economics)
      return definition
    }
    // `record` has judged the answer by the time that it ends, and says so itself if it is not whole.
    this.single = remembered((name) =>
      builtinStream(engine, name, { ...noted(name), compute: record, complete: () => true, same: saySame }),
    )
    this.batch = remembered((name) =>
      builtinTask(engine, name, { ...noted(name), computeMany: embedMisses, same: areSameVector }),
    )
    // So that a bad option is refused now, and not at the first request.
    this.single(task)
  }
}

function remembered(define: (name: string) => Task): (name: string) => Task {
  const tasks = new Map<string, Task>()
  return (name) => {
    const known = tasks.get(name)
    if (known) return known
    if (tasks.size === MOST_NAMES) tasks.clear()
    const task = define(name)
    tasks.set(name, task)
    return task
  }
}
