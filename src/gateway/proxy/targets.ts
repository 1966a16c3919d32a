/** From the path that a client asked for to the upstream's URL and the rules that apply. */
import { LRUCache } from 'lru-cache'
import { SameworldError } from '../../base/errors.ts'
import { checkOption } from '../../base/options.ts'
import type { Cache } from '../../cache.ts'
import { FetchCore } from '../../llm/fetch/core.ts'
import { type Route, routeOf, splitUrl } from '../../llm/providers/index.ts'
import { pathOf } from '../../llm/providers/routes.ts'
import { fits, type Rules, type Settings } from '../options.ts'
import { Refusal } from '../refusal.ts'
import { type Upstream, upstreamsFrom } from './upstreams.ts'

export interface Target {
  readonly upstream: Upstream
  /** After the upstream's name, without the query. */
  readonly path: string
  /** The upstream's URL, with the query as it came, less any token. */
  readonly url: string
  /** The query's pairs, as they came, and those of them that are credentials. */
  readonly query: readonly string[]
  readonly credentials: readonly string[]
  readonly route: Route | undefined
  readonly core: FetchCore
  readonly isCached: boolean
}

/** What one server reads as a single segment, another may not. */
const AMBIGUOUS = /\/\/|[\\;]|%(2e|2f|5c|25|3b|3f|23|[01].)|\/\.{1,2}(\/|$)/i

export class Targets {
  readonly upstreams: ReadonlyMap<string, Upstream>
  readonly #routes: readonly { path: string; core: FetchCore; isCached: boolean }[]
  readonly #recent = new LRUCache<string, Target>({ max: 1000 })

  constructor(cache: Cache, settings: Settings) {
    this.upstreams = upstreamsFrom(settings)
    function coreOf(own: Rules, where: string): FetchCore {
      try {
        return new FetchCore(cache, { ...settings.rules, ...own, maxBodyBytes: settings.maxBodyBytes })
      } catch (error) {
        throw error instanceof SameworldError ? new SameworldError(error.code, `In ${where}: ${error.message}`) : error
      }
    }
    const rest = { path: '/*', core: coreOf({}, 'rules'), isCached: true }
    const routes = settings.routes.map(({ path, cache = true, ...own }) => {
      const isReached = [...this.upstreams.keys()].some(
        (name) => path.startsWith(`/${name}/`) || fits(path, `/${name}/`),
      )
      checkOption(isReached, `The path of route '${path}'`, "under an upstream's name, as in /openai/v1/embeddings")
      return { path, core: coreOf(own, `route '${path}'`), isCached: cache }
    })
    this.#routes = [...routes, rest]
  }

  upstreamAt(target: string): Upstream | undefined {
    return target[0] === '/' ? this.upstreams.get(target.slice(1, Math.max(1, target.indexOf('/', 1)))) : undefined
  }

  unknownRoute(): Refusal {
    const starts = [...this.upstreams.keys()].map((name) => `/${name}/`).join(', ')
    return new Refusal(404, 'unknown_route', `A provider's path starts with one of ${starts}.`)
  }

  find(asked: string): Target {
    const known = this.#recent.get(asked)
    if (known) return known
    const upstream = this.upstreamAt(asked)
    if (upstream === undefined) throw this.unknownRoute()
    const whole = pathOf(asked)
    if (AMBIGUOUS.test(whole) || /[^!-~]|#/.test(asked)) {
      throw new Refusal(400, 'invalid_path', 'The path has dot segments, doubled slashes or encoded separators.')
    }
    const start = upstream.name.length + 1
    const given = upstream.url + asked.slice(start)
    const { url: bare, credentials } = splitUrl(given)
    const url = upstream.takesTokens ? bare : given
    const { core, isCached } = this.#routes.find(({ path }) => fits(path, whole)) as Target & { path: string }
    const query = asked
      .slice(whole.length + 1)
      .split('&')
      .filter(Boolean)
    const target = { upstream, path: whole.slice(start), url, query, credentials, route: routeOf(url), core, isCached }
    this.#recent.set(asked, target)
    return target
  }
}
