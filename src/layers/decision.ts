import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { MaybePromise } from '../base/maybe.ts'
import { checkOption } from '../base/options.ts'
import type { Negative } from '../base/results.ts'
import type { Engine } from '../engine/engine.ts'
import type { DecisionRules } from '../engine/task.ts'
import { checkKeepsWrites } from '../stores/checks.ts'
import type { Caller } from '../tenancy/caller.ts'
import { COMMON_OPTIONS, type Definition, defineTask } from './definition.ts'
import { handleOf } from './handle.ts'
import type { CheckedVersions, CommonOptions, Field, RunOf, TaskHandle, ValueOf, VersionValues } from './types.ts'

/** The world that a decision is made in. Use `null` for a part that does not apply. */
export interface Live {
  readonly policy: unknown
  readonly environment: unknown
  readonly approval: unknown
}

export type DefineDecision<C extends Caller> = <
  I,
  R,
  L extends Live,
  const V extends VersionValues,
  const F extends Field<C> = never,
  S extends StandardSchemaV1 | undefined = undefined,
>(
  name: string,
  options: CommonOptions<I, ValueOf<R, S>, F> & {
    readonly versions: CheckedVersions<V, 'code'>
    readonly output?: S
    readonly absentFor?: Definition['absentFor']
    /** Read on every call and again after computing. It must read a strongly consistent source. */
    readonly live: (input: I, run: RunOf<C, V, F, undefined>) => MaybePromise<L | Negative>
    readonly compute: (input: I, run: RunOf<C, V, F, undefined, L>) => MaybePromise<R>
    /** Must give `true` before the decision is returned, on hits too. */
    readonly recheck: (decision: NoInfer<ValueOf<R, S>>, input: I, caller: C) => MaybePromise<boolean>
  },
) => TaskHandle<I, ValueOf<R, S>, C>

const REFUSED = {
  shared: 'a decision belongs to one tenant',
  staleFor: 'a decision is never served stale',
  maxLag: 'a decision reads the clock on every call',
}

export function decisionLayer<C extends Caller>(engine: Engine): DefineDecision<C> {
  return (name, options) => {
    const given = (options ?? {}) as unknown as Definition & DecisionRules
    for (const [option, why] of Object.entries(REFUSED)) {
      checkOption(!(option in given), `${option} of decision '${name}'`, `left out: ${why}`)
    }
    const { live, recheck } = given
    checkOption(typeof live === 'function', `live of decision '${name}'`, 'a function of (input, run)')
    checkOption(
      typeof recheck === 'function',
      `recheck of decision '${name}'`,
      'a function of (decision, input, caller)',
    )
    checkKeepsWrites(engine.store, `Decision '${name}'`)
    const task = defineTask(engine, name, given, {
      layer: 'decision',
      options: [...COMMON_OPTIONS, 'output', 'absentFor', 'live', 'recheck'],
      requiredVersions: ['code'],
      overrides: { decision: { live, recheck } },
    })
    return handleOf(engine, task)
  }
}
