import { count, dollars, duration, percent, plural, points, UNKNOWN } from '../../base/figures.ts'
import { DAY } from '../../base/time.ts'
import { VERDICTS } from '../../economics/rule.ts'
import { describeFile, findingsOf, gainsOf, reasonOf } from '../findings.ts'
import type { CapacityPoint, Report, Site } from '../report.ts'
import { html, type Markup } from './markup.ts'
import { plot, topFor } from './plot.ts'
import { STYLE } from './style.ts'

const MOST_SITES = 50
const compact = new Intl.NumberFormat('en-US', { notation: 'compact', maximumSignificantDigits: 3 }).format

/** One page that loads nothing and runs nothing. */
export function pageOf(report: Report): string {
  const sites = report.sites.slice(0, MOST_SITES)
  const priced = report.sites.filter(({ saving }) => saving !== null)
  const figures = [
    ['Requests', count(report.requests)],
    ['Distinct', count(report.distinct)],
    ['Hit rate', percent(report.hitRate)],
    report.sharedHitRate !== report.hitRate && ['If tenants shared', percent(report.sharedHitRate)],
    priced.length > 0 && ['Cost of the repeats', dollars(priced.reduce((sum, site) => sum + (site.saving ?? 0), 0))],
  ].filter((figure) => figure !== false)
  const cautions = [
    ...report.files.flatMap(({ name, problems }) => problems.map(({ message }) => `${name}: ${message}`)),
    ...report.notes,
  ]

  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Is it worth caching? · sameworld</title>${STYLE}</head>
<body><main>
<h1>Is it worth caching?</h1>
<p class="soft">What an unbounded cache with no expiry would have done with this log.
  ${report.ttl !== null && `Verdicts and savings assume a lifetime of ${duration(report.ttl)}.`}</p>
<dl class="figures">${figures.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>
${cautions.map((caution) => html`<p class="warning">${caution}</p>`)}
${sites.length > 1 && overview(sites, report.sites.length)}
${sites.map(section)}
</main><footer>
<p>Caching pays when h·C &gt; h·s·L + k: h is the hit rate, C the cost of a call, s the share of hits that are stale, L the
  cost of a stale answer and k the cache’s own cost per call. Ranges are 95% intervals. Dashed lines mark the overall rate.</p>
${report.files.map((file) => html`<p><b>${file.name}</b>: ${describeFile(file)}</p>`)}
</footer></body></html>
`.text
}

const badge = ({ economics: { verdict } }: Site) => html`<span class="verdict ${verdict}">${VERDICTS[verdict]}</span>`

function table(titles: string[], rows: (string | Markup)[][], kind = ''): Markup {
  return html`<div class="scroll"><table class="${kind}"><tr>${titles.map((title) => html`<th scope="col">${title}</th>`)}</tr>
    ${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</table></div>`
}

function overview(sites: Site[], all: number): Markup {
  const rows = sites.map((site, index) => [
    html`<a href="#site-${index}">${site.name}</a>`,
    count(site.requests),
    percent(site.hitRate),
    site.economics.staleRate ? percent(site.economics.staleRate.value) : UNKNOWN,
    dollars(site.economics.callCost),
    dollars(site.saving),
    html`${badge(site)} ${site.warnings.length > 0 && html`<span class="flag">${plural(site.warnings.length, 'warning')}</span>`}`,
  ])
  const titles = ['Call site', 'Requests', 'Hit rate', 'Stale', 'Cost of a call', 'Cost of repeats', 'Verdict']
  return html`<section>${table(titles, rows, 'text-last overview')}
    ${all > sites.length && html`<p class="soft">The busiest ${sites.length} of ${count(all)}; --json has all.</p>`}</section>`
}

function section(site: Site, index: number): Markup {
  const findings = [
    ['Hit rate', `${percent(site.hitRate)} of ${plural(site.requests, 'request')}`],
    ...findingsOf(site),
  ]
  return html`<section id="site-${index}">
    <header><h2>${site.name}</h2>${badge(site)}</header>
    <p class="soft">${reasonOf(site.economics)}</p>
    ${site.warnings.map(({ message }) => html`<p class="warning">${message}</p>`)}
    <dl class="findings">${findings.map(([label, text]) => html`<dt>${label}</dt><dd>${text}</dd>`)}</dl>
    <div class="columns">${site.hits > 0 && plots(site)}${blockPlot(site)}</div>
    <div class="columns">${normalizations(site)}${tenants(site)}</div>
  </section>`
}

const byCapacity = (curve: readonly CapacityPoint[]) =>
  curve.map(({ capacity, hitRate }) => ({ x: Math.log(capacity), rate: hitRate, label: compact(capacity) }))

function plots({ overTime, timed, byLifetime, hitRate, ...site }: Site): (Markup | undefined)[] {
  const span = (overTime.at(-1)?.from ?? 0) - (overTime[0]?.from ?? 0)
  const [start, end] = span > 3 * DAY ? [0, 10] : span > DAY / 2 ? [5, 16] : [11, span > DAY / 48 ? 16 : 19]
  const labelOf = (from: number) =>
    timed ? new Date(from).toISOString().slice(start, end).replace('T', ' ') : compact(from)
  const periods = overTime.map(({ from, hits, requests }) => ({ x: from, rate: hits / requests, label: labelOf(from) }))
  const lifetimes = byLifetime.map(({ lifetime, hitRate: rate }) => ({
    x: Math.log1p(lifetime),
    rate,
    label: duration(lifetime),
  }))
  const top = topFor(Math.max(...periods.map(({ rate }) => rate)))
  return [
    plot(timed ? 'Hit rate over time (UTC)' : 'Hit rate through the log', periods, top, hitRate),
    plot('By lifetime', lifetimes, top, hitRate),
    plot('By capacity (entries, LRU)', byCapacity(site.byCapacity), top, hitRate),
  ]
}

const blockPlot = ({ blocks }: Site) =>
  blocks &&
  plot(
    'Prefix reuse by capacity (blocks, LRU)',
    byCapacity(blocks.byCapacity),
    topFor(blocks.blockReuse),
    blocks.blockReuse,
  )

function normalizations(site: Site): Markup | false {
  const rows = gainsOf(site).map(({ name, gain, examples }) => [
    name,
    `${points(gain)} pts`,
    html`${examples.slice(0, 2).map(([a, b]) => html`<div class="pair"><code>"${a}"</code><code>"${b}"</code></div>`)}`,
  ])
  const titles = ['Normaliser', 'Gain', 'It would merge']
  return (
    rows.length > 0 &&
    html`<div class="wide"><h3>Normalising inputs${site.normalization.sampled && ' (from a sample)'}</h3>${table(titles, rows, 'text-last')}</div>`
  )
}

function tenants({ busiestTenants }: Site): Markup | false {
  const rows = busiestTenants
    .slice(0, 5)
    .map(({ tenant, requests, hitRate }) => [tenant, count(requests), percent(hitRate)])
  return rows.length > 1 && html`<div><h3>Busiest tenants</h3>${table(['Tenant', 'Requests', 'Hit rate'], rows)}</div>`
}
