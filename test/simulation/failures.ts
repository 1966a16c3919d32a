// Every refusal and every error needs a cause. For anything but a decision, a store's trouble is not one.
import type { Asking } from './client.ts'
import { type Call, type Computation, describe, nameOf, type Used } from './facts.ts'
import type { Model } from './model.ts'
import { Planned } from './values.ts'

/** Nothing can tell what such a call rested on, so its parent's result is for the parent's own caller alone. */
export const NO_RESULT = 'nested call with no result'

const FAILED: Used = { flaw: 'a nested call failed' }
const DENIED: Used = { flaw: 'a nested call was denied', personal: true }

/** A negative result names the computation that returned it as its source. */
export function sourceOf(model: Model, result: any): Computation | undefined {
  return model.computations[Number(/^#(\d+)$/.exec(result?.source)?.[1])]
}

/** For a result that no computation returned. */
export function judgeRefusal(model: Model, call: Call, { state, source, cache, value }: any): Used {
  if (cache === 'hit' || cache === 'stale') model.violate('Honest', 'a result with no answer was stored', nameOf(call))
  if (state === 'found' && value === null) return { flaw: 'a nested result was empty' }
  if (call.nested) model.reach(NO_RESULT)
  if (!hasCause(model, call, source)) {
    model.violate('Fails the right way', `a call was refused with no cause (${state})`, `${nameOf(call)} by ${source}`)
  }
  return state === 'denied' ? DENIED : FAILED
}

function hasCause(model: Model, { task }: Call, source: string): boolean {
  const isDecision = task.kind === 'decision'
  const timedOut = task.timeout !== undefined && model.hasReached('time passed')
  switch (source) {
    case 'authorize':
    case 'recheck':
      return model.hasReached('toggle')
    case 'authority':
    case 'ledger':
      return isDecision && (model.hasStoreTrouble || model.hasReached('erase', 'lose clock'))
    case 'live':
      return isDecision && (timedOut || model.hasReached('change policy'))
    case 'evidence':
      return isDecision && (model.invalidations.length > 0 || model.hasReached('refresh', 'time passed'))
    // A joiner that has had chunks cannot start again when the rest of the stream turns out not to be for it.
    case 'shared stream':
      return (
        model.hasReached('toggle', 'redefine', 'retune', 'authorize threw', 'unsettled call', NO_RESULT) ||
        model.computations.some((each) => each.rests.personal || each.task.kind === 'decision')
      )
    default:
      return source === task.name && timedOut
  }
}

export function judgeError({ site: { model }, as, options }: Asking, call: Call, error: any): Used {
  const { task, nested } = call
  model.story?.push(`${nameOf(call)} throws ${error?.code ?? error?.constructor?.name}`)
  if (nested && as.signal?.aborted) return FAILED
  if (error?.code === 'shared_target' && task.shared && call.refresh) return FAILED
  if (error instanceof Planned) judgePlanned(model, call, error, options?.signal)
  else if (task.kind === 'stream' && (error?.result || error?.code === 'denied')) return judgeBreak(model, call, error)
  else model.violate('Fails the right way', 'a call threw', String(error?.stack ?? error))
  return FAILED
}

function judgePlanned(model: Model, { task, who, began }: Call, { by }: Planned, signal: unknown): void {
  const thrower = typeof by === 'number' ? model.computations[by] : undefined
  const isOwn = thrower
    ? thrower.task === task && (task.shared || thrower.who?.tenant === who?.tenant)
    : who === undefined || by === who || by === signal
  if (!isOwn) model.violate('Isolated', "another call's abort or error spread", task.name)
  if (thrower === undefined) return
  thrower.delivered ??= { at: model.now(), time: model.time }
  if (thrower.delivered.at < began) model.violate('Honest', 'an error was kept', describe(thrower))
}

/** A running stream can tell its reader of a negative ending only by throwing. */
function judgeBreak(model: Model, call: Call, { code, result = { state: 'denied', source: 'authorize' } }: any): Used {
  model.reach(`stream threw ${code}`)
  const from = sourceOf(model, result)
  if (from === undefined) return judgeRefusal(model, call, result)
  if (from.ended?.how !== code) model.violate('Honest', 'the error is not how the stream ended', describe(from))
  if (code === 'denied' && result.cache === 'joined') model.violate('Isolated', 'a denial was shared', describe(from))
  return from.rests
}
