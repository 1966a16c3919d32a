/** What upstream calls cost, and how they fare in the provider's prompt cache. Loaded at the first one. */
import { sleep } from '../../base/host.ts'
import type { Engine } from '../../engine/engine.ts'
import { createPrefixWatcher, type PrefixCall, type PrefixWatcher } from '../prefix/watcher.ts'
import { createPrices, type Prices, sellerAt } from '../prices.ts'
import type { Usage, Verdict } from '../providers/index.ts'
import { pathOf } from '../providers/routes.ts'
import type { Exchange } from './exchange.ts'
import type { Settings } from './options.ts'
import { perEngine } from './per-engine.ts'
import { bodyText } from './question.ts'
import type { Body } from './types.ts'

/** One watcher for each set of rule overrides, of which most programs have none. */
const watchersOf = perEngine(
  () => new Map<string, PrefixWatcher>(),
  (watchers, tenant) => {
    for (const watcher of watchers.values()) watcher.forget(tenant)
  },
)

export class Accounts {
  readonly #engine: Engine
  readonly #prices: Prices
  readonly #watcher: PrefixWatcher

  constructor(engine: Engine, settings: Settings) {
    this.#engine = engine
    this.#prices = createPrices(settings.prices)
    const { prefixRules: rules = {} } = settings
    const watchers = watchersOf(engine)
    this.#watcher = watchers.get(JSON.stringify(rules)) ?? createPrefixWatcher({ rules })
    watchers.set(JSON.stringify(rules), this.#watcher)
  }

  /** The body with markers, or nothing if the original is best. */
  plan(exchange: Exchange): string | undefined {
    const call = prefixCallOf(exchange)
    const planned = this.#watcher.plan(call)
    return planned === call.body ? undefined : planned
  }

  /** Reports what the provider's cache did, and gives the call's cost in US dollars. Unset for an unpriced model. */
  settle(exchange: Exchange, { usage, model: snapshot }: Verdict): number | undefined {
    if (usage === undefined) return undefined
    const { tenant, task, read } = exchange
    const { provider, api } = read.route
    const seller = sellerAt(pathOf(read.keyed.url)) ?? provider
    const { usd, savedUsd } = this.#prices.bill(seller, [snapshot, read.model], usage) ?? {}
    if (api !== 'embeddings') {
      const { inputTokens, readTokens, writtenTokens } = usage
      const call = { tenant, task, provider, model: read.model ?? snapshot ?? '' }
      this.#engine.events.emit({ type: 'prefix', ...call, inputTokens, readTokens, writtenTokens, savedUsd })
      this.#engine.background.add(this.#diagnose(exchange, usage, seller))
    }
    return usd
  }

  /** It reads the whole prompt, so it lets the reply go first. */
  async #diagnose(exchange: Exchange, usage: Usage, seller: string): Promise<void> {
    await sleep(this.#engine.host, 0)
    const broken = this.#watcher.observe({ ...prefixCallOf(exchange), seller }, usage, this.#prices)
    if (broken) this.#engine.events.emit(broken)
  }
}

function prefixCallOf({ tenant, task, read, request, began }: Exchange): PrefixCall {
  const { provider, api } = read.route
  return { tenant, task, provider, api, model: read.model, body: bodyText(request.body as Body), time: began }
}
