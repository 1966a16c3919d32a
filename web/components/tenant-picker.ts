import type { Query } from '../api.ts'
import { type Child, fill, form, h } from '../dom.ts'
import { linkTo } from '../route.ts'
import type { Context } from '../view.ts'
import { openDialog } from './dialog.ts'
import { icon, muted, name, note } from './parts.ts'
import { loaded } from './states.ts'

const ALL = 'All tenants'
const SHARED = 'Shared entries'

/** A store may have any number of tenants, so the server searches them. */
export function tenantPicker(context: Context, section: string): HTMLElement {
  const { tenant, shared } = context.route.params
  const chosen = tenant ? [muted('Tenant'), name(tenant)] : h('span', {}, shared ? SHARED : ALL)
  const click = () => choose(context, section)
  return h(
    'button',
    { type: 'button', id: 'tenant', class: 'button who', 'aria-haspopup': 'dialog', on: { click } },
    chosen,
    icon('down'),
  )
}

function choose({ api, route }: Context, section: string): void {
  const list = h('div', { class: 'choices' })
  const search = h('input', {
    type: 'search',
    'aria-label': 'Find a tenant',
    placeholder: 'Find a tenant',
    maxlength: 1024,
    on: { input: show },
  })
  let searching: Promise<unknown> | undefined
  // Enter may come before the answer. The timer lets it be drawn first.
  const pickFirst = () => searching?.then(() => setTimeout(() => list.querySelector('a')?.click()))
  const dialog = openDialog('Choose a tenant', form({}, pickFirst, search), list)

  function choice(label: Child, { tenant, shared }: Query): HTMLElement {
    const isChosen = tenant === route.params.tenant && shared === route.params.shared
    const href = linkTo(section, { tenant, shared })
    return h('a', { href, 'aria-current': isChosen && 'true', on: { click: () => dialog.close() } }, label)
  }

  async function choices(text: string): Promise<Child> {
    const { items, next } = await api.get('tenants', { search: text })
    return [
      text === '' && [choice(ALL, {}), choice(SHARED, { shared: 'true' }), items.length > 0 && h('hr')],
      items.map((tenant) => choice(name(tenant), { tenant })),
      next !== null && note('There are more. Type a part of the name.'),
      text !== '' && items.length === 0 && note('No tenant has that in its name.'),
    ]
  }

  function show(): void {
    const found = loaded(() => {
      const answer = choices(search.value.trim())
      searching = answer.catch(() => {})
      return answer
    })
    fill(list, found)
  }

  dialog.addEventListener('keydown', (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key]
    if (step === undefined) return
    event.preventDefault()
    const stops: HTMLElement[] = [search, ...list.querySelectorAll('a')]
    stops[stops.indexOf(event.target as HTMLElement) + step]?.focus()
  })
  show()
}
