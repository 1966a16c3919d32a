// Makes a world and its moves from a seed. Each world uses only a few kinds of trouble, so that those few meet often.
import type { Random } from './random.ts'
import type { CallMove, Move, TaskPlan, TimedMove, World } from './schedule.ts'

const NAMES = ['a', 'b', 'c', 'd']
const HOLDS = ['compute', 'compute', 'compute', 'reply', 'apply', 'entries', 'set', 'mark', 'swap', 'p0', 'p1', 'read']
const WAITS = [1, 30, 60, 110, 110, 250, 1100, 4500]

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
  const isTimed = random.chance(0.35)
  const favourite = random.pick(['derived', 'derived', 'stream', 'stream', 'batch', 'decision'])
  for (const name of NAMES.slice(0, random.pick([1, 1, 2, 2, 2, 2, 3, 3, 4])).reverse()) {
    const kind = random.pick([favourite, favourite, favourite, 'derived', 'derived', 'retrieval', 'stream', 'batch'])
    const children = tasks.filter((_, index) => random.chance(index === 0 ? 0.9 : 0.25))
    const task: TaskPlan = { name, kind }
    const maybe = <K extends keyof TaskPlan>(probability: number, field: K, value: TaskPlan[K]) => {
      if (random.chance(probability)) task[field] = value
    }
    if (children.length > 0) {
      task.children = children.map((child) => child.name)
      maybe(0.4, 'lateChildren', true)
      maybe(0.4, 'converges', true)
      if (children.length > 1) maybe(0.5, 'parallel', true)
    }
    maybe(0.75, 'entity', random.pick(['early', 'late']))
    maybe(0.25, 'label', random.pick(['early', 'late']))
    maybe(0.2, 'quick', true)
    maybe(children.some((child) => child.varyBy) ? 1 : 0.1, 'varyBy', true)
    maybe(0.3, 'absentFor', 100)
    if (kind !== 'decision' && children.every((child) => child.shared)) maybe(0.18, 'shared', true)
    if (!task.shared) maybe(0.2, 'perTenant', true)
    if (!task.shared) maybe(0.02, 'raw', true)
    if (isTimed) {
      maybe(0.65, 'ttl', 100)
      maybe(0.25, 'timeout', 50)
      if (kind !== 'decision' && task.ttl) maybe(0.65, 'staleFor', 200)
      if (kind !== 'decision') maybe(0.3, 'maxLag', 100)
    }
    tasks.unshift(task)
  }
  return tasks
}

/** `waiting` gives the names of the steps that could be taken now. */
export function* generateMoves(random: Random, world: World, waiting: () => string[]): Generator<TimedMove> {
  const { call, troubles } = makersOf(random, world)
  const chosen = Array.from({ length: random.pick([0, 1, 1, 2, 2, 3, 3, 4]) }, () => random.pick(troubles))
  if (world.tasks.some((task) => task.ttl || task.timeout || task.maxLag)) chosen.push(() => wait(random))
  const pace = random.pick([0.1, 0.4, 0.7])

  for (let calls = 3 + random.below(3), first = true; calls > 0; first = false) {
    const isCall = first || chosen.length === 0 || random.chance(0.5)
    const move = isCall ? call() : random.pick(chosen)()
    if (isCall) calls--
    if (random.chance(0.12)) {
      yield { ...move, turns: random.below(12) }
      continue
    }
    yield move
    if (waiting().length === 0) continue
    if (random.chance(pace)) yield { do: 'run' }
    else if (random.chance(0.6)) yield { do: 'run', hold: random.pick(random.chance(0.6) ? HOLDS : waiting()) }
    yield* someSteps(random, waiting, random.below(6))
  }
  yield* someSteps(random, waiting, random.below(40))
}

function* someSteps(random: Random, waiting: () => string[], count: number): Generator<TimedMove> {
  for (let names = waiting(), left = count; left > 0 && names.length > 0; left--, names = waiting()) {
    const index = random.below(names.length)
    const name = names[index] as string
    const nth = names.slice(0, index).filter((other) => other === name).length
    yield { do: 'step', name, ...(nth > 0 && { nth }), ...(random.chance(0.1) && { turns: random.below(12) }) }
  }
}

const wait = (random: Random): Move => ({ do: 'wait', ms: random.pick(WAITS) })

function makersOf(random: Random, { caches, tasks, deadline }: World) {
  const callers = random.pick([['A1'], ['A1', 'A2'], ['A1', 'A2'], ['A1', 'A1', 'A2', 'B1'], ['A1', 'B1']])
  const inputs = random.pick([[0], [0], [0, 0, 1]])
  const hasSamples = random.chance(0.05) && !tasks.some((task) => task.shared)
  const cache = () => random.below(caches.length)
  const as = () => random.pick(callers)
  const tenant = () => as().charAt(0)
  const task = () => random.pick(tasks).name
  const process = () => random.pick(caches)

  function call(): CallMove {
    const { name, kind } = random.chance(0.75) ? (tasks[0] as TaskPlan) : random.pick(tasks)
    const several = kind === 'batch' && random.chance(0.7)
    const given = several
      ? [
          ...random.pick([
            [0, 1],
            [1, 0],
            [1, 2],
            [0, 0],
            [2, 1, 0],
          ]),
        ]
      : [random.pick(inputs)]
    const move: CallMove = { do: 'call', cache: cache(), as: as(), task: name, inputs: given }
    if (kind === 'stream' && random.chance(0.12)) move.leaves = true
    if (hasSamples && random.chance(0.5)) move.sample = 1
    return move
  }

  function invalidate(): Move {
    const entity = { entity: random.pick(['e0', 'e0', 'e1']) }
    const target = random.pick([entity, entity, entity, { task: task() }, { key: random.below(3) }, { all: true }])
    const byOperator = random.chance(tasks.some(({ shared }) => shared) ? 0.6 : 0.15)
    return { do: 'invalidate', cache: cache(), ...(!byOperator && { as: as() }), target }
  }

  function breakStore(): Move {
    const role = random.pick(['authority', 'authority', 'entries', 'entries', 'entries'])
    const failure = random.pick(['fail', 'fail', 'unanswered', deadline ? 'hang' : 'fail'])
    const how = role === 'entries' ? random.pick([failure, 'stale', 'corrupt', 'misplaced']) : failure
    return { do: 'break', process: process(), role, how, after: random.below(5), calls: random.pick([1, 1, 2, 4, 99]) }
  }

  function useArtifact(): Move {
    if (random.chance(0.85)) return { do: random.pick(['put', 'get']), cache: cache(), as: as(), text: random.below(2) }
    return { do: 'break', process: process(), role: 'artifacts', how: random.pick(['fail', 'corrupt']), calls: 1 }
  }

  const rights = tasks.flatMap(({ name, label, kind, raw }) => [
    name,
    ...(label ? ['secret', 'secret'] : []),
    ...(raw ? ['raw', 'sealed'] : []),
    ...(kind === 'decision' ? ['approval'] : []),
  ])
  const endings = [
    'absent',
    'incomplete',
    'upstream_unavailable',
    'denied',
    'threw',
    'empty',
    'cut',
    'unsettled',
  ] as const
  const toggle = (): Move => ({ do: 'toggle', principal: as(), right: random.pick(rights) })
  const spoil = (): Move => ({ do: 'spoil', task: task(), how: random.pick(endings) })
  const scoped = (what: 'lose clock' | 'prune'): Move => ({ do: what, scope: random.below(2) })
  const troubles: (() => Move)[] = [
    invalidate,
    invalidate,
    invalidate,
    invalidate,
    breakStore,
    breakStore,
    toggle,
    toggle,
    spoil,
    spoil,
    () => (random.chance(0.5) ? invalidate() : scoped('prune')),
    () => (random.chance(0.5) ? invalidate() : scoped('lose clock')),
    () => (random.chance(0.7) ? toggle() : { do: 'break authorize', after: random.below(4) }),
    () => (random.chance(0.3) ? useArtifact() : wait(random)),
    () => ({ do: 'erase', cache: cache(), tenant: tenant() }),
    () => ({ do: 'abort', call: random.below(3) }),
    () => ({ ...call(), refresh: true }),
    () => ({ do: 'redefine', cache: cache(), task: task() }),
    () => ({ do: 'crash', process: process() }),
  ]
  if (random.chance(0.03)) troubles.push(...troubles.map(() => useArtifact))
  if (tasks.some((plan) => plan.perTenant)) troubles.push(...Array(3).fill(() => ({ do: 'retune', tenant: tenant() })))
  if (tasks.some((plan) => plan.kind === 'decision')) {
    troubles.push(...Array(4).fill(() => ({ do: 'change policy', tenant: tenant() })))
  }
  return { call, troubles }
}
