/** Plain functions and AI SDK tools. */
import { checkOption, checkOptions } from '../../base/options.ts'
import type { Cache } from '../../cache.ts'
import type { Run } from '../../engine/run.ts'
import type { Caller } from '../../tenancy/caller.ts'
import { isObject, type JsonObject, objectOf } from '../providers/json.ts'
import type { Invocation } from './invocation.ts'
import { type ReadRule, type Rules, TOOLSET_OPTIONS, type ToolsetOptions, type WriteRule } from './rules.ts'
import { Toolset } from './toolset.ts'

type Callable = (...args: unknown[]) => unknown

type Last<R> = R extends AsyncIterable<infer Yielded> ? Yielded : Awaited<R>
type AnyFunction = (...args: never) => unknown
type ExecuteOf<T> = Extract<T extends { execute?: infer Execute } ? Execute : never, AnyFunction>
type FirstOf<F> = F extends (first: infer First, ...rest: never) => unknown ? First : never
type ReturnedBy<F> = F extends (...args: never) => infer R ? Last<R> : never
// The brackets keep a union, which an AI SDK 7 tool is, from being taken apart.
type InputOf<T> = [T] extends [(...args: infer A) => unknown] ? A : [input: FirstOf<ExecuteOf<T>>]
type ResultOf<T> = ReturnedBy<T | ExecuteOf<T>>

export interface CachedToolsOptions<T, C extends Caller = Caller> extends ToolsetOptions<C> {
  /** The tools that may be cached. */
  readonly reads?: { readonly [Name in keyof T]?: ReadRule<InputOf<T[Name]>, ResultOf<T[Name]>> }
  /** The tools that change what reads see. They always run. One that names nothing invalidates every read. */
  readonly writes?: { readonly [Name in keyof T]?: WriteRule<InputOf<T[Name]>, ResultOf<T[Name]>> }
  /** Says that the AI SDK's context holds only handles and secrets, which do not change a read's answer. */
  readonly ignoreContext?: boolean | undefined
}

/** Functions become asynchronous. */
export type CachedTools<T> = {
  [Name in keyof T]: T[Name] extends (...args: infer A) => infer R
    ? (...args: A) => R extends AsyncIterable<unknown> ? R : Promise<Awaited<R>>
    : T[Name]
}

/** Of `execute`'s options, these say nothing of what is asked. */
const NEUTRAL = ['toolCallId', 'abortSignal']
const CONTEXTS = ['experimental_context', 'context']

/** The same tools, with the listed reads cached and the listed writes invalidating them. All others just run. */
export function cachedTools<T extends object, C extends Caller>(
  cache: Cache<C>,
  tools: T,
  options: CachedToolsOptions<NoInfer<T>, NoInfer<C>>,
): CachedTools<T> {
  checkOptions(options, [...TOOLSET_OPTIONS, 'ignoreContext'], 'cachedTools()')
  const { ignoreContext = false, ...rules } = options
  checkOption(typeof ignoreContext === 'boolean', 'ignoreContext', 'true or false')
  checkOption(isObject(tools), 'The tools', 'an object of functions or AI SDK tools, by name')
  const functions = new Map<string, Callable>()
  const members = membersOf(tools)
  for (const [name, tool] of members) {
    const code = typeof tool === 'function' ? tool : objectOf(tool).execute
    if (typeof code === 'function') functions.set(name, code as Callable)
  }
  // A misspelt write would run without invalidating anything.
  checkOptions(rules.reads ?? {}, [...functions.keys()], 'reads')
  checkOptions(rules.writes ?? {}, [...functions.keys()], 'writes')
  const toolset = new Toolset(cache, rules as Rules, (name) => functions.get(name) as Callable)

  function wrap(name: string, tool: unknown): unknown {
    const code = functions.get(name)
    if (code === undefined) return tool
    const yields = Object.prototype.toString.call(code) === '[object AsyncGeneratorFunction]'
    const start = (invocation: Invocation) =>
      yields && !toolset.isRead(name) ? toolset.iterate(invocation) : toolset.call(invocation)
    if (typeof tool === 'function') {
      checkOption(!(yields && toolset.isRead(name)), `reads.${name}`, 'no generator. Cache those with cache.stream')
      return (...args: unknown[]) =>
        start({ tool: name, args, input: args, invoke: (input) => code.apply(tools, input) })
    }
    const execute = (input: unknown, given?: JsonObject) =>
      start({
        tool: name,
        args: [input, given],
        input: [input],
        signal: given?.abortSignal as AbortSignal | undefined,
        invoke([input], run) {
          const output = code.call(tool, input, run ? watched(name, given, run) : given)
          return yields && !toolset.isRead(name) ? output : lastOf(output)
        },
      })
    return { ...(tool as object), execute }
  }

  /** The conversation and the context are not keyed, so an answer that looked at them is not stored. */
  function watched(name: string, given: JsonObject | undefined, run: Run): JsonObject {
    const seen = { ...given, abortSignal: run.signal }
    for (const field of new Set([...Object.keys(seen), ...CONTEXTS, 'messages'])) {
      const isContext = CONTEXTS.includes(field)
      if (NEUTRAL.includes(field) || (isContext && ignoreContext)) continue
      const fix = isContext ? ' If it only holds handles, set ignoreContext; put who is asking in varyBy.' : ''
      const get = () => {
        toolset.keepPrivate(run, name, 'unkeyed_option', `read options.${field}, so it is not cached.${fix}`)
        return given?.[field]
      }
      Object.defineProperty(seen, field, { get, enumerable: given !== undefined && field in given })
    }
    return seen
  }

  return Object.fromEntries(members.map(([name, tool]) => [name, wrap(name, tool)])) as CachedTools<T>
}

/** Its own members, and the methods of its class. */
function membersOf(tools: object): [string, unknown][] {
  const members = new Map<string, unknown>(Object.entries(tools))
  for (let kind = Object.getPrototypeOf(tools); kind && kind !== Object.prototype; kind = Object.getPrototypeOf(kind)) {
    for (const [name, { value }] of Object.entries(Object.getOwnPropertyDescriptors(kind))) {
      if (typeof value === 'function' && name !== 'constructor' && !members.has(name)) members.set(name, value)
    }
  }
  return [...members]
}

/** The AI SDK takes the last thing that a tool yields as its result. */
async function lastOf(output: unknown): Promise<unknown> {
  if (typeof (output as AsyncIterable<unknown> | undefined)?.[Symbol.asyncIterator] !== 'function') return output
  let last: unknown
  for await (last of output as AsyncIterable<unknown>);
  return last
}
