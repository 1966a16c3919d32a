import { LAYERS, VALIDITIES } from '../../src/base/choices.ts'
import type { Entry } from '../api.ts'
import { validityBadge } from '../components/badges.ts'
import { choiceFilter, filters, textFilter } from '../components/filters.ts'
import { costOf } from '../components/manifest.ts'
import { code, name, pageHead, tenantName, time } from '../components/parts.ts'
import { empty } from '../components/states.ts'
import { type Columns, lead, pagedTable } from '../components/table.ts'
import { h } from '../dom.ts'
import { bytes, inWords, shortKey } from '../format.ts'
import { entryLink, linkTo, scopeOf } from '../route.ts'
import { asPreview } from '../stored.ts'
import { spansTenants, type View } from '../view.ts'

export const entries: View = (context) => {
  const { api, route } = context
  const { task, layer, validity, key } = route.params
  const filter = { task, layer, validity, keyPrefix: key?.toLowerCase() }
  const isPossible = /^[0-9a-f]{0,64}$/.test(filter.keyPrefix ?? '')
  const columns: Columns<Entry> = [
    { title: 'Call site and input', kind: 'lead', cell: titleOf },
    spansTenants(context) && { title: 'Tenant', kind: 'name', cell: ({ owner }) => tenantName(owner.tenant) },
    { title: 'Key', cell: (entry) => code(shortKey(entry.key)) },
    { title: 'Layer', cell: (entry) => inWords(entry.layer) },
    { title: 'Produced', cell: (entry) => time(entry.producedAt) },
    { title: 'Cost', kind: 'number', cell: costOf },
    { title: 'Size', kind: 'number', cell: (entry) => bytes(entry.size) },
    { title: 'Validity', cell: (entry) => validityBadge(entry.validity) },
  ]
  const none = () =>
    Object.values(filter).some(Boolean)
      ? empty('No entry fits', h('a', { href: linkTo('entries') }, 'Clear the filters'))
      : empty('Nothing is stored', 'The ', h('a', { href: linkTo('') }, 'overview'), ' shows how to send a request.')
  return [
    pageHead({ title: 'Entries', detail: 'The stored answers, in the order of their keys.' }),
    filters(
      textFilter(route, 'task', 'Call site', 'Its exact name'),
      textFilter(route, 'key', 'Key', 'Its first characters'),
      choiceFilter(route, 'layer', 'Layer', LAYERS),
      choiceFilter(route, 'validity', 'Validity', VALIDITIES),
    ),
    isPossible
      ? pagedTable('Entries', columns, (cursor) => api.get('entries', { ...scopeOf(route), ...filter, cursor }), none)
      : none(),
  ]
}

const titleOf = (entry: Entry) =>
  lead(
    entryLink(entry),
    name(entry.task),
    entry.withheld ? 'Its input is no longer shown' : name(asPreview(entry.input), 200),
  )
