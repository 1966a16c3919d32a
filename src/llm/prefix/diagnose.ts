import { checkOptions } from '../../base/options.ts'
import { createPrices, type PriceOverrides } from '../prices.ts'
import { type Divergence, divergenceOf, lostUsdOf, partingOf } from './divergence.ts'
import { typicalRules } from './models.ts'
import { type Outline, outlineOf } from './outline.ts'
import { notARequest, type RequestOptions, readPrompt } from './request.ts'
import { createRuleBook, type RuleOverrides } from './rules.ts'
import { textOfPart } from './text-change.ts'

export interface DiagnoseOptions extends RequestOptions {
  readonly rules?: RuleOverrides | undefined
  readonly prices?: PriceOverrides | undefined
}

export interface PrefixDiagnosis extends Divergence {
  /** What the lost tokens cost on this one call. Unset for an unpriced model. */
  readonly lostUsd: number | undefined
  /** Both prompts' text around the change. Unlike the other fields, it may be unfit for a log. */
  readonly excerpt: { readonly previous: string; readonly next: string } | undefined
}

const EXCERPT_REACH = 40

/** Says where the prefix that two requests share ends, why, and what that costs. Each is an object or JSON text. */
export function diagnosePrefix(
  previous: object | string,
  next: object | string,
  options: DiagnoseOptions = {},
): PrefixDiagnosis {
  checkOptions(options, ['api', 'model', 'rules', 'prices'], 'diagnosePrefix')
  const prices = createPrices(options.prices)
  const [earlier, later] = [readPrompt(previous, options), readPrompt(next, options)]
  if (!earlier || !later) throw notARequest(earlier ? 'The next request' : 'The previous request')
  const rules = createRuleBook(options.rules)(later.model, later.api) ?? typicalRules(later.api)
  const [before, after] = [outlineOf(earlier, rules), outlineOf(later, rules)]
  const divergence = divergenceOf(before, after, rules)

  const { offset = 0, path, lostTokens } = divergence
  const around = ({ blocks }: Outline) => {
    const block = blocks[partingOf(before, after)]
    return block ? textOfPart(block.part).slice(Math.max(0, offset - EXCERPT_REACH), offset + EXCERPT_REACH) : ''
  }
  const excerpt = path ? { previous: around(before), next: around(after) } : undefined
  return { ...divergence, lostUsd: lostUsdOf(lostTokens, after, rules.provider, prices), excerpt }
}
