import { checkOption, checkOptions } from '../base/options.ts'
import { Batch } from '../engine/batch.ts'
import { type Call, type CallOptions, type LookupOptions, NO_OPTIONS } from '../engine/call.ts'
import type { Engine } from '../engine/engine.ts'
import { explain } from '../engine/explain.ts'
import { lookup } from '../engine/lookup.ts'
import { provedResult, provedValue, resultOf, valueOrThrow } from '../engine/present.ts'
import type { Proof } from '../engine/proof.ts'
import { plainLookup } from '../engine/repeat.ts'
import { askerOf, Run } from '../engine/run.ts'
import type { Task } from '../engine/task.ts'
import type { TaskHandle } from './types.ts'

/** A call that fails here was never counted by its parent, so the parent is told directly. */
function asNestedFailure<T>(callerOrRun: unknown, check: () => T): T {
  try {
    return check()
  } catch (error) {
    Run.frameOf(callerOrRun)?.trace.spoil('nested_failed', { partial: true })
    throw error
  }
}

export function checkCallOptions(task: Task, callerOrRun: unknown, options: CallOptions = NO_OPTIONS): CallOptions {
  return asNestedFailure(callerOrRun, () => {
    checkOptions(options, ['signal', 'refresh', 'sample'], `A call to task '${task.name}'`)
    const { signal, refresh, sample } = options
    checkOption(signal === undefined || typeof signal?.throwIfAborted === 'function', 'signal', 'an AbortSignal')
    checkOption(refresh === undefined || typeof refresh === 'boolean', 'refresh', 'true or false')
    checkOption(
      sample === undefined || (Number.isSafeInteger(sample) && sample >= 0),
      'sample',
      'a whole number, 0 or more',
    )
    return { signal, refresh, sample }
  })
}

/** One lookup for each input. It ends when all have, so that what did succeed is stored before any failure is seen. */
export async function lookupEach<T>(
  engine: Engine,
  task: Task,
  callerOrRun: unknown,
  inputs: readonly unknown[],
  options: LookupOptions,
  present: (call: Call) => T,
): Promise<T[]> {
  askerOf(engine, callerOrRun)
  asNestedFailure(callerOrRun, () =>
    checkOption(Array.isArray(inputs), `The inputs of task '${task.name}'`, 'an array'),
  )
  const each = task.computeMany ? { ...options, batch: new Batch(inputs.length) } : options
  const calls = Array.from(inputs, (input) => lookup(engine, task, callerOrRun, input, each, present))
  return (await Promise.allSettled(calls)).map((settled) => {
    if (settled.status === 'rejected') throw settled.reason
    return settled.value
  })
}

/** The function, with its methods, that a user gets for a task. */
export function handleOf<I, T, C>(engine: Engine, task: Task): TaskHandle<I, T, C> {
  const one = (present: (call: Call) => unknown, presentAgain: (proof: Proof) => unknown) => {
    const plain = plainLookup(engine, task, present, presentAgain)
    const checked = async (caller: unknown, input: unknown, options: CallOptions) =>
      lookup(engine, task, caller, input, checkCallOptions(task, caller, options), present)
    return (caller: unknown, input: unknown, options?: CallOptions) =>
      options === undefined ? plain(caller, input) : checked(caller, input, options)
  }
  const many =
    (present: (call: Call) => unknown) => async (caller: unknown, inputs: unknown[], options?: CallOptions) =>
      lookupEach(engine, task, caller, inputs, checkCallOptions(task, caller, options), present)
  return Object.assign(one(valueOrThrow, provedValue), {
    lookup: one(resultOf, provedResult),
    many: many(valueOrThrow),
    lookupMany: many(resultOf),
    explain: explainerOf(engine, task),
  }) as unknown as TaskHandle<I, T, C>
}

export function explainerOf(engine: Engine, task: Task) {
  return async (caller: unknown, input: unknown, options?: CallOptions) =>
    explain(engine, task, caller, input, checkCallOptions(task, caller, options))
}
