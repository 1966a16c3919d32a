/** What all the calls of one middleware share, and how a call becomes a lookup. */
import { LRUCache } from 'lru-cache'
import { hasCode } from '../../base/errors.ts'
import { isPending, type MaybePromise } from '../../base/maybe.ts'
import { noteEconomics } from '../../economics/live.ts'
import type { LookupOptions } from '../../engine/call.ts'
import type { Engine } from '../../engine/engine.ts'
import { askerOf, Run } from '../../engine/run.ts'
import type { Task } from '../../engine/task.ts'
import { hashValue } from '../../key/encode.ts'
import { captureKeyed } from '../../key/keyable.ts'
import { type Members, setMember } from '../../value/kinds.ts'
import type { Settings } from '../fetch/options.ts'
import { type Directives, directivesOf, hashHeaders, isOurs } from '../fetch/request-headers.ts'
import type { Prices } from '../prices.ts'
import { Identity } from './identity.ts'
import { passAround } from './pass.ts'
import type { CallableModel, Headers, Params, ProviderOptions, Traffic } from './types.ts'

/** What is keyed, and kept with the entry. */
export interface Input {
  readonly kind: string
  /** Hashes, since any of them may hold a secret. */
  readonly model: string
  readonly account: string
  readonly headers: string
  readonly providerOptions: string | undefined
  /** Keyed, or a call could be served an entry that its own entities do not reach. */
  readonly entities: readonly string[]
  /** All other parameters, known or not. */
  readonly params: object
}

/** One call's dealings with its model. It holds headers and raw traffic, so it is never keyed or stored. */
export interface Exchange {
  readonly site: Site
  readonly caller: unknown
  readonly tenant: string
  readonly task: string
  readonly model: CallableModel
  readonly identity: Identity
  readonly directives: Directives
  readonly params: Params
  /** A copy, as it was keyed. */
  providerOptions?: ProviderOptions | undefined
  /** Set if this call was the one to reach the model. */
  traffic?: Traffic
  /** The provider's refusal of the credentials, which no waiter is given. */
  denial?: unknown
}

/** Generating, streaming or embedding. */
export interface Operation<P extends Params, R extends Traffic> {
  readonly kind: string
  define(engine: Engine, name: string, definition: Settings['definition']): Task
  passReason(params: P, mayRepeat: boolean): string | undefined
  /** Gives nothing when what it found or joined could not be given to this call. */
  lookUp(task: Task, exchange: Exchange, input: Input, options: LookupOptions): Promise<R | undefined>
  /** Calls the model without the cache. `book` reports a cost. */
  send(exchange: Exchange, params: Params, book: (answer: Traffic) => Promise<void>): Promise<R>
}

interface ReadHeaders {
  readonly given: Headers
  readonly directives: Directives
  readonly hash: string
}

const NO_HEADERS: Headers = {}

export class Site {
  readonly engine: Engine
  readonly settings: Settings
  readonly #account: string | undefined
  /** Names can come from headers, so their number needs a bound. */
  readonly #tasks = new LRUCache<string, Record<string, Task>>({ maxSize: 1000, sizeCalculation: () => 1 })
  /** Calls nearly always send the headers that the last one did. */
  readonly #lastHeaders: { call?: ReadHeaders; model?: ReadHeaders } = {}
  #prices: Promise<{ prices: Prices; sellerAt(url: string): string | undefined }> | undefined

  constructor(engine: Engine, settings: Settings, account: string | undefined) {
    this.engine = engine
    this.settings = settings
    this.#account = account && hashValue(account)
  }

  async handle<P extends Params, R extends Traffic>(
    operation: Operation<P, R>,
    model: CallableModel,
    params: P,
    finding: MaybePromise<unknown>,
  ): Promise<R> {
    const caller = isPending(finding) ? await finding : finding
    try {
      const { tenant, parent } = askerOf(this.engine, caller)
      const { abortSignal: signal, headers = NO_HEADERS, providerOptions } = params
      const { directives, hash } = this.#read('call', headers)
      const { entities, versions, sample, refresh, maxAge, onlyIfCached, task = model.provider } = directives
      const identity = Identity.of(model)
      const exchange: Exchange = { site: this, caller, tenant, task, model, identity, directives, params }
      const defined = this.taskOf(operation, task)
      const mayRepeat = this.settings.cacheVariety || sample !== undefined || Boolean(parent?.call.samples.length)
      const why = directives.noStore ? 'no_store' : (identity.alias.pass ?? operation.passReason(params, mayRepeat))
      if (why) return await passAround(operation, exchange, why)

      const account = this.#account ?? this.#accountOf(exchange)
      try {
        exchange.providerOptions = providerOptions && captureKeyed(providerOptions, 'providerOptions').value
        const input: Input = {
          kind: operation.kind,
          model: identity.visible,
          account: isPending(account) ? await account : account,
          headers: hash,
          providerOptions: providerOptions && hashValue(exchange.providerOptions),
          entities,
          params: othersOf(params),
        }
        const options = { signal, versions, sample, refresh, maxAge, onlyIfCached, payload: exchange }
        const result =
          (await operation.lookUp(defined, exchange, input, options)) ??
          (await operation.lookUp(defined, exchange, input, options))
        return result ?? (await passAround(operation, exchange, 'not_shareable'))
      } catch (error) {
        if (!hasCode(error, 'unkeyable_input', 'input_too_large')) throw error
        return await passAround(operation, exchange, error.code === 'input_too_large' ? 'too_large' : 'unkeyable')
      }
    } catch (error) {
      Run.frameOf(caller)?.trace.spoil('nested_failed', { partial: true, personal: true })
      throw error
    }
  }

  taskOf({ kind, define }: Pick<Operation<never, Traffic>, 'kind' | 'define'>, name: string): Task {
    const tasks = this.#tasks.get(name) ?? {}
    if (tasks[kind]) return tasks[kind]
    tasks[kind] = define(this.engine, name, this.settings.definition)
    this.#tasks.set(name, tasks)
    noteEconomics(this.engine, name, this.settings.definition.economics)
    return tasks[kind]
  }

  /** The list is large, and a process that only has hits never needs it. */
  prices() {
    this.#prices ??= import('../prices.ts').then(({ createPrices, sellerAt }) => {
      return { prices: createPrices(this.settings.prices), sellerAt }
    })
    return this.#prices
  }

  #accountOf({ identity, tenant, task }: Exchange): MaybePromise<string> {
    if (identity.hidden && this.engine.mode !== 'off') {
      const message =
        `The model of task '${task}' does not show its host and account (it is wrapped, has a fetch of its own, or is ` +
        "a custom model), so its answers are reused for that one object only. Give cacheMiddleware an account: 'name'."
      this.engine.events.warn(tenant, task, 'unknown_account', message)
    }
    const hashed = (headers: Headers = NO_HEADERS) => this.#read('model', headers).hash + identity.hidden
    const credentials = identity.credentials()
    return isPending(credentials) ? credentials.then(hashed) : hashed(credentials)
  }

  #read(whose: 'call' | 'model', given: Headers): ReadHeaders {
    const last = this.#lastHeaders[whose]
    if (last && areSame(last.given, given)) return last
    const headers: Record<string, string> = {}
    for (const [name, value] of Object.entries(given)) if (value !== undefined) headers[name.toLowerCase()] = value
    const directives = directivesOf(headers, this.settings)
    // Ours are read from the call alone. On a model they are headers like any other.
    if (whose === 'model') directives.keyed.push(...Object.keys(headers).filter(isOurs))
    const read = { given: { ...given }, directives, hash: hashHeaders(headers, directives, []) }
    this.#lastHeaders[whose] = read
    return read
  }
}

/** A loop, since rest and spread syntax would double the time of a hit. An unset field is as good as none. */
function othersOf(params: object): object {
  const others: Members = {}
  for (const name in params) {
    const value = (params as Members)[name]
    const isKeyedApart = name === 'abortSignal' || name === 'headers' || name === 'providerOptions'
    if (value !== undefined && !isKeyedApart) setMember(others, name, value)
  }
  return others
}

function areSame(a: Headers, b: Headers): boolean {
  for (const name in a) if (a[name] !== b[name]) return false
  for (const name in b) if (a[name] !== b[name]) return false
  return true
}
