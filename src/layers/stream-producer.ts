/** A stream's task: it feeds the user's chunks to the readers, and says at the end whether they are a whole answer. */
import type { MaybePromise } from '../base/maybe.ts'
import { checkOption } from '../base/options.ts'
import { Negative } from '../base/results.ts'
import { OVERFLOWED } from '../engine/draft.ts'
import type { Engine } from '../engine/engine.ts'
import type { Feed } from '../engine/feed.ts'
import type { Frame } from '../engine/frame.ts'
import { Run } from '../engine/run.ts'
import type { Task } from '../engine/task.ts'
import { type Definition, defineTask, EVIDENCE_OPTIONS, type LayerRules } from './definition.ts'

export interface StreamDefinition extends Definition {
  readonly compute: (input: never, run: never) => unknown
  readonly complete: (chunks: never) => MaybePromise<boolean>
}

/** The `source` of a stream that ended but was not whole. Its chunks are passed on as they came, with no error. */
export const CUT = 'complete(chunks)'

export function defineStream(engine: Engine, name: string, given: StreamDefinition, builtin = false): Task {
  const definition = { ...given }
  checkOption(typeof definition.complete === 'function', `complete of stream '${name}'`, 'a function of the chunks')
  const rules: LayerRules = {
    layer: 'stream',
    options: [...EVIDENCE_OPTIONS, 'complete'],
    code: [definition.complete],
    builtin,
    overrides: { compute: (input, run, feed) => pump(name, definition, input, run, feed) },
  }
  return defineTask(engine, name, definition, rules)
}

async function pump(
  name: string,
  definition: StreamDefinition,
  input: unknown,
  run: Run,
  feed: Feed,
): Promise<unknown> {
  const { trace } = Run.frameOf(run) as Frame
  const source = (await definition.compute(input as never, run as never)) as AsyncIterable<unknown>
  if (source instanceof Negative) return source
  checkOption(typeof source?.[Symbol.asyncIterator] === 'function', `compute of stream '${name}'`, 'an async generator')
  const isWhole = async (count = feed.chunks.length) =>
    (await definition.complete(feed.chunks.slice(0, count).map((chunk) => feed.copyOf(chunk)) as never)) === true
  feed.hasJustCompleted = async () =>
    !feed.overflowed && (await isWhole()) && !(await isWhole(feed.chunks.length - 1).catch(() => false))
  const iterator = source[Symbol.asyncIterator]()
  const declared = () => trace.names.size + trace.accessRevision
  let declaredAtStart: number | undefined
  let step = await iterator.next()
  for (; !step.done; step = await iterator.next()) {
    declaredAtStart ??= declared()
    feed.declaredLate ||= declared() !== declaredAtStart
    if (!run.signal.aborted) feed.push(step.value)
    if (!(await feed.demanded())) return void (await iterator.return?.())
  }
  if (step.value instanceof Negative) return step.value
  if (feed.overflowed) return OVERFLOWED
  return (await isWhole()) ? feed.chunks : new Negative('incomplete', CUT, feed.chunks)
}
