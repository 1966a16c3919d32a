import { SameworldError } from '../../base/errors.ts'
import { isPending, type MaybePromise } from '../../base/maybe.ts'
import { checkOptions } from '../../base/options.ts'
import type { Cache } from '../../cache.ts'
import { Run } from '../../engine/run.ts'
import { type Caller, checkCaller } from '../../tenancy/caller.ts'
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
  if (caller === undefined) {
    throw new SameworldError(
      'invalid_caller',
      "cachedFetch() needs a caller: { tenant: 'acme' }, the exported `local`, a task's `run`, or a function of the request.",
    )
  }
  if (typeof caller !== 'function' && !Run.frameOf(caller)) checkCaller(caller)
  const core = new FetchCore(cache, rules)

  return async (input, init) => {
    const reading = requestOf(input, init, core.settings.fetch)
    const request = isPending(reading) ? await reading : reading
    const finding = typeof caller === 'function' ? caller(new LightRequest(request) as unknown as Request) : caller
    return responseOf(await core.handle(request, isPending(finding) ? await finding : finding), request.url)
  }
}
