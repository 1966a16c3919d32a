import { checkOption, checkOptions } from '../../base/options.ts'
import { type Edit, editObject, editText } from './edits.ts'
import { History, reachesMinimum } from './history.ts'
import { cacheKeyEdits, hasMarkers, markerEdits } from './markers.ts'
import { type Block, type Outline, outlineOf } from './outline.ts'
import { type Placement, type PrefixUsage, placementOf } from './provider-cache.ts'
import { formatPath, notARequest, type RequestOptions, readPrompt } from './request.ts'
import { type ApiRules, createRuleBook, type RuleOverrides } from './rules.ts'
import { Sites } from './sites.ts'

export interface PlannerOptions {
  readonly rules?: RuleOverrides | undefined
  /** How many records of prefixes are kept, over all tenants and tasks. 200,000 by default. */
  readonly maxRecords?: number | undefined
}

export interface PlanOptions extends RequestOptions {
  readonly tenant?: string | undefined
  readonly task?: string | undefined
  /** When the request is sent, in milliseconds. The present by default. */
  readonly time?: number | undefined
}

const MESSAGES = {
  marked: 'The prefix is marked where a read is expected to repay the write.',
  not_worth_writing: 'Prefixes like this one have not come again soon enough to repay a write.',
  below_minimum: 'The prompt is shorter than the least that this model caches.',
  nothing_to_mark: 'No block past the minimum length takes a marker. Move fixed text into a system or user message.',
  already_marked: 'The request has markers or cache options of its own, and is left as it is.',
  provider_managed: 'This model takes no markers: the provider caches its prefixes by itself.',
  server_state: 'The start of the prompt is held by the provider, so its prefix cannot be seen.',
  unknown_model: "No rules are known for this model on this API. Add them with `rules: { name: { like: '...' } }`.",
} as const

export type PlanReason = keyof typeof MESSAGES

export interface PrefixPlan<Request> {
  /** What to send. The request that was passed in is never changed. */
  readonly request: Request
  readonly reason: PlanReason
  readonly message: string
  /** The markers that were added, with the estimated tokens up to each. */
  readonly markers: readonly { readonly path: string; readonly ttl: string; readonly tokens: number }[]
  /** What the provider is expected to bill, where the planner chose the markers. */
  readonly expected: PrefixUsage | undefined
}

/** Keeps `role: 'user'` narrow in a request that is written in place, so that an SDK takes the result. */
type Literal = string | number | boolean | null | undefined | Literal[] | { [field: string]: Literal }

export interface PrefixPlanner {
  /** Takes a request as an object or as JSON text, gives it back in the same form, and remembers it as sent. */
  plan(request: string, options?: PlanOptions): PrefixPlan<string>
  plan<const Request extends { [field: string]: Literal }>(request: Request, options?: PlanOptions): PrefixPlan<Request>
  plan<Request extends object>(request: Request, options?: PlanOptions): PrefixPlan<Request>
  /** Drops all that is remembered of a tenant. */
  forget(tenant: string | undefined): void
  /** Records held now, at most `maxRecords`. */
  readonly size: number
}

interface Decision {
  readonly reason: PlanReason
  /** Unset when the request's markers stay as they are. */
  readonly placement?: Placement
  readonly expected?: PrefixUsage
}

export const PLAN_OPTIONS = ['tenant', 'task', 'time', 'api', 'model']
const SERVER_STATE = ['previous_response_id', 'conversation', 'prompt', 'thread', 'resumption']
const EMPTY_HISTORY_RECORDS = 32
/** A history holds three kinds of record, and no one task may crowd out all the others. */
const SHARE_OF_ONE_TASK = 1 / 4

export function checkSender({ tenant, task, time }: PlanOptions): void {
  checkOption(tenant === undefined || typeof tenant === 'string', 'tenant', 'a string')
  checkOption(task === undefined || typeof task === 'string', 'task', 'a string')
  checkOption(time === undefined || Number.isFinite(time), 'time', 'a number of milliseconds, as Date.now() gives')
}

/** The planner's choices, apart from the reading and writing of requests. */
export class Histories {
  readonly sites: Sites<History>
  readonly #maxPrefixes: number

  constructor(maxRecords = 200_000) {
    checkOption(Number.isSafeInteger(maxRecords) && maxRecords >= 2000, 'maxRecords', 'a whole number, 2000 or more')
    this.sites = new Sites(maxRecords, EMPTY_HISTORY_RECORDS)
    this.#maxPrefixes = Math.floor(maxRecords * SHARE_OF_ONE_TASK)
  }

  decide(outline: Outline, rules: ApiRules, { tenant, task = '' }: PlanOptions, now: number): Decision {
    if (hasMarkers(outline, rules)) return { reason: 'already_marked' }
    if (rules.maxMarkers === 0) return { reason: 'provider_managed' }
    if (SERVER_STATE.some((field) => outline.body[field] != null)) return { reason: 'server_state' }
    const long = outline.blocks.filter((block) => reachesMinimum(block, rules))
    if (long.length === 0) return { reason: 'below_minimum' }
    if (!long.some((block) => block.part.markable)) return { reason: 'nothing_to_mark' }
    const { placement, expected } = this.sites.use(
      tenant,
      [task, outline.api, outline.model],
      () => new History(rules, this.#maxPrefixes),
      (history) => history.choose(outline, now),
    )
    const isMarked = placement.markers.length > 0 || placement.automatic !== undefined
    return { reason: isMarked ? 'marked' : 'not_worth_writing', placement, expected }
  }

  placementFor(outline: Outline, rules: ApiRules, options: PlanOptions, now: number): Placement {
    return this.decide(outline, rules, options, now).placement ?? placementOf(outline, rules)
  }
}

export function createPrefixPlanner(options: PlannerOptions = {}): PrefixPlanner {
  checkOptions(options, ['rules', 'maxRecords'], 'createPrefixPlanner')
  const rulesOf = createRuleBook(options.rules)
  const histories = new Histories(options.maxRecords)

  function plan(request: object | string, options: PlanOptions = {}): PrefixPlan<object | string> {
    checkOptions(options, PLAN_OPTIONS, 'planPrefix')
    checkSender(options)
    const prompt = readPrompt(request, options)
    if (!prompt) throw notARequest('The request')
    const rules = rulesOf(prompt.model, prompt.api)
    if (!rules)
      return { request, reason: 'unknown_model', message: MESSAGES.unknown_model, markers: [], expected: undefined }

    const outline = outlineOf(prompt, rules)
    const { reason, placement, expected } = histories.decide(outline, rules, options, options.time ?? Date.now())
    const edits: Edit[] = placement ? markerEdits(outline, placement, rules) : []
    if (reason !== 'already_marked') edits.push(...cacheKeyEdits(prompt, rules, options.tenant))
    const markers = (placement?.markers ?? []).map(({ index, term }) => {
      const { part, tokens } = outline.blocks[index] as Block
      return { path: formatPath(part.path), ttl: String(term.ttl), tokens }
    })
    const edited = typeof request === 'string' ? editText(request, edits) : editObject(request, edits)
    return { request: edited, reason, message: MESSAGES[reason], markers, expected }
  }

  return {
    plan: plan as PrefixPlanner['plan'],
    forget: (tenant) => histories.sites.forget(tenant),
    get size() {
      return histories.sites.size
    },
  }
}

/** The planner behind `planPrefix`, one for the process. */
export const defaultPrefixPlanner: PrefixPlanner = /* @__PURE__ */ createPrefixPlanner()

/** Adds cache markers to a request where, going by what this tenant and task sent before, they will pay. */
export const planPrefix: PrefixPlanner['plan'] = defaultPrefixPlanner.plan
