/** The cached fetch itself, with no `Request` or `Response` on the way of a hit. */
import { SameworldError } from '../../base/errors.ts'
import { engineOf } from '../../cache.ts'
import type { Call, LookupOptions } from '../../engine/call.ts'
import type { Engine } from '../../engine/engine.ts'
import { type Explanation, explain } from '../../engine/explain.ts'
import { type Asker, askerOf, Run } from '../../engine/run.ts'
import { startStream } from '../../layers/stream.ts'
import { type ReadRequest, routeOf, splitUrl } from '../providers/index.ts'
import type { Accounts } from './accounts.ts'
import { embed } from './embeddings.ts'
import { Exchange, type Site } from './exchange.ts'
import { Landings } from './landings.ts'
import { Memo } from './memo.ts'
import { type FetchRules, type Settings, settingsOf } from './options.ts'
import { pass } from './pass.ts'
import { perEngine } from './per-engine.ts'
import { isTooLarge, parseBody, type Question, questionOf } from './question.ts'
import type { FetchInput } from './record.ts'
import { checkAnswered, liveReply, ownReply, storedReply } from './replay.ts'
import { HIT, refusal } from './replies.ts'
import { type Directives, directivesOf, hashHeaders } from './request-headers.ts'
import { Tasks } from './tasks.ts'
import type { Body, ProviderRequest, Reply } from './types.ts'

/** A request that may be looked up. */
interface Cacheable {
  readonly why?: undefined
  readonly exchange: Exchange
  readonly question: Question
  readonly input: FetchInput
  readonly options: LookupOptions
  readonly isRemembered: boolean
}

/** A request that passes through. */
interface Uncacheable {
  readonly why: string
  readonly exchange: Exchange
  readonly isReadable: boolean
}

const memoOf = perEngine(
  () => new Memo(),
  (memo, tenant) => memo.forget(tenant),
)
const landingsOf = perEngine(() => new Landings())

export class FetchCore implements Site {
  readonly engine: Engine
  readonly settings: Settings
  readonly landings: Landings
  readonly #tasks: Tasks
  readonly #memo: Memo
  #accounts: Promise<Accounts> | undefined

  constructor(cache: object, rules: FetchRules = {}) {
    this.engine = engineOf(cache)
    this.settings = settingsOf(rules)
    this.#tasks = new Tasks(this.engine, this.settings)
    this.landings = landingsOf(this.engine)
    this.#memo = memoOf(this.engine)
  }

  /** The cache's own refusals are replies. It rejects as `fetch` does, and with whatever `authorize` throws. */
  async handle(request: ProviderRequest, callerOrRun: unknown): Promise<Reply> {
    let directives: Directives | undefined
    try {
      request.signal?.throwIfAborted()
      directives = directivesOf(request.headers, this.settings)
      const sorted = this.#sort(request, askerOf(this.engine, callerOrRun), directives)
      const reply = sorted.why === undefined ? await this.#lookUp(sorted, callerOrRun) : undefined
      if (reply) return reply
      const { why, isReadable } = sorted.why === undefined ? { why: 'not_shareable', isReadable: true } : sorted
      return await pass(sorted.exchange, callerOrRun, { why, isReadable, onlyIfCached: directives.onlyIfCached })
    } catch (error) {
      Run.frameOf(callerOrRun)?.trace.spoil('nested_failed', { partial: true, personal: true })
      if (!(error instanceof SameworldError)) throw error
      return refusal(error, request.url, directives?.onlyIfCached === true)
    }
  }

  /** Why a request would hit or miss: one explanation, or one for each input of a batch. Nothing goes upstream. */
  async explain(request: ProviderRequest, callerOrRun: unknown): Promise<Explanation[]> {
    const asker = askerOf(this.engine, callerOrRun)
    const sorted = this.#sort(request, asker, directivesOf(request.headers, this.settings))
    const name = sorted.exchange.task
    if (sorted.why !== undefined) {
      await this.engine.authorizer.demand(asker.caller, name, 'inspect')
      const change = { reason: 'passed_through', name: sorted.why, message: `passed through: ${sorted.why}` } as const
      const { reason, message } = change
      return [{ cache: 'bypass', reason, changes: [change], message, key: undefined, provenance: undefined }]
    }
    const { question, input, options } = sorted
    await this.landings.of(asker.tenant, question)
    const task = question.inputs ? this.#tasks.batch(name) : this.#tasks.single(name)
    const inputs = question.inputs?.map((hash) => ({ ...input, input: hash })) ?? [input]
    return Promise.all(inputs.map((one) => explain(this.engine, task, callerOrRun, one, options)))
  }

  accounts(): Promise<Accounts> {
    this.#accounts ??= import('./accounts.ts').then(({ Accounts }) => new Accounts(this.engine, this.settings))
    return this.#accounts
  }

  #sort(request: ProviderRequest, { tenant, parent }: Asker, directives: Directives): Cacheable | Uncacheable {
    const { method, headers, body, signal } = request
    const { cacheVariety, maxBodyBytes } = this.settings
    const { url, credentials } = splitUrl(request.url)
    const mayBeKnown = method === 'POST' && body !== undefined && !isTooLarge(body, maxBodyBytes)
    const known = mayBeKnown ? this.#memo.find(tenant, url, body) : undefined
    const route = known?.route ?? (method === 'POST' ? routeOf(url) : undefined)
    const task = directives.task ?? (route ? `${route.provider}.${route.api}` : 'fetch')
    const read = known ? undefined : route ? parseBody(url, body, maxBodyBytes) : 'unknown_route'
    const exchange = new Exchange(this, request, tenant, task, typeof read === 'string' ? undefined : read)
    if (typeof read === 'string') return { why: read, exchange, isReadable: false }

    const { entities, versions, sample, refresh, maxAge, onlyIfCached } = directives
    const asked = known ?? (read as ReadRequest)
    const mayRepeat = cacheVariety || sample !== undefined || Boolean(parent?.call.samples.length)
    const why = directives.noStore ? 'no_store' : (asked.pass ?? (asked.wantsVariety && !mayRepeat && 'variety'))
    if (why) return { why, exchange, isReadable: true }

    const question = known ?? questionOf(read as ReadRequest)
    const payload = { exchange, question }
    return {
      exchange,
      question,
      input: {
        url: question.path,
        body: question.hash,
        headers: hashHeaders(headers, directives, credentials),
        entities,
      },
      // `onChunks` is set later. V8 copies an object far faster when no member is added.
      options: { signal, versions, sample, refresh, maxAge, onlyIfCached, payload, onChunks: undefined },
      isRemembered: known !== undefined,
    }
  }

  /** Gives nothing if, twice over, what was found or joined could not be given to this request. */
  async #lookUp(cacheable: Cacheable, caller: unknown): Promise<Reply | undefined> {
    const { exchange, question, input, options } = cacheable
    const landing = this.landings.of(exchange.tenant, question)
    if (landing) await landing
    const reply = question.inputs
      ? ((await embed(this.#tasks.batch(exchange.task), caller, input, options)) ??
        (await embed(this.#tasks.batch(exchange.task), caller, input, { ...options, maxAge: 0 })))
      : ((await this.#answer(cacheable, caller)) ?? (await this.#answer(cacheable, caller)))
    // Most requests never come again, and only a caller who was admitted may take up room.
    if (!cacheable.isRemembered && exchange.response === undefined && reply?.headers['cache-status'] === HIT) {
      this.#memo.add(exchange.tenant, exchange.request.body as Body, question)
    }
    return reply
  }

  async #answer({ exchange, input, options }: Cacheable, caller: unknown): Promise<Reply | undefined> {
    const { call, live } = await startStream(this.engine, this.#tasks.single(exchange.task), caller, input, options)
    if (wasErased(call)) this.#memo.forget(call.tenant)
    if (live) return liveReply(call, live)
    checkAnswered(call)
    return call.served?.state === 'found' && call.served.value ? storedReply(call) : ownReply(exchange, call)
  }
}

/** Another process's erasure raises no event here. */
const wasErased = (call: Call) => call.changes[0]?.reason === 'clock_lost'
