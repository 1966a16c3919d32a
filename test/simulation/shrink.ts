// Cuts a failing schedule down for as long as it fails in the same way.
import { printSchedule, type Schedule } from './schedule.ts'
import { type Report, replay } from './simulation.ts'

export async function shrink({ schedule, violation }: Report): Promise<Schedule> {
  let smallest = schedule
  for (let shrunk = true; shrunk; ) {
    shrunk = false
    for (const candidate of simpler(smallest)) {
      if ((await replay(candidate)).violation?.what !== violation?.what) continue
      smallest = candidate
      shrunk = true
      break
    }
  }
  return smallest
}

/** The seed, the shrunk schedule, and what happens in it. */
export async function explainFailure(seed: number, report: Report): Promise<string> {
  const schedule = await shrink(report)
  return `Seed ${seed} fails. Shrunk:\n${printSchedule(schedule)}\n${tell(await replay(schedule, true))}`
}

export function tell({ story = [], violation }: Report): string {
  const lines = story.map((line) => (line.startsWith('>') ? line : `    ${line}`))
  const verdict = violation ? `${violation.rule}: ${violation.what}. ${violation.detail}` : 'Every promise held.'
  return [...lines, verdict].join('\n')
}

const REQUIRED = new Set(
  'do cache as task inputs call text target tenant principal right how process role calls scope ms name kind caches tasks visibility sabotage varyBy shared'.split(
    ' ',
  ),
)

function* withoutOneField<T extends object>(whole: T): Generator<T> {
  for (const [field, value] of Object.entries(whole)) {
    if (value !== undefined && !REQUIRED.has(field))
      yield Object.fromEntries(Object.entries(whole).filter(([name]) => name !== field)) as T
  }
}

function* simpler({ world, moves }: Schedule): Generator<Schedule> {
  const { tasks } = world
  for (const simple of withoutOneField(world)) yield { world: simple, moves }
  for (let size = moves.length >> 1; size > 0; size >>= 1) {
    for (let from = moves.length - size; from >= 0; from -= size) yield { world, moves: moves.toSpliced(from, size) }
  }
  // A stretch of single steps can often be one `run`, which reads better and survives changes to the engine.
  for (let from = 0, to = 0; from < moves.length; from = ++to) {
    while (moves[to]?.do === 'step' || moves[to]?.do === 'run') to++
    if (to - from < 2 && moves[from]?.do !== 'step') continue
    for (const hold of [undefined, 'compute', 'read', 'reply', 'p0', 'p1']) {
      const run = { do: 'run' as const, ...(hold && { hold }) }
      yield { world, moves: moves.toSpliced(from, to - from, run) }
    }
  }
  if (world.caches.length > 1) yield { world: { ...world, caches: world.caches.slice(0, -1) }, moves }
  for (const [index, task] of tasks.entries()) {
    const withTask = (simple: typeof task) => ({ world: { ...world, tasks: tasks.with(index, simple) }, moves })
    yield { world: { ...world, tasks: tasks.toSpliced(index, 1) }, moves }
    for (const simple of withoutOneField(task)) yield withTask(simple)
    if (task.kind !== 'derived') yield withTask({ ...task, kind: 'derived' })
  }
  // These two go from all tasks at once, as a nested task may not be narrower than its parent.
  for (const field of ['shared', 'varyBy'] as const) {
    const wider = tasks.map((task) => ({ ...task, [field]: undefined }))
    if (tasks.some((task) => task[field])) yield { world: { ...world, tasks: wider }, moves }
  }
  for (const [index, move] of moves.entries()) {
    for (const simple of withoutOneField(move)) yield { world, moves: moves.with(index, simple) }
  }
}
