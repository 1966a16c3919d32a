import type { MaybePromise } from '../../base/maybe.ts'
import { checkOption, checkOptions } from '../../base/options.ts'
import { type Cache, engineOf } from '../../cache.ts'
import type { Run } from '../../engine/run.ts'
import type { Caller } from '../../tenancy/caller.ts'
import { checkCallerOption } from '../caller-option.ts'
import { COMMON_RULES, type FetchRules, settingsOf } from '../fetch/options.ts'
import { embedding } from './embed.ts'
import { generating } from './generate.ts'
import { type Operation, Site } from './site.ts'
import { streaming } from './stream.ts'
import type { CallableModel, ModelCall, Params, Traffic } from './types.ts'

export interface CacheMiddlewareOptions<C extends Caller = Caller>
  extends Pick<FetchRules, (typeof COMMON_RULES)[number]> {
  /** Who is asking: a caller, a task's `run`, or a function that finds either for each call. */
  readonly caller: C | Run | ((call: ModelCall) => MaybePromise<C | Run>)
  /**
   * Names the account, and all else that the model hides, in place of its credentials. Models with the same account,
   * provider, id and visible settings share answers.
   */
  readonly account?: string | undefined
}

/** Fits `wrapLanguageModel` and `wrapEmbeddingModel`, in AI SDK 6 and 7. */
export interface CacheMiddleware {
  readonly specificationVersion: 'v3'
  wrapGenerate<R>(call: ModelCall & { doGenerate(): PromiseLike<R> }): Promise<R>
  wrapStream<R>(call: ModelCall & { doStream(): PromiseLike<R> }): Promise<R>
  wrapEmbed<R>(call: ModelCall & { doEmbed(): PromiseLike<R> }): Promise<R>
}

/** AI SDK middleware that answers repeated calls from the cache. Put it last in a list, next to the model. */
export function cacheMiddleware<C extends Caller>(
  cache: Cache<C>,
  options: CacheMiddlewareOptions<NoInfer<C>>,
): CacheMiddleware {
  checkOptions(options, ['caller', 'account', ...COMMON_RULES], 'cacheMiddleware()')
  const { caller, account, ...rules } = options
  checkCallerOption(caller, 'cacheMiddleware()')
  checkOption(account === undefined || (typeof account === 'string' && account !== ''), 'account', 'a name')
  const site = new Site(engineOf(cache), settingsOf(rules), account)
  // So that a bad option is refused now, and not at the first call.
  site.taskOf(generating, rules.task ?? 'ai-sdk')

  const find = async (call: ModelCall) => (caller as (call: ModelCall) => unknown)(call)
  const wrap =
    <P extends Params>(operation: Operation<P, Traffic>) =>
    <R>({ params, model }: ModelCall) => {
      const finding = typeof caller === 'function' ? find({ params, model }) : caller
      return site.handle(operation, model as CallableModel, params as P, finding) as Promise<R>
    }
  return {
    specificationVersion: 'v3',
    wrapGenerate: wrap(generating),
    wrapStream: wrap(streaming),
    wrapEmbed: wrap(embedding),
  }
}
