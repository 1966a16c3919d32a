/** Calls that go around the cache. Those that write invalidate what they change, before and after. */

import { SameworldError } from '../../base/errors.ts'
import type { Engine } from '../../engine/engine.ts'
import { Run } from '../../engine/run.ts'
import { passThrough } from '../../layers/builtin.ts'
import { ALL_TOOLS, Debts } from './debts.ts'
import {
  entitiesOf,
  type Invocation,
  isErrorResult,
  type Rule,
  resultEntitiesOf,
  taskNameOf,
  warnUnnamed,
} from './invocation.ts'
import type { Rules, WriteRule } from './rules.ts'

/** How a tool ended. Unset if it threw. */
export type Ending = { readonly result: unknown } | undefined

export class Writes {
  readonly #engine: Engine
  readonly #rules: Rules
  readonly #debts: Debts
  readonly #listed: ReadonlyMap<string, WriteRule<unknown[], unknown> | undefined>

  constructor(engine: Engine, rules: Rules) {
    this.#engine = engine
    this.#rules = rules
    this.#debts = Debts.of(engine)
    this.#listed = new Map(Object.entries(rules.writes ?? {}))
  }

  /** Gives what to call when the tool has ended. A parent of this call is never stored, as its hit would skip the tool. */
  async begin(
    invocation: Invocation,
    caller: unknown,
    why: string | undefined,
  ): Promise<(ending: Ending) => Promise<void>> {
    const { tool, input } = invocation
    const listed = this.#listed.get(tool)
    const tenant = await passThrough(
      this.#engine,
      caller,
      taskNameOf(this.#rules, tool),
      listed ? 'write' : (why ?? 'unlisted'),
    )
    const rule = listed ?? (await this.#presumedRule(invocation, tenant))
    const fail = () => Run.frameOf(caller)?.trace.spoil('nested_failed', { partial: true })
    if (rule === undefined) return async (ending) => (ending ? undefined : fail())

    let entities: readonly string[] = [ALL_TOOLS]
    try {
      if (rule.entities !== undefined || rule.resultEntities) entities = entitiesOf(rule, input)
    } catch {
      warnUnnamed(this.#engine, this.#rules, tenant, tool)
    }
    // Also beforehand, since this process may not live to do it afterwards. If it fails, the later one says so.
    await this.#debts.invalidate(tenant, entities).catch(() => {})

    return async (ending) => {
      const named = this.#namedByEnding(rule, ending, input)
      const all = [...entities, ...(named ?? [ALL_TOOLS])]
      if (ending === undefined) {
        fail()
        this.#debts.repeatLater(tenant, all)
      }
      await this.#debts.invalidate(tenant, all).catch((error) => this.#unrecorded(error, tenant, tool, ending))
    }
  }

  /** A misspelt write rule leaves its tool unlisted, so any unlisted tool is then taken to change everything. */
  async #presumedRule({ tool, unknownWrite }: Invocation, tenant: string): Promise<Rule | undefined> {
    const unknown = Object.hasOwn(this.#rules.reads ?? {}, tool) ? undefined : await unknownWrite?.()
    if (unknown === undefined) return undefined
    const message =
      `The server of '${this.#rules.name}' does not list the write '${unknown}', so each call of a tool that has no ` +
      'rule invalidates every cached tool. Correct the name in writes, or remove it.'
    this.#engine.events.warn(tenant, taskNameOf(this.#rules, unknown), 'unknown_write', message)
    return {}
  }

  /** `undefined` when the write may have changed things that only its result could have named. */
  #namedByEnding(rule: Rule, ending: Ending, input: unknown[]): readonly string[] | undefined {
    if (rule.resultEntities === undefined) return []
    try {
      return ending && !isErrorResult(this.#rules, ending.result)
        ? resultEntitiesOf(rule, ending.result, input)
        : undefined
    } catch {
      return undefined
    }
  }

  #unrecorded(cause: unknown, tenant: string, tool: string, ending: Ending): void {
    const message =
      `Tool '${tool}' has run: do not repeat it. Its invalidation was not recorded, so other processes may serve ` +
      'reads from before it until the store is back.'
    const facts = { cache: 'bypass', reason: 'store_unavailable', key: undefined, provenance: undefined } as const
    const result = { state: 'incomplete', source: 'authority', value: ending?.result, ...facts } as const
    const error = new SameworldError('store_unavailable', message, { cause, result })
    this.#engine.events.emit({ type: 'store_error', tenant, role: 'authority', message })
    if (this.#rules.onUnrecorded) this.#rules.onUnrecorded(error)
    // The tool's own error says more.
    else if (ending) throw error
  }
}
