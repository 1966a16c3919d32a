/** Runs tools by their rules, whatever form they come in. */
import { isPending } from '../../base/maybe.ts'
import { Negative } from '../../base/results.ts'
import { engineOf } from '../../cache.ts'
import type { Call } from '../../engine/call.ts'
import type { Engine } from '../../engine/engine.ts'
import { lookup } from '../../engine/lookup.ts'
import { valueOrThrow } from '../../engine/present.ts'
import { askerOf, Run } from '../../engine/run.ts'
import type { Task } from '../../engine/task.ts'
import { payloadOf } from '../../layers/builtin.ts'
import { defineTask, VALUE_OPTIONS } from '../../layers/definition.ts'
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
import { checkRules, type Rules } from './rules.ts'
import { type Ending, Writes } from './writes.ts'

interface ReadInput {
  readonly tool: string
  readonly input: unknown[]
  readonly keyed: unknown
  /** Keyed, or a call could be served an entry that its own entities do not reach. */
  readonly entities: readonly string[]
}

/** The `source` of a result that is given as it is, but not stored. */
const UNSTORED = 'tool'

export class Toolset {
  readonly #engine: Engine
  readonly #rules: Rules
  readonly #debts: Debts
  readonly #reads = new Map<string, { readonly rule: Rule; readonly task: Task }>()
  readonly #writes: Writes

  /** `codeOf` gives the function behind a read, whose source is a version of it. */
  constructor(cache: object, rules: Rules, codeOf?: (tool: string) => (...args: never[]) => unknown) {
    checkRules(rules)
    this.#engine = engineOf(cache)
    this.#rules = rules
    this.#debts = Debts.of(this.#engine)
    this.#writes = new Writes(this.#engine, rules)
    for (const [tool, rule] of Object.entries(rules.reads ?? {}) as [string, Rule][]) {
      const { entities, resultEntities, versions, ...options } = rule
      const compute = (input: ReadInput, run: Run) => this.#compute(rule, input, run)
      // Not built in: a parent's entry must end when the tool's code or versions change.
      const task = defineTask(
        this.#engine,
        taskNameOf(this.#rules, tool),
        { ...options, ...(versions && { versions }), varyBy: rules.varyBy, compute: codeOf?.(tool) ?? remoteTool },
        {
          layer: 'derived',
          options: VALUE_OPTIONS,
          code: [entities, resultEntities].filter((given) => typeof given === 'function'),
          overrides: { compute: compute as Task['compute'] },
        },
      )
      this.#reads.set(tool, { rule, task })
    }
  }

  isRead(tool: string): boolean {
    return this.#reads.has(tool)
  }

  async call(invocation: Invocation): Promise<unknown> {
    const { tool, input, keyed, signal, passReason } = invocation
    const finding = this.#callerOf(invocation)
    const caller = isPending(finding) ? await finding : finding
    const read = this.#reads.get(tool)
    if (read === undefined || passReason) return this.#callAround(invocation, caller, passReason)
    const { tenant } = askerOf(this.#engine, caller)
    // Until a write's invalidation is recorded, what is stored may be from before the write.
    if (this.#debts.owes(tenant) && !(await this.#debts.pay(tenant))) {
      return this.#callAround(invocation, caller, 'invalidation_owed')
    }
    let entities: readonly string[]
    try {
      entities = entitiesOf(read.rule, input)
    } catch {
      warnUnnamed(this.#engine, this.#rules, tenant, tool)
      return this.#callAround(invocation, caller, 'unnamed')
    }
    const question: ReadInput = { tool, input, keyed, entities }
    return lookup(this.#engine, read.task, caller, question, { signal, payload: invocation }, present)
  }

  /** For a tool that yields, and is not a read. Its result is the last thing that it yields. */
  async *iterate(invocation: Invocation): AsyncGenerator<unknown, unknown> {
    const finish = await this.#writes.begin(invocation, await this.#callerOf(invocation), undefined)
    let ending: Ending
    try {
      let result: unknown
      for await (result of invocation.invoke(invocation.input) as AsyncIterable<unknown>) yield result
      ending = { result }
    } finally {
      await finish(ending)
    }
    return undefined
  }

  /** Keeps a read's result from being stored, and from being given to any other caller. */
  keepPrivate(run: Run, tool: string, code: string, why: string): void {
    const frame = Run.frameOf(run)
    frame?.trace.spoil('unstorable', { personal: true })
    this.#engine.events.warn(frame?.call.tenant, taskNameOf(this.#rules, tool), code, `Tool '${tool}' ${why}`)
  }

  #callerOf({ tool, args }: Invocation): unknown {
    const { caller } = this.#rules
    return typeof caller === 'function' ? caller({ tool, args }) : caller
  }

  async #compute(rule: Rule, { tool, input, entities }: ReadInput, run: Run): Promise<unknown> {
    run.dependsOn(ALL_TOOLS, ...entities)
    const result = await (payloadOf(run) as Invocation).invoke(input, run)
    if (result instanceof Negative || result === null || result === undefined) return result
    if (isErrorResult(this.#rules, result)) return new Negative('incomplete', UNSTORED, result)
    const named = resultEntitiesOf(rule, result, input)
    if (named === undefined) warnUnnamed(this.#engine, this.#rules, Run.frameOf(run)?.call.tenant, tool)
    // With no entity and no lifetime, nothing would ever end it.
    if (named === undefined || (rule.ttl === undefined && entities.length + named.length === 0)) {
      return new Negative('incomplete', UNSTORED, result)
    }
    run.dependsOn(...named)
    return result
  }

  async #callAround(invocation: Invocation, caller: unknown, why: string | undefined): Promise<unknown> {
    const finish = await this.#writes.begin(invocation, caller, why)
    let ending: Ending
    try {
      ending = { result: await invocation.invoke(invocation.input) }
      return ending.result
    } finally {
      await finish(ending)
    }
  }
}

/** Stands for the code of a tool that runs elsewhere. */
const remoteTool = () => 'remote'

function present(call: Call): unknown {
  return call.served?.source === UNSTORED ? call.served.copy() : valueOrThrow(call)
}
