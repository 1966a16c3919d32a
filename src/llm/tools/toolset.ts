/** Runs tools by their rules, whatever form they come in. */
import { SameworldError } from '../../base/errors.ts'
import { isPending } from '../../base/maybe.ts'
import { Negative } from '../../base/results.ts'
import { engineOf } from '../../cache.ts'
import type { Call } from '../../engine/call.ts'
import type { Engine } from '../../engine/engine.ts'
import { lookup } from '../../engine/lookup.ts'
import { valueOrThrow } from '../../engine/present.ts'
import { askerOf, Run } from '../../engine/run.ts'
import type { Task } from '../../engine/task.ts'
import { passThrough, payloadOf } from '../../layers/builtin.ts'
import { defineTask, VALUE_OPTIONS } from '../../layers/definition.ts'
import { objectOf } from '../providers/json.ts'
import { ALL_TOOLS, Debts } from './debts.ts'
import { checkRules, namesOf, type ReadRule, type Rules, type ToolCall, unawaited, type WriteRule } from './rules.ts'

type Rule = ReadRule<unknown[], unknown>

/** One call of one tool. */
export interface Invocation extends ToolCall {
  /** What the rules' functions get. A read is keyed by it. */
  readonly input: unknown[]
  /** All else that a read's answer depends on. */
  readonly keyed?: unknown
  readonly signal?: AbortSignal | undefined
  /** Set when this call of a read cannot be cached. */
  readonly passReason?: string | undefined
  /** Names a write rule that fits no tool, where that could not be checked beforehand. */
  unknownWrite?(): Promise<string | undefined>
  /** Calls the tool. For a read that is being cached, with a copy of `input` and the computation's `run`. */
  invoke(input: unknown[], run?: Run): unknown
}

/** Ends a call that went around the cache. It is given nothing if the tool threw. */
type Finish = (ending?: { readonly result: unknown }) => Promise<void>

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
  readonly #writes: ReadonlyMap<string, WriteRule<unknown[], unknown> | undefined>

  /** `codeOf` gives the function behind a read, whose source is a version of it. */
  constructor(cache: object, rules: Rules, codeOf?: (tool: string) => (...args: never[]) => unknown) {
    checkRules(rules)
    this.#engine = engineOf(cache)
    this.#rules = rules
    this.#debts = Debts.of(this.#engine)
    this.#writes = new Map(Object.entries(rules.writes ?? {}))
    for (const [tool, rule] of Object.entries(rules.reads ?? {}) as [string, Rule][]) {
      const { entities, resultEntities, versions, ...options } = rule
      const compute = (input: ReadInput, run: Run) => this.#compute(rule, input, run)
      // Not built in: a parent's entry must end when the tool's code or versions change.
      const task = defineTask(
        this.#engine,
        this.#taskName(tool),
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
      this.#warnUnnamed(tenant, tool)
      return this.#callAround(invocation, caller, 'unnamed')
    }
    const question: ReadInput = { tool, input, keyed, entities }
    return lookup(this.#engine, read.task, caller, question, { signal, payload: invocation }, present)
  }

  /** For a tool that yields, and is not a read. Its result is the last thing that it yields. */
  async *iterate(invocation: Invocation): AsyncGenerator<unknown, unknown> {
    const finish = await this.#begin(invocation, await this.#callerOf(invocation), undefined)
    let ending: Parameters<Finish>[0]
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
    this.#engine.events.warn(frame?.call.tenant, this.#taskName(tool), code, `Tool '${tool}' ${why}`)
  }

  #taskName(tool: string): string {
    return `${this.#rules.name}.${tool}`
  }

  #callerOf({ tool, args }: Invocation): unknown {
    const { caller } = this.#rules
    return typeof caller === 'function' ? caller({ tool, args }) : caller
  }

  #isError(result: unknown): boolean {
    const { isError, resultType } = objectOf(result)
    return isError === true || resultType === 'input_required' || Boolean(unawaited(this.#rules.isError?.(result)))
  }

  async #compute(rule: Rule, { tool, input, entities }: ReadInput, run: Run): Promise<unknown> {
    run.dependsOn(ALL_TOOLS, ...entities)
    const result = await (payloadOf(run) as Invocation).invoke(input, run)
    if (result instanceof Negative || result === null || result === undefined) return result
    if (this.#isError(result)) return new Negative('incomplete', UNSTORED, result)
    const named = this.#resultEntitiesOf(rule, result, input)
    if (named === undefined) this.#warnUnnamed(Run.frameOf(run)?.call.tenant, tool)
    // With no entity and no lifetime, nothing would ever end it.
    if (named === undefined || (rule.ttl === undefined && entities.length + named.length === 0)) {
      return new Negative('incomplete', UNSTORED, result)
    }
    run.dependsOn(...named)
    return result
  }

  async #callAround(invocation: Invocation, caller: unknown, why: string | undefined): Promise<unknown> {
    const finish = await this.#begin(invocation, caller, why)
    let ending: Parameters<Finish>[0]
    try {
      ending = { result: await invocation.invoke(invocation.input) }
      return ending.result
    } finally {
      await finish(ending)
    }
  }

  /** A parent of this call is never stored, since its hit would skip the tool. */
  async #begin(invocation: Invocation, caller: unknown, why: string | undefined): Promise<Finish> {
    const { tool, input } = invocation
    const listed = this.#writes.get(tool)
    const tenant = await passThrough(this.#engine, caller, this.#taskName(tool), listed ? 'write' : (why ?? 'unlisted'))
    const rule = listed ?? (await this.#presumedRule(invocation, tenant))
    const fail = () => Run.frameOf(caller)?.trace.spoil('nested_failed', { partial: true })
    if (rule === undefined) return async (ending) => (ending ? undefined : fail())

    let entities: readonly string[] = [ALL_TOOLS]
    try {
      if (rule.entities !== undefined || rule.resultEntities) entities = entitiesOf(rule, input)
    } catch {
      this.#warnUnnamed(tenant, tool)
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
    const unknown = this.isRead(tool) ? undefined : await unknownWrite?.()
    if (unknown === undefined) return undefined
    const message =
      `The server of '${this.#rules.name}' does not list the write '${unknown}', so each call of a tool that has no ` +
      'rule invalidates every cached tool. Correct the name in writes, or remove it.'
    this.#engine.events.warn(tenant, this.#taskName(unknown), 'unknown_write', message)
    return {}
  }

  /** `undefined` when the write may have changed things that only its result could have named. */
  #namedByEnding(rule: Rule, ending: Parameters<Finish>[0], input: unknown[]): readonly string[] | undefined {
    if (rule.resultEntities === undefined) return []
    try {
      return ending && !this.#isError(ending.result) ? this.#resultEntitiesOf(rule, ending.result, input) : undefined
    } catch {
      return undefined
    }
  }

  #resultEntitiesOf({ resultEntities }: Rule, result: unknown, input: unknown[]): readonly string[] | undefined {
    try {
      return resultEntities ? namesOf(resultEntities(result, ...input)) : []
    } catch {
      return undefined
    }
  }

  #unrecorded(cause: unknown, tenant: string, tool: string, ending: Parameters<Finish>[0]): void {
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

  #warnUnnamed(tenant: string | undefined, tool: string): void {
    const message =
      `The entities of tool '${tool}' could not be named: its rule threw, or gave something other than names. ` +
      'Such a read is not stored, and such a write invalidates every cached tool.'
    this.#engine.events.warn(tenant, this.#taskName(tool), 'unnamed_entities', message)
  }
}

/** Stands for the code of a tool that runs elsewhere. */
const remoteTool = () => 'remote'

function entitiesOf({ entities = [] }: Rule, input: unknown[]): readonly string[] {
  return namesOf(typeof entities === 'function' ? entities(...input) : entities)
}

function present(call: Call): unknown {
  return call.served?.source === UNSTORED ? call.served.copy() : valueOrThrow(call)
}
