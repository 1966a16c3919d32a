import { describeFile, findingsOf, gainsOf, reasonOf } from '../../analyze/findings.ts'
import type { Report, Site } from '../../analyze/report.ts'
import { count, dollars, duration, percent, plural, points, UNKNOWN } from '../../base/figures.ts'
import { VERDICTS } from '../../economics/rule.ts'
import { table } from './table.ts'
import { safeText } from './text.ts'

const LISTED = 20
const DETAILED = 5
const LABEL_WIDTH = 15

/** The report of `sameworld analyze`, in brief. */
export function analysisText(report: Report): string {
  const { sites, files, notes, ttl } = report
  const figures = ['requests', 'distinct', 'hit rate', 'stale', 'call cost', 'repeats cost']
  const overview = table(
    [{ title: 'call site', maxWidth: 36 }, ...figures.map((title) => ({ title, align: 'right' as const })), 'verdict'],
    sites
      .slice(0, LISTED)
      .map(({ name, requests, distinct, hitRate, saving, economics, warnings }) => [
        name,
        count(requests),
        count(distinct),
        percent(hitRate),
        economics.staleRate ? percent(economics.staleRate.value) : UNKNOWN,
        dollars(economics.callCost),
        dollars(saving),
        VERDICTS[economics.verdict] + (warnings.length > 0 ? `, ${plural(warnings.length, 'warning')}` : ''),
      ]),
  )
  const headline = [
    `${plural(report.requests, 'request')}, ${count(report.distinct)} distinct: ${percent(report.hitRate)} would hit a cache with no limit or expiry.`,
    ...(ttl === null ? [] : [`Verdicts and savings assume a lifetime of ${duration(ttl)}.`]),
  ]
  const footer = [
    ...(sites.length > DETAILED
      ? [`Details are for the busiest ${DETAILED} of ${count(sites.length)} call sites. --html and --json show more.`]
      : []),
    ...files.flatMap((file) => [
      `${file.name}: ${describeFile(file)}`,
      ...file.problems.map(({ message }) => `  ${message}`),
    ]),
    ...notes,
  ]
  const paragraph = (lines: string[]) => lines.map(safeText).join('\n')
  return `${[paragraph(headline), overview, ...sites.slice(0, DETAILED).map(details).map(paragraph), paragraph(footer)].join('\n\n')}\n`
}

function details(site: Site): string[] {
  const curves =
    site.hits === 0
      ? {}
      : {
          'By lifetime': site.byLifetime.map(({ lifetime, hitRate }) => `${duration(lifetime)} ${percent(hitRate)}`),
          'By capacity': site.byCapacity.map(({ capacity, hitRate }) => `${count(capacity)} ${percent(hitRate)}`),
        }
  const lines = [
    ['Verdict', `${VERDICTS[site.economics.verdict]}. ${reasonOf(site.economics)}`],
    ...site.warnings.map(({ message }) => ['Warning', message]),
    ...Object.entries(curves).map(([label, curve]) => [label, curve.join(' · ')]),
    ...findingsOf(site),
    ...gainsOf(site).map(({ name, gain, examples }) => [
      'Normalising',
      `${name} ${points(gain)} points, merging ${examples[0]?.map((text) => `"${text}"`).join(' and ')}`,
    ]),
  ]
  return [
    site.name,
    ...lines.filter(([, text]) => text).map(([label = '', text]) => `  ${label.padEnd(LABEL_WIDTH)}${text}`),
  ]
}
