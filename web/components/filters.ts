/** Controls that each hold one parameter of the address. */

import { DAY, HOUR } from '../../src/base/time.ts'
import { type Child, h } from '../dom.ts'
import { inWords } from '../format.ts'
import { changeParams, type Route } from '../route.ts'

const field = (label: string, control: HTMLElement) => h('label', { class: 'field' }, h('span', {}, label), control)

export const filters = (...children: Child[]) => h('search', { class: 'filters' }, children)

export function choiceFilter({ params }: Route, param: string, label: string, codes: readonly string[]): HTMLElement {
  const options = ['', ...codes].map((value) =>
    h('option', { value, selected: value === params[param] }, value ? inWords(value) : 'Any'),
  )
  const select = h('select', { id: param, on: { change: () => changeParams({ [param]: select.value }) } }, options)
  return field(label, select)
}

export function textFilter({ params }: Route, param: string, label: string, placeholder: string): HTMLElement {
  const apply = () => changeParams({ [param]: input.value.trim() })
  const input = h('input', {
    type: 'search',
    id: param,
    placeholder,
    spellcheck: 'false',
    // The field's own button clears it without a `change`.
    on: { change: apply, input: () => input.value === '' && apply() },
  })
  // Set as a property, it leaves the caret at the end.
  input.value = params[param] ?? ''
  return field(label, input)
}

const PERIODS = new Map([
  ['1h', HOUR],
  ['24h', DAY],
  ['7d', 7 * DAY],
  ['30d', 30 * DAY],
  ['all', undefined],
])

const periodOf = ({ params: { period = '' } }: Route) => (PERIODS.has(period) ? period : '7d')

export function sinceOf(route: Route): number | undefined {
  const length = PERIODS.get(periodOf(route))
  return length && Date.now() - length
}

export function periodPicker(route: Route): HTMLElement {
  const buttons = [...PERIODS.keys()].map((period) => {
    const click = () => changeParams({ period })
    const pressed = String(period === periodOf(route))
    return h(
      'button',
      { type: 'button', id: `period-${period}`, 'aria-pressed': pressed, on: { click } },
      inWords(period),
    )
  })
  return h('div', { class: 'segments', role: 'group', 'aria-label': 'Period' }, buttons)
}
