import { LAYERS, RUN_STATUSES } from '../../src/base/choices.ts'
import type { Run } from '../api.ts'
import { statusBadge } from '../components/badges.ts'
import { reasonInWords } from '../components/breakdown.ts'
import { choiceFilter, filters, textFilter } from '../components/filters.ts'
import { costOf } from '../components/manifest.ts'
import { name, pageHead, tenantName, time } from '../components/parts.ts'
import { empty } from '../components/states.ts'
import { type Columns, lead, pagedTable } from '../components/table.ts'
import { h } from '../dom.ts'
import { inWords } from '../format.ts'
import { linkTo, runLink, scopeOf } from '../route.ts'
import { asPreview } from '../stored.ts'
import { spansTenants, type View } from '../view.ts'

export const ledger: View = (context) => {
  const { api, route } = context
  const { task, layer, status } = route.params
  const filter = { task, layer, status }
  const columns: Columns<Run> = [
    {
      title: 'Call site and input',
      kind: 'lead',
      cell: (run) => lead(runLink(run), name(run.task), name(asPreview(run.input), 200)),
    },
    spansTenants(context) && { title: 'Tenant', kind: 'name', cell: ({ owner }) => tenantName(owner.tenant) },
    { title: 'Outcome', kind: 'text', cell: (run) => name(outcomeOf(run), 200) },
    { title: 'Layer', cell: (run) => inWords(run.layer) },
    { title: 'When', cell: (run) => time(run.producedAt) },
    { title: 'Cost', kind: 'number', cell: costOf },
    { title: 'Status', cell: (run) => statusBadge(run.status) },
  ]
  const none = () =>
    Object.values(filter).some(Boolean)
      ? empty('No record fits', h('a', { href: linkTo('ledger') }, 'Clear the filters'))
      : empty('The ledger is empty', 'Each run of a cache.decision task is recorded here, as is any run that fails.')
  return [
    pageHead({ title: 'Ledger', detail: 'Every decision, and the runs that were partial or failed. Newest first.' }),
    filters(
      textFilter(route, 'task', 'Call site', 'Its exact name'),
      choiceFilter(route, 'layer', 'Layer', LAYERS),
      choiceFilter(route, 'status', 'Status', RUN_STATUSES),
    ),
    pagedTable('Ledger', columns, (cursor) => api.get('ledger', { ...scopeOf(route), ...filter, cursor }), none),
  ]
}

function outcomeOf({ state, value, error, reason }: Run): unknown {
  if (state === 'found' && value !== undefined) return value
  return error ?? reasonInWords(reason ?? state)
}
