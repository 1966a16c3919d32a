import type { Site } from '../../src/economics/sites.ts'
import { ApiError } from '../api.ts'
import { missReasons, outcomes } from '../components/breakdown.ts'
import { periodPicker, sinceOf } from '../components/filters.ts'
import { invalidateButton } from '../components/invalidate.ts'
import { card, code, columns, facts, muted, name, note, notice, pageHead, time } from '../components/parts.ts'
import { rule } from '../components/rule.ts'
import { savings } from '../components/savings.ts'
import { empty, loaded } from '../components/states.ts'
import { trends } from '../components/trends.ts'
import { type Child, h } from '../dom.ts'
import { count, inWords, money, percent, plural } from '../format.ts'
import { linkTo, ownerOf } from '../route.ts'
import type { Context, View } from '../view.ts'

export const site: View = (context) => {
  const { route } = context
  const { task = '', owner } = route.params
  const itsEntries = linkTo('entries', { task, tenant: undefined, shared: undefined, ...ownerOf(route) })
  return [
    pageHead({
      back: { href: linkTo('sites'), label: 'Call sites' },
      title: name(task, 200),
      detail: owner ? ['Tenant ', name(owner, 200)] : 'Shared by all tenants',
      actions: [
        periodPicker(route),
        h('a', { class: 'button', href: itsEntries }, 'Its entries'),
        invalidateButton(context, owner, [{ label: ['Every entry of ', code(task, 200)], target: { task } }]),
      ],
    }),
    loaded(() => content(context, task)),
  ]
}

async function content({ api, route, signal }: Context, task: string): Promise<Child> {
  const since = sinceOf(route)
  const site = await api.get('site', { ...ownerOf(route), task, since }).catch((error) => {
    if (since === undefined || !(error instanceof ApiError && error.status === 404)) throw error
  })
  if (site === undefined) {
    const always = h('a', { href: linkTo('site', { ...route.params, period: 'all' }) }, 'Show all time')
    return empty('No calls in this period', always)
  }
  const { totals, drifts } = site
  const drift = drifts.at(-1)
  return [
    drift &&
      notice('warn', h('b', {}, `The hit rate fell from ${percent(drift.before)} to ${percent(drift.now)}. `), [
        'Seen on ',
        time(drift.at),
        '. The verdict counts h from the fall.',
      ]),
    savings(totals),
    rule(site.terms),
    trends(site.windows, totals, signal),
    columns(outcomes(totals), missReasons(totals)),
    (totals.prefixCalls > 0 || site.prefixBreaks.length > 0) && prefix(site),
  ]
}

function prefix({ totals, prefixBreaks }: Site): HTMLElement {
  const diagnoses = prefixBreaks.toReversed().map(({ cause, path, message, at, lostTokens, lostUsd }) => {
    const loss = `${plural(lostTokens, 'token')} lost on one call (${lostUsd === null ? 'unpriced' : money(lostUsd)})`
    return h(
      'li',
      {},
      h('p', {}, h('b', {}, inWords(cause)), ' in ', code(path)),
      h('p', {}, name(message)),
      h('p', {}, muted(time(at), ` · ${loss}`)),
    )
  })
  const tokens = {
    'Calls to the provider': count(totals.prefixCalls),
    'Input tokens': count(totals.prefixInputTokens),
    'Read from its cache': count(totals.prefixReadTokens),
    'Written to its cache': count(totals.prefixWrittenTokens),
  }
  return card(
    'Prefix diagnoses',
    columns(
      diagnoses.length > 0
        ? h('ul', { class: 'findings' }, diagnoses)
        : note('Nothing has kept breaking the start of these prompts, which is what the provider’s cache reuses.'),
      facts(tokens, 'figures'),
    ),
  )
}
