// Makes calls, at the root or nested, and hands all that comes back to the model.
import { type Basis, type Call, type Computation, combine, describe, nameOf, type Used, type Who } from './facts.ts'
import { judgeError, judgeRefusal, NO_RESULT, sourceOf } from './failures.ts'
import type { Model } from './model.ts'
import { judgeDecision, judgeDelivery } from './promises.ts'
import type { TaskPlan } from './schedule.ts'
import type { Site } from './site.ts'
import { isIntact, scribbleOn } from './values.ts'

export interface Asking {
  readonly site: Site
  /** A caller, or a `run`. */
  readonly as: any
  readonly who: Who | undefined
  readonly nested: boolean
  readonly options?: { signal?: AbortSignal; refresh?: boolean; sample?: number }
  readonly leaves?: boolean
}

export async function ask(asking: Asking, task: TaskPlan, inputs: number[]): Promise<Used[]> {
  const { site, as, options } = asking
  if (task.kind === 'stream') {
    const used: Used[] = []
    for await (const each of read(asking, task, inputs[0] as number)) used.push(each)
    return used
  }
  const calls = inputs.map((input) => begin(asking, task, input))
  const handle = site.handles[task.name]
  let results: any[]
  try {
    results =
      inputs.length > 1 ? await handle.lookupMany(as, inputs, options) : [await handle.lookup(as, inputs[0], options)]
  } catch (error) {
    return [judgeError(asking, calls[0] as Call, error)]
  }
  return results.map((result, index) => judgeResult(site, calls[index] as Call, result))
}

/** Yields what each chunk rests on, and last what the stream's ending does. */
export async function* read(asking: Asking, task: TaskPlan, input: number): AsyncGenerator<Used> {
  const { site, as, options, leaves, nested } = asking
  const { model } = site
  const call = begin(asking, task, input)
  try {
    const opened = await site.handles[task.name].lookup(as, input, options)
    if (opened.state !== 'found') return yield judgeResult(site, call, opened)
    if (opened.provenance === undefined) model.reach(`running stream ${opened.cache}`)
    let from: Computation | undefined
    let count = 0
    for await (const chunk of opened.value) {
      from ??= model.computations[chunk.id] as Computation
      const basis = from.chunks[count] as Basis
      model.story?.push(`${nameOf(call)} reads chunk ${chunk.chunk} of #${chunk.id} (${opened.cache})`)
      checkValue(site, chunk, from, count++)
      judgeDelivery(model, { call, from, basis, status: opened.cache })
      yield { ...basis, stale: basis.stale || opened.cache === 'stale' }
      if (leaves) {
        model.disturb('reader left')
        if (nested) model.reach(NO_RESULT)
        // A replay is whole before it is read, so only a stream that is still being made is cut short by leaving it.
        if (opened.provenance === undefined && from.ended?.how !== 'found') yield { flaw: 'a nested stream was left' }
        return
      }
      if (!nested) await site.pause(`read ${task.name}`)
    }
    if (count !== from?.chunks.length || (from.ended?.how !== 'found' && from.ended?.how !== 'cut')) {
      model.violate('Honest', 'a broken stream ended with no error', nameOf(call))
    }
    // A replay's `ended` holds the chunks too, as copies of their own.
    yield judgeResult(site, call, await opened.ended)
  } catch (error) {
    yield judgeError(asking, call, error)
  }
}

function begin({ site, who, nested, options }: Asking, task: TaskPlan, input: number): Call {
  const { model } = site
  const version = site.versionOf(task)
  const refresh = options?.refresh === true
  const call = { task, input, place: site, who, version, nested, refresh, began: model.now(), time: model.time }
  model.story?.push(`${nameOf(call)} begins`)
  return call
}

function checkValue(site: Site, given: any, from: Computation, chunk: number): void {
  const value = site.received(given)
  if (value.id !== from.id || value.chunk !== chunk || !isIntact(value)) {
    site.model.violate('Faithful', 'the value is not what was computed', describe(from))
  }
  scribbleOn(value)
}

function judgeResult(site: Site, call: Call, result: any): Used {
  const { model } = site
  const { state, cache: status, reason, source, value } = result
  const values = value === undefined || value === null ? [] : [value].flat()
  const from = model.computations[values[0]?.id] ?? sourceOf(model, result)
  model.story?.push(`${nameOf(call)} gets ${state} (${status}, ${reason}) from ${from ? `#${from.id}` : source}`)
  model.reach(`${call.task.kind} ${status}`)
  model.reach(`reason ${reason}`)
  if (from === undefined) return judgeRefusal(model, call, result)

  const expected = from.ended?.how === 'cut' ? 'incomplete' : from.ended?.how
  const isStream = call.task.kind === 'stream'
  if (state !== expected) model.violate('Honest', 'the state is not how the computation ended', describe(from))
  if (isStream && values.length > 0 && values.length !== from.chunks.length) {
    model.violate('Faithful', 'chunks are missing', describe(from))
  }
  for (const [index, each] of values.entries()) checkValue(site, each, from, isStream ? index : -1)
  if ((model.keys.get(result.key) ?? from.question) !== from.question) {
    model.violate('Complete', 'two questions have one key', describe(from))
  }
  model.keys.set(result.key, from.question)

  const delivery = { call, from, basis: from.rests, status }
  judgeDelivery(model, delivery)
  if (call.task.kind === 'decision' && values.length > 0) {
    judgeDecision(model, delivery, site.stores.hasRecord(`d/${result.provenance.id}`))
  }
  from.delivered ??= { at: model.now(), time: model.time }
  if (status === 'hit') noteHit(model, call, from)
  if (status === 'stale') return combine(from.rests, { flaw: 'a nested value was stale', stale: true })
  return call.task.kind === 'decision'
    ? combine(from.rests, { flaw: 'it nests a decision', personal: true })
    : from.rests
}

function noteHit(model: Model, call: Call, from: Computation): void {
  if (from.place.process !== call.place.process) model.reach('hit across processes')
  if (from.who?.tenant !== call.who?.tenant && from.task.shared) model.reach('shared hit')
  if (from.ended?.how === 'absent') model.reach('stored absence')
  if (from.rests.computations.length > 2) model.reach('deep hit')
  if (from.rests.rights.includes('raw')) model.reach('hit on an artifact')
}
