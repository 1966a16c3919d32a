import { messageOf } from '../../src/base/errors.ts'
import type { Page } from '../../src/gateway/api/pages.ts'
import { type Child, fill, h } from '../dom.ts'
import { count } from '../format.ts'
import { button, muted } from './parts.ts'
import { loaded } from './states.ts'

export interface Column<Row> {
  readonly title: string
  /** `lead` names the row, and takes the width that is left. */
  readonly kind?: 'lead' | 'number' | 'name' | 'text'
  cell(row: Row): Child
}

/** `false` stands for a column that is not shown. */
export type Columns<Row> = readonly (Column<Row> | false)[]

const shown = <Row>(columns: Columns<Row>) => columns.filter((column) => column !== false)

/** On a narrow screen each cell shows its `data-label`, in place of the heading row. */
function rowOf<Row>(columns: Columns<Row>, row: Row): HTMLElement {
  const cells = shown(columns).map(({ title, kind, cell }) => h('td', { class: kind, 'data-label': title }, cell(row)))
  return h('tr', {}, cells)
}

export function table<Row>(label: string, columns: Columns<Row>, rows: readonly Row[]): HTMLTableElement {
  const titles = shown(columns).map(({ title, kind }) => h('th', { scope: 'col', class: kind }, title))
  const body = rows.map((row) => rowOf(columns, row))
  return h('table', { 'aria-label': label }, h('thead', {}, h('tr', {}, titles)), h('tbody', {}, body))
}

export const lead = (href: string, title: Child, detail: Child) => [
  h('a', { href }, title),
  detail && h('small', {}, detail),
]

type Load<Row> = (cursor: string | undefined) => Promise<Page<Row>>

/** A filter can leave a page empty though later ones are not. */
async function nextRows<Row>(load: Load<Row>, cursor?: string): Promise<Page<Row>> {
  let page = await load(cursor)
  while (page.items.length === 0 && page.next !== null) page = await load(page.next)
  return page
}

export function pagedTable<Row>(label: string, columns: Columns<Row>, load: Load<Row>, whenEmpty: () => Child): Child {
  return loaded(async () => {
    let page = await nextRows(load)
    if (page.items.length === 0) return whenEmpty()
    const element = table(label, columns, page.items)
    const footer = h('footer')
    let isLoading = false

    function showFooter(problem?: string): void {
      const shown = muted(`${count(element.rows.length - 1)} shown`)
      const alert = problem && h('span', { class: 'problem', role: 'alert' }, problem)
      fill(footer, shown, alert, page.next !== null && button('Show more', showMore))
    }

    async function showMore(): Promise<void> {
      if (isLoading) return
      isLoading = true
      try {
        page = await nextRows(load, page.next ?? undefined)
        const rows = page.items.map((row) => rowOf(columns, row))
        element.tBodies[0]?.append(...rows)
        showFooter()
        rows[0]?.querySelector('a')?.focus()
      } catch (error) {
        showFooter(messageOf(error))
        footer.querySelector('button')?.focus()
      }
      isLoading = false
    }

    showFooter()
    return h('div', { class: 'card flush' }, element, footer)
  })
}
