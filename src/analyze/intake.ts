import type { ReadRequest } from '../llm/providers/index.ts'
import { isObject, textOf, without } from '../llm/providers/json.ts'
import { Calls, FAILED, PASSED_THROUGH, STORABLE } from './calls.ts'
import { judge, providerRequest } from './exchange.ts'
import { familyOf } from './family.ts'
import { hashText } from './fingerprints.ts'
import { type Key, keyOf } from './keys.ts'
import type { Call, Outcome, Receipt } from './layouts/call.ts'
import { isPlaceholder } from './layouts/placeholders.ts'
import type { Problems } from './read/problems.ts'
import { Blocks } from './study/blocks.ts'
import { InputSample } from './study/normalizations.ts'
import { PromptSample } from './study/prefix.ts'

const MOST_SITES = 5000
const TOO_MANY_SITES =
  `there are over ${MOST_SITES} call sites, so the field taken for them is something else. ` +
  'Name the right one with --task, or leave that one out with --ignore.'

/** Keys each call with the cache's own code, and keeps of it only what the studies need. */
export class Intake {
  readonly calls = new Calls()
  readonly inputs = new InputSample()
  readonly prompts = new PromptSample()
  readonly blocks = new Blocks()
  /** For each site, the calls that `cachedFetch` would pass through, by reason. */
  readonly passedThrough = new Map<number, Record<string, number>>()
  /** Calls that have a time. */
  timed = 0
  private firstKey: Key | undefined
  private keysVary = false
  private fewestTokens = Number.POSITIVE_INFINITY
  private mostTokens = 0

  /** One input with many lengths is some logger's stand-in for the real ones. */
  get isOneStandIn(): boolean {
    return !this.keysVary && this.mostTokens > 1.5 * this.fewestTokens
  }

  add(call: Call, line: number, size: number, problems: Problems): Receipt | undefined {
    const { calls } = this
    const { input } = call
    if (isPlaceholder(input)) return void problems.add('empty', line)
    const request = providerRequest(call)
    const whole = request?.keyed ?? input
    const family = familyOf(whole)
    if (Number.isNaN(family)) return void problems.add('broken', line)

    const model = request?.model ?? (isObject(input) ? textOf(input.model) : undefined)
    const site = calls.sites.idOf(call.task ?? model)
    if (site > MOST_SITES) throw problems.refusal(TOO_MANY_SITES, line)
    const tenant = calls.tenants.idOf(call.tenant)
    const parts = request && partsOf(request)
    const receipt = {
      row: calls.count,
      rows: parts?.length ?? 1,
      route: request?.route,
      expected: request?.expected ?? 1,
      model,
    }
    const tokens = this.settle(receipt, call)

    for (let part = 0; part < receipt.rows; part++) {
      const row = calls.count++
      const keyed = parts?.[part] ?? whole
      const key = keyOf(keyed)
      const salt = call.variant === undefined ? site : site ^ hashText(call.variant)
      calls.keyHigh.set(row, key.high ^ Math.imul(salt, 0x9e3779b1))
      calls.keyLow.set(row, key.low)
      calls.site.set(row, site)
      calls.tenant.set(row, tenant)
      if (call.user) calls.user.set(row, hashText(call.user))
      if (request?.wantsVariety) calls.wantsVariety.set(row, 1)
      if (request?.pass) this.pass(row, site, request.pass)
      if (call.blocks) calls.blocks.set(row, this.blocks.add(site, tenant, call.blocks, call.inputTokens))
      else if (calls.state.get(row) === STORABLE)
        this.inputs.add(parts ? familyOf(keyed) : family, site, tenant, salt, key, keyed)
      if (!this.keysVary) this.watchForStandIn(key, tokens)
    }
    if (request) calls.prompt.set(receipt.row, this.prompts.add(request, tokens, size))
    return receipt
  }

  /** Gives the count of input tokens. */
  settle(receipt: Receipt, outcome: Outcome): number | undefined {
    const { calls } = this
    const { failed, answer, cost, inputTokens } = judge(outcome, receipt)
    const { rows } = receipt
    for (let row = receipt.row; row < receipt.row + rows; row++) {
      if (failed && calls.state.get(row) === STORABLE) calls.state.set(row, FAILED)
      if (!failed && rows === 1) calls.answer.set(row, answer)
      if (cost !== undefined) calls.cost.set(row, cost / rows)
      if (outcome.duration !== undefined && outcome.duration > 0) calls.duration.set(row, outcome.duration)
      if (outcome.time === undefined) continue
      calls.time.set(row, outcome.time || Number.MIN_VALUE)
      this.timed++
    }
    return inputTokens
  }

  private pass(row: number, site: number, reason: string): void {
    const reasons = this.passedThrough.get(site) ?? {}
    reasons[reason] = (reasons[reason] ?? 0) + 1
    this.passedThrough.set(site, reasons)
    this.calls.state.set(row, PASSED_THROUGH)
  }

  private watchForStandIn(key: Key, tokens: number | undefined): void {
    this.firstKey ??= key
    this.keysVary = key.high !== this.firstKey.high || key.low !== this.firstKey.low
    if (!tokens) return
    this.fewestTokens = Math.min(this.fewestTokens, tokens)
    this.mostTokens = Math.max(this.mostTokens, tokens)
  }
}

/** Embeddings are cached for each input of a request. */
function partsOf({ route: { batch }, keyed: { url, body }, lossy }: ReadRequest): unknown[] | undefined {
  if (!batch || lossy || typeof body === 'string' || batch.isJoint?.(body)) return undefined
  const rest = without(body, [batch.inputField])
  const inputs = batch.inputsOf(body)
  return inputs.length > 0 ? inputs.map((input) => [url, rest, input]) : undefined
}
