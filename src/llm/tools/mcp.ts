/** An MCP client. A server's annotations are hints, and say nothing of freshness, so only the user's rules count. */
import { checkOption, checkOptions } from '../../base/options.ts'
import type { Cache } from '../../cache.ts'
import type { Caller } from '../../tenancy/caller.ts'
import { hasAny, type JsonObject, objectOf, without } from '../providers/json.ts'
import { type ListsTools, unknownTool } from './mcp-listing.ts'
import { type ReadRule, type Rules, TOOLSET_OPTIONS, type ToolsetOptions, type WriteRule } from './rules.ts'
import { Toolset } from './toolset.ts'

interface McpClient {
  callTool(...args: never[]): unknown
  getServerVersion?(): unknown
}

type Input = [input: Record<string, unknown>]
type ResultOf<M extends McpClient> = Awaited<ReturnType<M['callTool']>>

export interface CachedMcpOptions<M extends McpClient, C extends Caller = Caller> extends ToolsetOptions<C> {
  /** The tools that may be cached. */
  readonly reads?: Readonly<Record<string, ReadRule<Input, ResultOf<M>>>>
  /** The tools that change what reads see. They always run. One that names nothing invalidates every read. */
  readonly writes?: Readonly<Record<string, WriteRule<Input, ResultOf<M>>>>
}

const NEUTRAL_META = ['progressToken', 'traceparent', 'tracestate', 'baggage']
/** A call with any of these is one step of a longer exchange. */
const SERVER_STATE = ['task', 'inputResponses', 'requestState']

/** The same client, whose `callTool` caches the listed reads and invalidates them on the listed writes. */
export function cachedMcp<M extends McpClient, C extends Caller>(
  cache: Cache<C>,
  client: M,
  options: CachedMcpOptions<NoInfer<M>, NoInfer<C>>,
): M {
  checkOptions(options, TOOLSET_OPTIONS, 'cachedMcp()')
  checkOption(typeof client?.callTool === 'function', 'The client', 'an MCP client, with a callTool method')
  const toolset = new Toolset(cache, options as unknown as Rules)
  const send = (...args: unknown[]) => client.callTool(...(args as never[]))

  async function callTool(params: JsonObject, ...rest: unknown[]): Promise<unknown> {
    const { name, arguments: given, _meta, ...others } = objectOf(params)
    checkOption(typeof name === 'string', "callTool's first argument", "an object with the tool's name")
    const signal = rest.map((argument) => objectOf(argument).signal).find(Boolean) as AbortSignal | undefined
    return toolset.call({
      tool: name,
      args: [params, ...rest],
      input: [given ?? {}],
      keyed: { server: client.getServerVersion?.(), meta: without(objectOf(_meta), NEUTRAL_META), others },
      signal,
      passReason: hasAny(others, SERVER_STATE) ? 'server_state' : undefined,
      unknownWrite: () => unknownTool(client as ListsTools, Object.keys(options.writes ?? {})),
      invoke([input], run) {
        if (run === undefined) return send(params, ...rest)
        // One caller's abort must not end a call that another waits for.
        const shared = rest.map((one) => (objectOf(one).signal ? { ...objectOf(one), signal: run.signal } : one))
        return send(given === undefined ? params : { ...params, arguments: input }, ...shared)
      },
    })
  }

  return new Proxy(client, {
    get(target, property) {
      if (property === 'callTool') return callTool
      const value: unknown = Reflect.get(target, property)
      return typeof value === 'function' && property !== 'constructor' ? value.bind(target) : value
    },
  })
}
