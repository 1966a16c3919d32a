// Findings in words, the same in the terminal and on the page.

import { count, dollars, percent, plural } from '../base/figures.ts'
import type { Assessment, Interval } from '../economics/index.ts'
import type { FileReport, PrefixUse, Site } from './report.ts'

/** The rule's reason, and the flag that would settle it. */
export function reasonOf({ reason, verdict, decidedBy }: Assessment): string {
  const flags = { callCost: '--call-cost', staleCost: '--stale-cost', staleRate: '--stale-rate' } as Record<
    string,
    string
  >
  const flag = verdict === 'not_enough_data' && flags[decidedBy]
  return flag ? `${reason} Give it with ${flag}.` : reason
}

const range = ({ low, high }: Interval) => `${percent(low)} to ${percent(high)}`

const prefixUse = ({ tokenReuse, saving }: PrefixUse, of = ' of input tokens') =>
  `${percent(tokenReuse)}${of}${saving === null ? '' : ` (${dollars(saving)})`}`

/** What else a site's log shows, as label and text. */
export function findingsOf(site: Site): [string, string][] {
  const { economics, comparisons, prefix, blocks, joined } = site
  const { netSaving, staleRate } = economics
  const findings: [string, string][] = []
  const add = (label: string, text: string) => findings.push([label, text])
  if (netSaving.value !== null && netSaving.low !== null) {
    const [value, low, high] = [netSaving.value, netSaving.low, netSaving.high].map((each) =>
      dollars(each && each * site.requests),
    )
    add('Net saving', `${value} over this log (${low} to ${high})`)
  }
  if (comparisons && staleRate && staleRate.low < staleRate.high) {
    const chance = comparisons.freshPairs
      ? `${count(comparisons.freshDiffered ?? 0)} of ${plural(comparisons.freshPairs, 'fresh pair')} differed by chance`
      : 'no fresh pairs show how much of it is chance'
    add('Stale', `${percent(staleRate.value)} of hits (${range(staleRate)}); ${chance}`)
  }
  if (site.tenants > 1 && site.sharedHitRate > 0) {
    add(
      'Tenants',
      `${count(site.tenants)}; h is ${percent(site.hitRate)} kept apart, ${percent(site.sharedHitRate)} shared`,
    )
  }
  if (site.variety.hits > 0) {
    const without = percent((site.hits - site.variety.hits) / site.requests)
    add(
      'Variety',
      `${count(site.variety.requests)} ask for it; cachedFetch passes them through unless cacheVariety is set, and h is then ${without}`,
    )
  }
  if (joined) add('Single flight', `saves ${plural(joined, 'call')} made while the same one was running`)
  if (prefix?.instead.tokenReuse === 0)
    add('Prefix cache', 'would read nothing: prompts share too little, or come too far apart')
  else if (prefix) {
    const sample = prefix.requests < site.requests ? `, over ${plural(prefix.requests, 'request')}` : ''
    add(
      'Prefix cache',
      `reads ${prefixUse(prefix.instead)} alone, ${prefixUse(prefix.asWell, '')} behind this cache${sample}`,
    )
  }
  if (blocks) {
    const sample = blocks.requests < site.requests ? `, over the first ${plural(blocks.requests, 'request')}` : ''
    add('Prefix reuse', `${percent(blocks.tokenReuse)} of tokens, ${percent(blocks.blockReuse)} of blocks${sample}`)
  }
  const unstored = Object.entries({ failed: site.failed, ...site.passedThrough }).filter(([, calls]) => calls > 0)
  if (unstored.length > 0) {
    add('Not stored', unstored.map(([why, calls]) => `${count(calls)} ${why.replace('_', ' ')}`).join(', '))
  }
  return findings
}

/** The normalisations that gain anything. All together are shown only where they beat the best one. */
export function gainsOf({ normalization: { gains } }: Site): Site['normalization']['gains'] {
  const isBest = (gain: number) => gains.every((other) => other.name === 'all' || other.gain < gain)
  return gains.filter(({ name, gain }) => gain > 0 && (name !== 'all' || isBest(gain)))
}

export function describeFile({ format, requests, fields }: FileReport): string {
  const shown = {
    input: 'input',
    setting: 'with',
    url: 'address',
    task: 'call site',
    tenant: 'tenant',
    user: 'user',
    time: 'time',
    output: 'answer',
    unused: 'not keyed',
  }
  const parts = Object.entries(shown).flatMap(([use, label]) =>
    fields[use] ? `${label}: ${fields[use].toSorted().join(', ')}` : [],
  )
  return [`${format}, ${plural(requests, 'request')}`, ...parts].join('; ')
}
