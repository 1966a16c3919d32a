// Makes a world from a seed: its caches, its stores and a small graph of tasks.
import type { Random } from './random.ts'
import type { TaskPlan, World } from './schedule.ts'

const NAMES = ['a', 'b', 'c', 'd']

export function generateWorld(random: Random): World {
  const isSlow = random.chance(0.65)
  const slowEntries = isSlow && random.chance(0.75)
  const world: World = {
    caches: [...random.pick([[0], [0], [0, 1], [0, 1], [0, 1], [0, 0], [0, 0, 1], [0, 1, 2]])],
    tasks: generateTasks(random),
    visibility: random.pick(slowEntries ? ['immediate', 'immediate', 'eventual'] : ['immediate', 'local']),
  }
  if (slowEntries) world.slowEntries = true
  if (isSlow && (!slowEntries || random.chance(0.8))) world.slowAuthority = true
  if (random.chance(0.25)) world.slowHooks = true
  if (isSlow && random.chance(0.3)) world.deadline = 200
  if (random.chance(0.3)) world.skew = random.pick([90, -90, 86_400_000, -86_400_000])
  if (random.chance(0.05)) world.closes = true
  return world
}

/** A task nests only later ones, so there is no cycle, and none that is narrower than itself. */
function generateTasks(random: Random): TaskPlan[] {
  const tasks: TaskPlan[] = []
  const isTimed = random.chance(0.3)
  // A feature is missing from most worlds and common in the rest.
  const share = (ofWorlds: number) => (random.chance(ofWorlds) ? 0.7 : 0)
  const [labelled, varied, shared, tuned, lagging] = [share(0.35), share(0.1), share(0.17), share(0.2), share(0.15)]
  const favourite = random.pick(['derived', 'derived', 'stream', 'stream', 'batch', 'decision'])
  for (const name of NAMES.slice(0, random.pick([1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 3, 3, 4])).reverse()) {
    const kind = random.pick([favourite, favourite, favourite, 'derived', 'derived', 'retrieval', 'stream', 'batch'])
    const children = tasks.filter((_, index) => random.chance(index === 0 ? 0.9 : 0.25))
    const task: TaskPlan = { name, kind }
    const maybe = <K extends keyof TaskPlan>(probability: number, field: K, value: TaskPlan[K]) => {
      if (random.chance(probability)) task[field] = value
    }
    if (children.length > 0) {
      task.children = children.map((child) => child.name)
      maybe(0.5, 'lateChildren', true)
      maybe(0.4, 'converges', true)
      if (children.some((child) => child.kind === 'stream')) maybe(0.15, 'skims', true)
      if (kind === 'decision') maybe(0.15, 'liveNests', true)
      if (children.length > 1) maybe(0.5, 'parallel', true)
    }
    maybe(0.75, 'entity', random.pick(['early', 'late']))
    if (kind === 'batch') maybe(0.5, 'perInput', true)
    maybe(labelled, 'label', random.pick(['early', 'late']))
    maybe(0.2, 'quick', true)
    maybe(children.some((child) => child.varyBy) ? 1 : varied, 'varyBy', true)
    maybe(0.5, 'absentFor', 100)
    if (kind !== 'decision' && children.every((child) => child.shared)) maybe(shared, 'shared', true)
    if (!task.shared) maybe(tuned, 'perTenant', true)
    if (!task.shared) maybe(0.01, 'raw', true)
    if (isTimed) {
      maybe(0.75, 'ttl', 100)
      maybe(0.25, 'timeout', 50)
      if (kind !== 'decision' && task.ttl) maybe(0.75, 'staleFor', 200)
    }
    if (kind !== 'decision') maybe(lagging, 'maxLag', 100)
    tasks.unshift(task)
  }
  return tasks
}
