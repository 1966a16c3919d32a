/** The rule's terms and verdict for one site, worked out again as s and L are moved. */

import type { Interval } from '../../src/economics/intervals.ts'
import { type Assessment, assess, type Term, type Terms, VERDICTS } from '../../src/economics/rule.ts'
import { type Child, fill, h } from '../dom.ts'
import { elapsed, inWords, money, percent, plural } from '../format.ts'
import { VERDICT_TONES } from './badges.ts'
import { Dial } from './dial.ts'
import { button, card, code, facts, muted, note } from './parts.ts'

/** Zero, then 1, 2, 5, 10, 20… from one power of ten to another. */
function stops(from: number, to: number): number[] {
  const powers = Array.from({ length: to - from }, (_, index) => from + index)
  return [0, ...powers.flatMap((power) => [1, 2, 5].map((digit) => Number(`${digit}e${power}`))), 10 ** to]
}

const symbol = (text: string) => h('var', {}, text)
const TRIED = 'Your trial value'

export function rule(terms: Terms): HTMLElement {
  const own = assess(terms)
  const staleRate = new Dial({
    id: 'stale-rate',
    label: [symbol('s'), ' Share of hits that are stale'],
    name: 'Stale share',
    unit: '%',
    stops: stops(-1, 2),
    most: 100,
    initial: own.staleRate ? 100 * own.staleRate.value : undefined,
    onChange: show,
  })
  const staleCost = new Dial({
    id: 'stale-cost',
    label: [symbol('L'), ' Cost of one stale answer'],
    name: 'Stale cost',
    unit: 'USD',
    stops: stops(-4, 3),
    initial: terms.staleCost,
    onChange: show,
  })
  const [tiles, result, advice] = [h('ul', { class: 'terms' }), h('div', { role: 'status' }), note()]
  const reset = button('Reset', () => {
    staleRate.reset()
    staleCost.reset()
    show()
  })

  function show(): void {
    const tried = {
      ...(staleRate.tried !== undefined && { staleRate: staleRate.tried / 100 }),
      ...(staleCost.tried !== undefined && { staleCost: staleCost.tried }),
    }
    const assessment = assess({ ...terms, ...tried })
    fill(tiles, termsOf(assessment, terms, tried))
    fill(result, verdictOf(assessment))
    const stated = Object.entries(tried).map(([term, value]) => `${term}: ${Number(value.toPrecision(6))}`)
    const keep = ['Nothing is saved. To keep it, set ', code(`economics: { ${stated.join(', ')} }`)]
    fill(advice, stated.length > 0 ? keep : 'Move either to see what the verdict would be.')
  }

  show()
  return card(
    'Is it worth caching?',
    note('Caching pays when ', symbol('h·C > h·s·L + k'), '. The terms come from this site’s last week of traffic.'),
    tiles,
    h(
      'div',
      { class: 'trial' },
      result,
      h('div', { class: 'dials' }, staleRate.element, staleCost.element, h('footer', {}, advice, reset)),
    ),
  )
}

function termsOf(assessment: Assessment, terms: Terms, tried: Partial<Terms>): Child {
  const { hitRate, callCost, staleRate, staleCost, overhead, decidedBy, verdict } = assessment
  const spread = ({ low, high }: Interval) => `${percent(low)} to ${percent(high)}`
  const flag = h('em', {}, verdict === 'not_enough_data' ? 'Find out next' : 'Decides')
  const tile = (term: Term, letter: string, label: string, value: string | null, source: string) =>
    h(
      'li',
      { class: term === decidedBy && 'deciding' },
      h('span', {}, symbol(letter), ` ${label}`),
      h('b', {}, value ?? muted('Unknown')),
      h('small', {}, term in tried ? TRIED : source),
      term === decidedBy && flag,
    )

  function staleSource(): string {
    const given = terms.staleRate
    if (given === undefined || staleRate === null) return 'Measure it with audit'
    const isMeasured = typeof given === 'object' && 'compared' in given
    return isMeasured ? `${spread(staleRate)}, from ${plural(given.compared, 'comparison')}` : 'As the task states it'
  }

  function costSource(): string {
    if (callCost === null) return 'No call has a price'
    if (!terms.usdPerSecond) return 'The wait is not priced'
    return `With a wait of ${elapsed(terms.latency ?? null)}${terms.callCost === undefined ? ', but no price' : ''}`
  }

  const [cost, loss] = [callCost, staleCost].map((usd) => (usd === null ? null : money(usd)))
  return [
    tile('hitRate', 'h', 'Hit rate', percent(hitRate.value), spread(hitRate)),
    tile('callCost', 'C', 'Cost of a call', cost ?? null, costSource()),
    tile('staleRate', 's', 'Stale hits', staleRate && percent(staleRate.value), staleSource()),
    tile('staleCost', 'L', 'Cost if stale', loss ?? null, loss ? 'As the task states it' : 'Only you can say'),
    tile('overhead', 'k', 'Overhead', money(overhead), 'For each call, hit or miss'),
  ]
}

function verdictOf({ verdict, reason, netSaving, breakEven, callCost }: Assessment): HTMLElement {
  const [value, low, high] = [netSaving.value, netSaving.low, netSaving.high].map((usd) =>
    usd === null || callCost === null ? undefined : money(1000 * usd),
  )
  const bounds = low && high ? `${low} to ${high}` : low ? `at least ${low}` : high && `at most ${high}`
  return h(
    'div',
    { class: `verdict ${VERDICT_TONES[verdict]}` },
    h('h3', {}, inWords(VERDICTS[verdict])),
    h('p', {}, reason),
    facts(
      {
        'Net saving in 1,000 calls': [value ?? 'Unknown', bounds && muted(` (${bounds})`)],
        'Pays while h is above': Boolean(breakEven.hitRate) && percent(breakEven.hitRate),
        'Pays while s·L is under': breakEven.staleLoss !== null && money(breakEven.staleLoss),
      },
      'figures',
    ),
  )
}
