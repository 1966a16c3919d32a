import type { SiteSummary } from '../api.ts'
import { verdictBadge } from '../components/badges.ts'
import { periodPicker, sinceOf } from '../components/filters.ts'
import { badge, name, pageHead, tenantName } from '../components/parts.ts'
import { amount } from '../components/savings.ts'
import { empty, loaded } from '../components/states.ts'
import { type Columns, lead, pagedTable } from '../components/table.ts'
import { h, styled } from '../dom.ts'
import { count, percent } from '../format.ts'
import { linkTo, scopeOf, siteLink } from '../route.ts'
import { type Context, spansTenants, type View } from '../view.ts'
import { firstRequest } from './first-request.ts'

export const sites: View = (context) => {
  const { api, route } = context
  const query = { ...scopeOf(route), since: sinceOf(route) }
  return [
    pageHead({ title: 'Call sites', detail: 'Whether each task is worth caching.', actions: periodPicker(route) }),
    pagedTable(
      'Call sites',
      siteColumns(context),
      (cursor) => api.get('sites', { ...query, cursor }),
      () => noCalls(context),
    ),
  ]
}

export const siteColumns = (context: Context): Columns<SiteSummary> => [
  { title: 'Call site', kind: 'lead', cell: titleOf },
  spansTenants(context) && { title: 'Tenant', kind: 'name', cell: ({ tenant }) => tenantName(tenant) },
  { title: 'Calls', kind: 'number', cell: ({ totals }) => count(totals.calls) },
  { title: 'Hit rate', kind: 'number', cell: ({ totals }) => rateOf(totals.hitRate) },
  { title: 'Spent', kind: 'number', cell: ({ totals }) => amount(totals.spentUsd, totals) },
  { title: 'Saved', kind: 'number', cell: ({ totals }) => amount(totals.netSavedUsd, totals) },
  { title: 'Verdict', cell: ({ assessment }) => verdictBadge(assessment.verdict) },
]

function titleOf({ task, tenant, assessment, drifts, prefixBreaks }: SiteSummary) {
  const flags = [
    drifts.length > 0 && badge('warn', 'Hit rate fell'),
    prefixBreaks.length > 0 && badge('warn', 'Prefix breaks'),
  ]
  return lead(siteLink(task, tenant), name(task), [flags, assessment.reason])
}

const rateOf = (rate: number | null) => [
  h('span', { class: 'meter hit inline' }, styled(h('span'), { width: `${100 * (rate ?? 0)}%` })),
  h('span', { class: 'rate' }, percent(rate)),
]

/** Tells a quiet period from a store that has never had a call. */
export function noCalls(context: Context): HTMLElement {
  const { api, route } = context
  return loaded(async () => {
    const { items } = await api.get('sites', { ...scopeOf(route), limit: 1 })
    const always = h('a', { href: linkTo(route.page, { period: 'all' }) }, 'Show all time')
    if (items.length > 0) return empty('No calls in this period', always)
    if (route.params.shared) return empty('No shared task has been called', 'A task is shared when it says why.')
    return firstRequest(context)
  })
}
