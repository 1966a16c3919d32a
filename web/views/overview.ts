import type { Amount } from '../../src/admin/stats.ts'
import type { Stats } from '../api.ts'
import { missReasons, outcomes } from '../components/breakdown.ts'
import { periodPicker, sinceOf } from '../components/filters.ts'
import { card, columns, facts, muted, pageHead } from '../components/parts.ts'
import { savings } from '../components/savings.ts'
import { loaded } from '../components/states.ts'
import { table } from '../components/table.ts'
import { trends } from '../components/trends.ts'
import { type Child, h } from '../dom.ts'
import { bytes, count } from '../format.ts'
import { linkTo, scopeOf } from '../route.ts'
import { type Context, spansTenants, type View } from '../view.ts'
import { noCalls, siteColumns } from './sites.ts'

const BUSIEST = 5

export const overview: View = (context) => [
  pageHead({ title: 'Overview', detail: 'What the cache has saved, and where.', actions: periodPicker(context.route) }),
  loaded(() => content(context)),
]

async function content(context: Context): Promise<Child> {
  const { api, route, signal } = context
  const query = { ...scopeOf(route), since: sinceOf(route) }
  const [stats, sites] = await Promise.all([api.get('stats', query), api.get('sites', { ...query, limit: BUSIEST })])
  const { totals, windows, siteCount } = stats
  if (siteCount === 0) return [noCalls(context), stats.entries.count > 0 && holdings(context, stats)]
  return [
    savings(totals),
    trends(windows, totals, signal),
    h(
      'section',
      { class: 'card flush' },
      h('header', {}, h('h2', {}, 'Busiest call sites'), h('a', { href: linkTo('sites') }, `All ${count(siteCount)}`)),
      table('Busiest call sites', siteColumns(context), sites.items),
    ),
    columns(outcomes(totals), missReasons(totals), holdings(context, stats)),
  ]
}

function holdings(context: Context, { entries, artifacts, decisions, failures, tenantCount }: Stats): HTMLElement {
  const held = (amount: Amount) => [count(amount.count), amount.count > 0 && muted(` (${bytes(amount.bytes)})`)]
  return card(
    'In the store now',
    facts(
      {
        Entries: held(entries),
        Artifacts: held(artifacts),
        Decisions: held(decisions),
        'Partial and failed runs': held(failures),
        Tenants: spansTenants(context) && count(tenantCount),
        Store: context.me.store,
      },
      'figures',
    ),
  )
}
