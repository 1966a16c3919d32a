/** What users say of their tools, and the checks of it. */
import type { Duration } from '../../base/duration.ts'
import type { SameworldError } from '../../base/errors.ts'
import { isPending, type MaybePromise } from '../../base/maybe.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import type { Run } from '../../engine/run.ts'
import type { TaskEconomics } from '../../engine/task.ts'
import type { VersionValues } from '../../layers/types.ts'
import { checkLabels } from '../../tenancy/authorizer.ts'
import type { Caller } from '../../tenancy/caller.ts'
import { checkCallerOption } from '../caller-option.ts'
import { isObject } from '../providers/json.ts'

type Names = string | readonly string[]

/** `A` is the tool's arguments, and `R` its result. */
export interface WriteRule<A extends unknown[] = never, R = never> {
  /** The entities that the tool reads or changes. */
  readonly entities?: Names | ((...args: A) => Names) | undefined
  /** Those that only its result shows. It is not given a result that is an error. */
  readonly resultEntities?: ((result: R, ...args: A) => Names) | undefined
}

export interface ReadRule<A extends unknown[] = never, R = never> extends WriteRule<A, R> {
  /** By default, until one of its entities is invalidated. */
  readonly ttl?: Duration | undefined
  readonly versions?: VersionValues | undefined
  readonly economics?: TaskEconomics | undefined
  readonly audit?: number | undefined
  readonly same?: ((a: R, b: R) => MaybePromise<boolean>) | undefined
}

/** What a `caller` function is given. */
export interface ToolCall {
  readonly tool: string
  /** As the wrapped function, `execute` or `callTool` got them. */
  readonly args: readonly unknown[]
}

export interface ToolsetOptions<C extends Caller = Caller> {
  /** Names the system behind the tools. Sets with one name share answers, so give each database or account its own. */
  readonly name: string
  /** Who is asking: a caller, a task's `run`, or a function that finds either for each call. */
  readonly caller: C | Run | ((call: ToolCall) => MaybePromise<C | Run>)
  /** Caller fields that join the key, for tools that answer each user differently. */
  readonly varyBy?: readonly string[] | undefined
  /** Whether a result reports a failure in a way of your own. One with `isError: true` always does. */
  readonly isError?: ((result: unknown) => boolean) | undefined
  /** Told when a write ran but its invalidation was not recorded. The write then resolves rather than rejects. */
  readonly onUnrecorded?: ((error: SameworldError) => void) | undefined
}

export interface Rules extends ToolsetOptions {
  readonly reads?: Readonly<Record<string, ReadRule<unknown[], unknown> | undefined>>
  readonly writes?: Readonly<Record<string, WriteRule<unknown[], unknown> | undefined>>
}

export const TOOLSET_OPTIONS = ['name', 'caller', 'reads', 'writes', 'varyBy', 'isError', 'onUnrecorded']
const WRITE_OPTIONS = ['entities', 'resultEntities']
const READ_OPTIONS = [...WRITE_OPTIONS, 'ttl', 'versions', 'economics', 'audit', 'same']

/** Rules are not awaited. One that gives a promise fails safe, and its rejection must not end the process. */
export function unawaited(given: unknown): unknown {
  if (isPending(given)) Promise.resolve(given).catch(() => {})
  return given
}

export function namesOf(given: unknown): readonly string[] {
  const names: unknown[] = Array.isArray(given) ? given : [unawaited(given)]
  checkLabels(names, "A tool's entities")
  return [...names]
}

export function checkRules(rules: Rules): void {
  const { name, caller, reads = {}, writes = {} } = rules
  const isName = typeof name === 'string' && name.trim() !== ''
  checkOption(isName, 'name', "the name of the system behind the tools, such as 'orders'")
  checkCallerOption(caller, 'A set of cached tools')
  for (const option of ['isError', 'onUnrecorded'] as const) {
    checkOption(rules[option] === undefined || typeof rules[option] === 'function', option, 'a function')
  }
  checkOption(isObject(reads) && isObject(writes), 'Each of reads and writes', 'an object of rules, by tool name')
  for (const [tool, rule] of Object.entries(reads)) {
    const namesEntities = checkRule(`reads.${tool}`, rule, READ_OPTIONS)
    checkOption(namesEntities || rule?.ttl !== undefined, `reads.${tool}`, 'given entities, resultEntities or a ttl')
    checkOption(!Object.hasOwn(writes, tool), `Tool '${tool}'`, 'a read or a write, not both')
  }
  for (const [tool, rule] of Object.entries(writes)) checkRule(`writes.${tool}`, rule, WRITE_OPTIONS)
}

/** Gives whether the rule names any entity. */
function checkRule(where: string, rule: WriteRule<unknown[], unknown> | undefined, known: readonly string[]): boolean {
  checkOptions(rule, known, where)
  const { entities = [], resultEntities } = rule ?? {}
  const isFunction = resultEntities === undefined || typeof resultEntities === 'function'
  checkOption(isFunction, `${where}.resultEntities`, 'a function of the result')
  return typeof entities === 'function' || namesOf(entities).length > 0 || resultEntities !== undefined
}
