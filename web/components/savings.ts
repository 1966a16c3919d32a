/** The headline figures. A call with no price is never shown as one that cost nothing. */
import { hitCounts } from '../../src/economics/counts.ts'
import type { Figures } from '../../src/economics/sites.ts'
import { type Child, h } from '../dom.ts'
import { count, elapsed, money, percent, plural, UNKNOWN } from '../format.ts'
import { code, muted, notice, stat } from './parts.ts'

export const isUnpriced = ({ priced, unpriced }: Figures) => priced === 0 && unpriced > 0

/** An amount in a table. */
export function amount(usd: number, figures: Figures): Child {
  if (isUnpriced(figures)) return muted('Unpriced')
  if (figures.priced === 0) return muted(UNKNOWN)
  return [money(usd), figures.unpriced > 0 && h('small', {}, 'partly unpriced')]
}

function moneySaved(totals: Figures): HTMLElement {
  if (isUnpriced(totals)) return stat('Money saved', muted('Unknown'), 'No call has a price')
  const audits = totals.backgroundUsd > 0 ? `, after ${money(totals.backgroundUsd)} of audits and refreshes` : ''
  return stat('Money saved', money(totals.netSavedUsd), `Against ${money(totals.spentUsd)} spent${audits}`, 'lead')
}

function timeSaved({ savedMs, hitLatencyMs, missLatencyMs }: Figures): HTMLElement {
  const waits = [
    hitLatencyMs !== null && `${elapsed(hitLatencyMs)} a hit`,
    missLatencyMs !== null && `${elapsed(missLatencyMs)} a miss`,
  ]
  return stat('Time saved', elapsed(savedMs), waits.filter(Boolean).join(', ') || 'No hits or misses')
}

function hitRate(totals: Figures): HTMLElement {
  const { hits, calls } = hitCounts(totals)
  const observed = totals.wouldHit > 0 ? ', with would-be hits' : ''
  return stat('Hit rate', percent(totals.hitRate), `${count(hits)} of ${plural(calls, 'cacheable call')}${observed}`)
}

function prefixSaved(totals: Figures): HTMLElement {
  const { prefixCalls, prefixUnpriced, prefixSavedUsd, prefixReadTokens, prefixInputTokens } = totals
  const label = 'Prefix savings'
  if (prefixCalls === 0) return stat(label, muted(UNKNOWN), 'No provider has reported any', 'apart')
  const read = `${percent(prefixReadTokens / (prefixInputTokens || 1))} of input`
  const value = prefixUnpriced === prefixCalls ? muted('Unknown') : money(prefixSavedUsd)
  const unpriced = prefixUnpriced > 0 ? `; ${plural(prefixUnpriced, 'call')} unpriced` : ''
  return stat(label, value, `The provider’s cache, on ${read}${unpriced}`, 'apart')
}

export function savings(totals: Figures): Child {
  const { unpriced, observed, wouldHit, wouldSaveUsd } = totals
  return [
    h('div', { class: 'stats' }, moneySaved(totals), timeSaved(totals), hitRate(totals), prefixSaved(totals)),
    observed > 0 &&
      notice(
        'warn',
        h('b', {}, `Observe mode: ${plural(observed, 'call')} computed, none served. `),
        `${count(wouldHit)} would have hit${isUnpriced(totals) ? '' : `, saving ${money(wouldSaveUsd)}`}.`,
      ),
    unpriced > 0 &&
      notice(
        'plain',
        h('b', {}, `Unpriced answers: ${count(unpriced)}. `),
        ['They are left out of the amounts. A task gives its price with ', code('run.cost({ usd })')],
        [', and a model gets one from ', code('prices'), '.'],
      ),
  ]
}
