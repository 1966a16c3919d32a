// Makes the moves of a run. Each run has only a few kinds of trouble, so that those few meet often.
import type { Random } from './random.ts'
import type { CallMove, Move, Role, TaskPlan, TimedMove, World } from './schedule.ts'

const HOLDS = ['compute', 'compute', 'compute', 'reply', 'apply', 'entries', 'set', 'mark', 'swap', 'p0', 'p1', 'read']
/** Moves that matter most while a computation is under way. */
const INTERRUPTIONS = new Set(['wait', 'crash', 'abort', 'change policy', 'erase', 'invalidate'])
const WAITS = [1, 30, 60, 60, 110, 110, 110, 250, 1100, 4500]
const ENDINGS = [
  'absent',
  'incomplete',
  'upstream_unavailable',
  'denied',
  'threw',
  'empty',
  'cut',
  'unsettled',
] as const

/** Moves that belong together, in their order. */
type Trouble = Move[]

/** `waiting` gives the names of the steps that could be taken now. */
export function* generateMoves(random: Random, world: World, waiting: () => string[]): Generator<TimedMove> {
  const pace = random.pick([0.1, 0.4, 0.7])
  const startsWarm = random.chance(world.tasks.some(({ ttl, maxLag }) => ttl || maxLag) ? 0.7 : 0.2)
  const moves = outline(random, world)
  for (const [index, move] of moves.entries()) {
    if (move.do === 'call' && INTERRUPTIONS.has(moves[index + 1]?.do ?? '') && random.chance(0.35)) {
      yield* [move, { do: 'run', hold: 'compute' }]
      continue
    }
    const settles = (startsWarm && index === 0) || random.chance(pace)
    if (!settles && random.chance(0.2)) {
      yield { ...move, turns: random.below(12) }
      continue
    }
    yield move
    if (waiting().length === 0) continue
    if (settles) yield { do: 'run' }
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

/** A few calls with troubles among them. A call comes last, to see what the rest did. */
function outline(random: Random, world: World): Move[] {
  const maker = new Maker(random, world)
  const general = maker.generalTroubles()
  const troubles = [
    ...Array.from({ length: random.pick([0, 1, 1, 1, 1, 2, 2, 2, 3]) }, () => random.pick(general)()),
    ...maker.fittingTroubles().filter(() => random.chance(0.7)),
  ]
  const moves: Move[] = Array.from({ length: random.pick([1, 1, 1, 2, 2, 3]) }, () => maker.call())
  for (const trouble of troubles) {
    // A fault that is set before the first call can reach the first computation.
    let from = ['spoil', 'break', 'toggle'].includes(trouble[0]?.do ?? '') && random.chance(0.6) ? 0 : 1
    for (const move of trouble) {
      from += from === 0 ? 0 : random.below(moves.length - from + 1)
      moves.splice(from++, 0, move)
    }
  }
  moves.push(maker.call())
  // A miss and three hits beforehand leave a proof, which the last call can repeat if the troubles let it.
  const last = moves.at(-1) as Move
  if (!world.slowAuthority && random.chance(0.25))
    moves.unshift(...Array.from({ length: 4 }, (): Move[] => [last, { do: 'run' }]).flat())
  const aborts = moves.some((move) => move.do === 'abort')
  return aborts ? moves.map((move) => (move.do === 'call' ? { ...move, signal: true } : move)) : moves
}

class Maker {
  readonly #random: Random
  readonly #world: World
  readonly #callers: readonly string[]
  readonly #inputs: readonly number[]
  readonly #hasSamples: boolean

  constructor(random: Random, world: World) {
    this.#random = random
    this.#world = world
    const pair = ['A1', 'A2']
    this.#callers = random.pick([['A1'], pair, pair, pair, pair, ['B1', ...pair], ['A1', 'B1']])
    this.#inputs = random.pick([[0], [0], [0], [0, 0, 1]])
    // A shared task cannot see who asked, so the model could not tell its samples apart.
    this.#hasSamples = random.chance(0.05) && !this.#has('shared')
  }

  call(): CallMove {
    const random = this.#random
    const { tasks } = this.#world
    const { name, kind } = random.chance(0.8) ? (tasks[0] as TaskPlan) : random.pick(tasks)
    const several = kind === 'batch' && random.chance(0.6)
    const inputs = several ? [...random.pick(['01', '10', '12', '00', '210'])].map(Number) : [random.pick(this.#inputs)]
    const move: CallMove = { do: 'call', cache: this.#cache(), as: this.#caller(), task: name, inputs }
    if (kind === 'stream' && random.chance(0.1)) move.leaves = true
    if (this.#hasSamples && random.chance(0.5)) move.sample = 1
    return move
  }

  /** Listed more than once to come up more often. */
  generalTroubles(): (() => Trouble)[] {
    const random = this.#random
    const invalidate = () => [this.#invalidate()]
    const breakStore = () => [this.#breakStore()]
    const spoil = (): Trouble => [{ do: 'spoil', task: this.#task(), how: random.pick(ENDINGS) }]
    const abort = (): Trouble => [{ do: 'abort', call: random.below(2) }]
    return [
      ...[invalidate, invalidate, invalidate, breakStore, breakStore, breakStore, spoil, spoil, spoil, abort, abort],
      () => [this.#invalidate(), { do: 'prune', scope: random.pick([0, 0, 1]) }],
      () => [this.#invalidate(), { do: 'lose clock', scope: random.pick([0, 0, 1]) }],
      () => this.#revoke(this.#task()),
      () => [{ do: 'break authorize', after: random.below(4) }],
      () => (random.chance(0.15) ? this.#useArtifact() : [this.#wait()]),
      () => [this.#erase()],
      () => [{ ...this.call(), refresh: true }],
      () => [{ do: 'redefine', cache: this.#cache(), task: this.#task() }],
      () => [{ do: 'crash', process: random.pick(this.#world.caches) }],
    ]
  }

  /** The troubles that this world's features are there to meet. */
  fittingTroubles(): Trouble[] {
    const troubles: Trouble[] = []
    if (this.#has('ttl') || this.#has('timeout')) troubles.push([this.#wait()])
    // A process's own time counts only when the authority's cannot be had.
    if (this.#has('ttl') && this.#world.skew) troubles.push([this.#breakStore('authority')])
    if (this.#has('maxLag')) troubles.push([this.call(), this.#invalidate()])
    if (this.#has('shared')) troubles.push([this.#invalidate()])
    if (this.#has('label')) troubles.push(this.#revoke('secret'))
    if (this.#has('raw')) troubles.push(this.#revoke('sealed'))
    if (this.#has('perTenant')) troubles.push([{ do: 'retune', tenant: this.#tenant() }])
    if (this.#world.tasks.some(({ kind }) => kind === 'decision')) {
      const changePolicy: Trouble = [{ do: 'change policy', tenant: this.#tenant() }]
      troubles.push(this.#random.chance(0.3) ? this.#revoke('approval') : changePolicy)
    }
    return troubles
  }

  #invalidate(): Move {
    const random = this.#random
    const entity = { entity: random.pick(['e0', 'e0', 'e0', 'e1']) }
    const target = random.pick([
      entity,
      entity,
      entity,
      { task: this.#task() },
      { key: random.below(3) },
      { all: true },
    ])
    const byOperator = random.chance(this.#has('shared') ? 0.6 : 0.15)
    return { do: 'invalidate', cache: this.#cache(), ...(!byOperator && { as: this.#caller() }), target }
  }

  #breakStore(role: Role = this.#random.pick(['authority', 'entries'])): Move {
    const random = this.#random
    const { caches, deadline, sabotage } = this.#world
    const mayHang = deadline || sabotage === 'stores hang with no deadline'
    const failure = random.pick(['fail', 'unanswered', mayHang ? 'hang' : 'fail', mayHang ? 'hang' : 'fail'])
    const how = role === 'entries' ? random.pick([failure, failure, 'stale', 'corrupt', 'misplaced']) : failure
    const after = random.below(role === 'entries' ? 3 : 8)
    return { do: 'break', process: random.pick(caches), role, how, after, calls: random.pick([1, 1, 2, 4, 99]) }
  }

  #useArtifact(): Trouble {
    const use = (action: 'put' | 'get'): Move => ({ do: action, cache: this.#cache(), as: this.#caller(), text: 0 })
    const how = this.#random.pick(['fail', 'corrupt'] as const)
    const damage: Trouble = [{ do: 'break', process: 0, role: 'artifacts', how, calls: 1 }]
    const between = this.#random.pick([[], [use('put')], [this.#erase()], this.#revoke('secret'), damage])
    return [use('put'), { do: 'run' }, ...between, use('get')]
  }

  /** Sometimes the right comes back later. */
  #revoke(right: string): Trouble {
    const principal = this.#random.chance(0.7) ? (this.#callers.at(-1) as string) : this.#caller()
    const toggle: Move = { do: 'toggle', principal, right }
    return this.#random.chance(0.2) ? [toggle, toggle] : [toggle]
  }

  #erase(): Move {
    return { do: 'erase', cache: this.#cache(), tenant: this.#tenant() }
  }

  #wait(): Move {
    return { do: 'wait', ms: this.#random.pick(WAITS) }
  }

  #has(feature: keyof TaskPlan): boolean {
    return this.#world.tasks.some((task) => task[feature])
  }

  #cache(): number {
    return this.#random.below(this.#world.caches.length)
  }

  #caller(): string {
    return this.#random.pick(this.#callers)
  }

  #tenant(): string {
    return this.#caller().charAt(0)
  }

  #task(): string {
    return this.#random.pick(this.#world.tasks).name
  }
}
