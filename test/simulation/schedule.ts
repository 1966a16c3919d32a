// A schedule is plain JSON: a world, and the moves made in it. The same schedule always runs the same way.

export type Kind = 'derived' | 'retrieval' | 'batch' | 'stream' | 'decision'
export type Role = 'entries' | 'authority' | 'artifacts'

/** What a task does. A `late` entity, label or child comes after the task has paused, or after a stream's first chunk. */
export interface TaskPlan {
  name: string
  kind: Kind
  children?: string[]
  lateChildren?: boolean
  parallel?: boolean
  /** Asks its children for input 0 whatever its own, so that two parents share a child. */
  converges?: boolean
  /** Leaves a nested stream after its first chunk. */
  skims?: boolean
  /** A decision's `live` calls the children too. */
  liveNests?: boolean
  entity?: 'early' | 'late'
  /** Each input's entity is named for that input alone. */
  perInput?: boolean
  label?: 'early' | 'late'
  raw?: boolean
  /** It never pauses. */
  quick?: boolean
  shared?: boolean
  varyBy?: boolean
  perTenant?: boolean
  ttl?: number
  staleFor?: number
  absentFor?: number
  timeout?: number
  maxLag?: number
}

/** Ways to break a promise on purpose, which show that the model notices. */
export type Sabotage =
  | 'marks are dropped'
  | 'clocks are read from a replica'
  | 'a lost clock keeps its epoch'
  | 'pruning raises no floor'
  | 'the authority stops its time'
  | 'versions are not declared'
  | 'tenants share a name'
  | 'authorize admits everyone'
  | 'every stream counts as whole'
  | 'nested calls hide from their parent'
  | 'callers share one copy'
  | 'every lease is granted'
  | 'failures look like a bad format'
  | 'the ledger drops records'
  | 'recheck passes everyone'
  | 'stores hang with no deadline'

export interface World {
  /** The process of each cache. Caches in one process are given the same store object. */
  caches: number[]
  tasks: TaskPlan[]
  visibility: 'local' | 'eventual' | 'immediate'
  /** These answer in two scheduled steps, `apply` and `reply`. The others answer at once, with no promise. */
  slowEntries?: boolean
  slowAuthority?: boolean
  /** `authorize`, `perTenant`, `live` and `recheck` take a step. */
  slowHooks?: boolean
  deadline?: number
  /** How far each further process's own time is off, in turn ahead and behind. */
  skew?: number
  /** The caches are closed at the end, which must leave no timer. */
  closes?: boolean
  sabotage?: Sabotage
}

/** `fail` comes before the store acts and `unanswered` after. `stale`, `corrupt` and `misplaced` change what is read. */
export type StoreFault = 'fail' | 'unanswered' | 'hang' | 'stale' | 'corrupt' | 'misplaced'
export type Ending = 'found' | 'absent' | 'incomplete' | 'upstream_unavailable' | 'denied' | 'threw' | 'empty' | 'cut'
export type Target = { entity: string } | { task: string } | { key: number } | { all: true }

export interface CallMove {
  do: 'call'
  cache: number
  /** Tenant and principal, such as `A1`. */
  as: string
  task: string
  inputs: number[]
  refresh?: boolean
  /** It has a signal, which an `abort` move can pick. */
  signal?: boolean
  sample?: number
  /** Leaves a stream after its first chunk. */
  leaves?: boolean
}

export type Move =
  | CallMove
  | { do: 'abort'; call: number }
  | { do: 'put' | 'get'; cache: number; as: string; text: number }
  /** Without `as`, it is the operator's. */
  | { do: 'invalidate'; cache: number; as?: string; target: Target }
  | { do: 'erase'; cache: number; tenant: string }
  | { do: 'redefine'; cache: number; task: string }
  | { do: 'retune' | 'change policy'; tenant: string }
  /** Takes away, or gives back, a task, a label or `approval`. */
  | { do: 'toggle'; principal: string; right: string }
  /** The task's next computation ends so, or leaves a nested call unsettled. */
  | { do: 'spoil'; task: string; how: Ending | 'unsettled' }
  | { do: 'break'; process: number; role: Role; how: StoreFault; after?: number; calls: number }
  | { do: 'break authorize'; after?: number }
  | { do: 'lose clock' | 'prune'; scope: number }
  | { do: 'crash'; process: number }
  | { do: 'wait'; ms: number }
  /** Takes one waiting step, if there is one of that name. */
  | { do: 'step'; name: string; nth?: number }
  /** Takes steps in order, until only those whose name contains `hold` are left. */
  | { do: 'run'; hold?: string }

/** With `turns`, the next move comes after that many microtasks, rather than after all of them. */
export type TimedMove = Move & { turns?: number }

export interface Schedule {
  world: World
  moves: TimedMove[]
}

export function printSchedule({ world: { tasks, ...world }, moves }: Schedule): string {
  const lines = (items: object[]) => items.map((item) => `    ${JSON.stringify(item)}`).join(',\n')
  const settings = JSON.stringify(world).slice(0, -1)
  return `{\n  "world": ${settings},"tasks":[\n${lines(tasks)}\n  ]},\n  "moves": [\n${lines(moves)}\n  ]\n}`
}
