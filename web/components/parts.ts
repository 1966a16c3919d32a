/** The small pieces that every view is made of. */
import { type Child, h, svg } from '../dom.ts'
import { moment } from '../format.ts'
import { asBlock, asLine } from '../stored.ts'

export type Tone = 'good' | 'bad' | 'warn' | 'plain'

const ICONS = {
  back: 'M15 6l-6 6 6 6',
  down: 'M6 9l6 6 6-6',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
  refresh: 'M20 5v5h-5M19.5 10A8 8 0 1 0 20 14',
  theme: 'M20 14.5A8.5 8.5 0 1 1 9.5 4 7 7 0 0 0 20 14.5z',
}

export const icon = (name: keyof typeof ICONS) =>
  svg('svg', { class: 'icon', viewBox: '0 0 24 24', 'aria-hidden': 'true' }, svg('path', { d: ICONS[name] }))

export const brand = () => h('span', { class: 'brand' }, h('span', { class: 'mark' }), 'sameworld')

export const button = (label: Child, click: () => void, kind = '') =>
  h('button', { type: 'button', class: `button ${kind}`, on: { click } }, label)

export const iconButton = (name: keyof typeof ICONS, label: string, click: () => void) =>
  h(
    'button',
    { type: 'button', id: name, class: 'button square', 'aria-label': label, title: label, on: { click } },
    icon(name),
  )

/** Stored text on one line. Its direction stays its own, and does not turn its neighbours round. */
export const name = (text: unknown, most?: number) => h('bdi', {}, asLine(text, most))
export const code = (text: unknown, most?: number) => h('code', {}, name(text, most))
export const muted = (...children: Child[]) => h('span', { class: 'muted' }, children)
export const note = (...children: Child[]) => h('p', { class: 'note' }, children)
export const badge = (tone: Tone, label: string) => h('span', { class: `badge ${tone}` }, label)
export const notice = (tone: Tone, ...children: Child[]) => h('p', { class: `notice ${tone}` }, children)
export const tenantName = (tenant: string | null | undefined) => (tenant ? name(tenant) : h('i', {}, 'shared'))
export const columns = (...children: Child[]) => h('div', { class: 'columns' }, children)

export function time(at: number): HTMLElement {
  const exact = new Date(at).toJSON()
  return h('time', { datetime: exact, title: exact }, moment(at))
}

/** It scrolls, so the keyboard has to reach it. */
export const block = (label: string, value: unknown) =>
  h('pre', { tabindex: 0, role: 'group', 'aria-label': label }, asBlock(value))

export interface Heading {
  readonly title: Child
  readonly detail?: Child
  readonly back?: { readonly href: string; readonly label: string }
  readonly actions?: Child
}

export const pageHead = ({ title, detail, back, actions }: Heading) =>
  h(
    'header',
    { class: 'page-head' },
    h(
      'div',
      {},
      back && h('a', { class: 'back', href: back.href }, icon('back'), back.label),
      h('h1', {}, title),
      detail && h('p', { class: 'detail' }, detail),
    ),
    actions && h('div', { class: 'actions' }, actions),
  )

export function card(title: string, ...children: Child[]): HTMLElement {
  return h('section', { class: 'card', 'aria-label': title }, h('h2', {}, title), children)
}

export function stat(label: string, value: Child, detail: Child, kind = ''): HTMLElement {
  return h(
    'section',
    { class: `card stat ${kind}`, 'aria-label': label },
    h('h2', {}, label),
    h('p', { class: 'figure' }, value),
    note(detail),
  )
}

/** Labels with their values. A row with no value is left out. */
export function facts(rows: Record<string, Child>, kind = ''): HTMLElement {
  const given = Object.entries(rows).filter(([, value]) => value)
  return h(
    'dl',
    { class: `facts ${kind}` },
    given.map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))),
  )
}
