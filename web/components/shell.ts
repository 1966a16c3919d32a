import { type Child, h } from '../dom.ts'
import { linkTo } from '../route.ts'
import type { Context } from '../view.ts'
import { badge, brand, button, iconButton, muted, name } from './parts.ts'
import { tenantPicker } from './tenant-picker.ts'
import { themeButton } from './theme.ts'

const SECTIONS = { '': 'Overview', sites: 'Call sites', entries: 'Entries', ledger: 'Ledger' }

export function shell(context: Context, section: string, signOut: () => void, content: Child): Child {
  const { me } = context
  const main = h('main', { class: 'stack', tabindex: -1 }, content)
  // A tenant has no picker, so a link that names another must not hold it there.
  const scope = me.role === 'tenant' ? { tenant: undefined, shared: undefined } : {}
  const links = Object.entries(SECTIONS).map(([page, label]) =>
    h('a', { href: linkTo(page, scope), 'aria-current': page === section && 'page' }, label),
  )
  const who =
    me.role === 'operator'
      ? tenantPicker(context, section)
      : h('span', { class: 'who' }, muted('Tenant'), name(me.tenant))
  const tools = [
    iconButton('refresh', 'Refresh', context.reload),
    themeButton(),
    iconButton('leave', 'Sign out', () => signOut()),
  ]
  return [
    button('Skip to content', () => main.focus(), 'skip'),
    h(
      'header',
      { class: 'bar' },
      brand(),
      h('nav', { 'aria-label': 'Sections' }, links),
      h('div', { class: 'scope' }, me.mode !== 'on' && badge('warn', `Mode: ${me.mode}`), who),
      h('div', { class: 'tools' }, tools),
    ),
    main,
  ]
}
