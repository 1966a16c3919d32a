import { hashValue } from '../key/encode.ts'
import type { ReadRequest } from '../llm/providers/index.ts'
import { isObject, textOf } from '../llm/providers/json.ts'
import { Calls, FAILED, PASSED_THROUGH } from './calls.ts'
import { type Asked, judge, providerRequest } from './exchange.ts'
import { familyOf, hashText } from './fingerprints.ts'
import type { Call, Outcome } from './layouts/call.ts'
import { isPlaceholder } from './layouts/placeholders.ts'
import type { Problems } from './read/problems.ts'
import { Blocks } from './study/blocks.ts'
import { InputSample } from './study/normalizations.ts'
import { PromptSample } from './study/prefix.ts'

const MOST_SITES = 5000

export interface SiteTally {
  wantingVariety: number
  readonly passedThrough: Record<string, number>
}

/** Keys each call with the cache's own code, and keeps of it only what the studies need. */
export class Intake {
  readonly calls = new Calls()
  readonly inputs = new InputSample()
  readonly prompts = new PromptSample()
  readonly blocks = new Blocks()
  readonly tallies: SiteTally[] = []
  /** Calls that have a time. */
  timed = 0
  private first: { key: string; tokens: number | undefined } | undefined
  private keysVary = false
  private tokensVary = false

  /** One input with many lengths is some logger's stand-in for the real ones. */
  get isOneStandIn(): boolean {
    return !this.keysVary && this.tokensVary
  }

  add(call: Call, line: number, size: number, problems: Problems): ((outcome: Outcome) => void) | undefined {
    const { calls } = this
    const { input } = call
    const family = familyOf(input)
    if (Number.isNaN(family)) return void problems.add('broken', line)
    if (isPlaceholder(input)) return void problems.add('empty', line)

    const request = providerRequest(call)
    const model = request?.model ?? (isObject(input) ? textOf(input.model) : undefined)
    const site = calls.sites.idOf(call.task ?? model)
    if (site > MOST_SITES) {
      throw problems.refusal(
        `there are over ${MOST_SITES} call sites, so the field taken for them is something else. ` +
          'Name the right one with --task, or leave that one out with --ignore.',
        line,
      )
    }
    const row = calls.count++
    const tenant = calls.tenants.idOf(call.tenant)
    // Parsed JSON is what `capture` would make of it already.
    const keyed = request?.keyed ?? input
    const key = hashValue(keyed)
    const salt = call.variant === undefined ? site : site ^ hashText(call.variant)
    calls.keyHigh.set(row, wordOf(key, 0) ^ Math.imul(salt, 0x9e3779b1))
    calls.keyLow.set(row, wordOf(key, 8))
    calls.site.set(row, site)
    calls.tenant.set(row, tenant)
    if (call.user) calls.user.set(row, hashText(call.user))
    this.tally(site, row, request)

    const asked = { route: request?.route, expected: request?.expected ?? 1, model }
    const tokens = this.settle(row, asked, call)
    if (call.blocks) this.blocks.add(row, site, tenant, call.blocks, call.inputTokens)
    else if (calls.state.get(row) === 0) this.inputs.add(family, site, tenant, salt, key, keyed)
    if (request) this.prompts.add(row, request, tokens, size)

    this.first ??= { key, tokens }
    this.keysVary ||= key !== this.first.key
    this.tokensVary ||= !this.keysVary && tokens !== undefined && tokens > 1.5 * (this.first.tokens || tokens)
    this.tokensVary ||= !this.keysVary && tokens !== undefined && tokens > 0 && 1.5 * tokens < (this.first.tokens ?? 0)
    return this.settler(row, asked)
  }

  /** Apart from `add`, so that the function holds nothing of the request. */
  private settler(row: number, asked: Asked): (outcome: Outcome) => void {
    return (outcome) => this.settle(row, asked, outcome)
  }

  private tally(site: number, row: number, request: ReadRequest | undefined): void {
    this.tallies[site] ??= { wantingVariety: 0, passedThrough: {} }
    const tally = this.tallies[site]
    if (request?.wantsVariety) tally.wantingVariety++
    if (!request?.pass) return
    tally.passedThrough[request.pass] = (tally.passedThrough[request.pass] ?? 0) + 1
    this.calls.state.set(row, PASSED_THROUGH)
  }

  /** Gives the count of input tokens. */
  private settle(row: number, asked: Asked, outcome: Outcome): number | undefined {
    const { calls } = this
    const { failed, answer, cost, inputTokens } = judge(outcome, asked)
    if (failed && calls.state.get(row) === 0) calls.state.set(row, FAILED)
    if (!failed) calls.answer.set(row, answer)
    if (cost !== undefined) calls.cost.set(row, cost)
    if (outcome.duration !== undefined && outcome.duration > 0) calls.duration.set(row, outcome.duration)
    if (outcome.time !== undefined) {
      calls.time.set(row, outcome.time || Number.MIN_VALUE)
      this.timed++
    }
    return inputTokens
  }
}

/** Eight hex digits as a number. `parseInt` on a slice takes several times as long. */
function wordOf(hex: string, from: number): number {
  let word = 0
  for (let at = from; at < from + 8; at++) {
    const code = hex.charCodeAt(at)
    word = (word << 4) | ((code & 15) + (code >> 6) * 9)
  }
  return word
}
