import { isPending, type MaybePromise } from '../../base/maybe.ts'
import { checkOptions } from '../../base/options.ts'
import type { Cache } from '../../cache.ts'
import type { Run } from '../../engine/run.ts'
import type { Caller } from '../../tenancy/caller.ts'
import { checkCallerOption } from '../caller-option.ts'
import { FetchCore } from './core.ts'
import { type FetchRules, RULE_NAMES } from './options.ts'
import { LightRequest, requestOf } from './requests.ts'
import { responseOf } from './responses.ts'

export interface CachedFetchOptions<C extends Caller = Caller> extends FetchRules {
  /** Who is asking: a caller, a task's `run`, or a function that finds either for each request. */
  readonly caller: C | Run | ((request: Request) => MaybePromise<C | Run>)
}

export type CachedFetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>

/** A `fetch` for a provider's SDK, which answers repeated model calls from the cache. */
export function cachedFetch<C extends Caller>(cache: Cache<C>, options: CachedFetchOptions<NoInfer<C>>): CachedFetch {
  checkOptions(options, ['caller', ...RULE_NAMES], 'cachedFetch()')
  const { caller, ...rules } = options
  checkCallerOption(caller, 'cachedFetch()')
  const core = new FetchCore(cache, rules)

  return async (input, init) => {
    const reading = requestOf(input, init, core.settings.fetch)
    const request = isPending(reading) ? await reading : reading
    const finding = typeof caller === 'function' ? caller(new LightRequest(request) as unknown as Request) : caller
    return responseOf(await core.handle(request, isPending(finding) ? await finding : finding), request.url)
  }
}
