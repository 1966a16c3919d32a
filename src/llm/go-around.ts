import { SameworldError } from '../base/errors.ts'
import { noteEconomics } from '../economics/live.ts'
import type { Engine } from '../engine/engine.ts'
import { askerOf, Run } from '../engine/run.ts'
import type { TaskEconomics } from '../engine/task.ts'
import { passThrough } from '../layers/builtin.ts'

export interface Uncached {
  readonly task: string
  /** A code. */
  readonly why: string
  readonly onlyIfCached: boolean
  readonly signal: AbortSignal | undefined
  readonly economics: TaskEconomics | undefined
}

/** Admits a model call that is not cached, and gives the signal to send it with. */
export async function goAround(engine: Engine, caller: unknown, call: Uncached): Promise<AbortSignal | undefined> {
  const { task, why } = call
  if (engine.mode === 'replay' || call.onlyIfCached) {
    await engine.authorizer.demand(askerOf(engine, caller).caller, task, 'read')
    const fix = why === 'variety' ? 'Record it with cacheVariety: true.' : "It needs mode 'on' and no only-if-cached."
    throw new SameworldError('replay_miss', `This request is never cached (${why}), and may not go upstream. ${fix}`)
  }
  const tenant = await passThrough(engine, caller, task, why)
  noteEconomics(engine, task, call.economics)
  if (why === 'variety' && engine.mode !== 'off') engine.events.warn(tenant, task, why, varietyWarning(task))
  const signals = [call.signal, Run.frameOf(caller)?.cancellation.signal].filter((given) => given !== undefined)
  return signals.length > 1 ? AbortSignal.any(signals) : signals[0]
}

const varietyWarning = (task: string) =>
  `Task '${task}' sent a request that asks for variety (a temperature above 0 with no seed, or n above 1), so it was ` +
  'not cached. Set cacheVariety: true to reuse one answer, or give each repeat a sample number to keep several.'
