import { z } from 'zod'
import { notFound } from '../../admin/entries.ts'
import { seenSites, statsOf } from '../../admin/stats.ts'
import type { Viewer } from '../../admin/viewer.ts'
import { figuresOf, flushMeter, type Site, type SiteFilter, type SiteWindow } from '../../economics/live.ts'
import { arrange } from '../../economics/windows.ts'
import { Refusal } from '../refusal.ts'
import { name, operation, queryOf, viewerOf, whoseOf } from './operation.ts'
import { PAGING, pageOf, position, sliced } from './pages.ts'
import * as shapes from './shapes.ts'

const since = z.coerce.number().min(0).optional().describe('Leaves out the windows that ended by this time.')

/** The sites' windows added up. Where their lengths differ, the longer one takes in the shorter. */
function timelineOf(sites: readonly Site[], now: number): SiteWindow[] {
  const all = sites.flatMap(({ windows }) => windows).sort((a, b) => b.end - b.start - (a.end - a.start))
  const stored = all.map((window) => ({ first: window.start, span: window.end - window.start, counts: window }))
  return arrange(stored, now, Infinity).map(({ first, span, counts }) => {
    const start = first - (first % span)
    return { start, end: start + span, ...figuresOf([counts]) }
  })
}

async function sitesOf(viewer: Viewer, filter: SiteFilter): Promise<Site[]> {
  await viewer.admit(filter.task)
  await flushMeter(viewer.engine)
  const sites: Site[] = []
  for await (const vault of viewer.vaults()) sites.push(...(await seenSites(viewer, vault, filter)))
  return sites
}

const getStats = operation({
  id: 'getStats',
  path: '/stats',
  summary: 'What is stored, and the calls, money and time of all call sites together, in total and over time.',
  query: queryOf({ since, task: name.optional() }),
  reply: shapes.stats,
  async run(asking, { since, task, ...named }) {
    const { owners, sites, ...sums } = await statsOf(viewerOf(asking, named), { since, task })
    return {
      ...sums,
      tenantCount: owners.filter(({ tenant }) => tenant !== undefined).length,
      siteCount: sites.length,
      windows: timelineOf(sites, asking.engine.host.now()),
    }
  },
})

const listSites = operation({
  id: 'listSites',
  path: '/sites',
  summary: 'Call sites, busiest first, each with its totals, terms, verdict, miss reasons and prefix diagnoses.',
  query: queryOf({ ...PAGING, cursor: position, since, task: name.optional() }),
  reply: pageOf(shapes.site),
  async run(asking, query) {
    const sites = await sitesOf(viewerOf(asking, query), { since: query.since, task: query.task })
    sites.sort((a, b) => b.totals.calls - a.totals.calls)
    const { items, next } = sliced(sites, query)
    return { items: items.map(({ windows, ...site }) => site), next }
  },
})

const getSite = operation({
  id: 'getSite',
  path: '/site',
  summary: 'One call site, with its windows. The operator gives `tenant` or `shared`.',
  query: queryOf({ since, task: name }),
  reply: shapes.site,
  async run(asking, query) {
    if ('all' in whoseOf(asking, query)) throw new Refusal(400, 'invalid_option', 'Give `tenant` or `shared`.')
    const [site] = await sitesOf(viewerOf(asking, query), { since: query.since, task: query.task })
    if (site === undefined) throw notFound('such call site')
    return site
  },
})

const listTenants = operation({
  id: 'listTenants',
  path: '/tenants',
  summary: "Tenants' names, in order.",
  operatorOnly: true,
  query: z.strictObject({ ...PAGING, cursor: position, search: name.optional().describe('A part of the name.') }),
  reply: pageOf(z.string()),
  async run({ cache }, query) {
    const search = query.search?.toLowerCase() ?? ''
    const tenants = (await cache.admin.tenants()).filter((tenant) => tenant.toLowerCase().includes(search))
    return sliced(tenants, query)
  },
})

export const STATS_OPERATIONS = [listTenants, getStats, listSites, getSite]
