import { statusBadge } from '../components/badges.ts'
import { reasonInWords } from '../components/breakdown.ts'
import { manifest } from '../components/manifest.ts'
import { block, card, code, columns, name, notice, pageHead, time } from '../components/parts.ts'
import { empty, loaded } from '../components/states.ts'
import { h } from '../dom.ts'
import { inWords } from '../format.ts'
import { lineage } from '../lineage/index.ts'
import { entryLink, linkTo, ownerOf } from '../route.ts'
import type { View } from '../view.ts'

export const run: View = (context) =>
  loaded(async () => {
    const { api, route } = context
    const { id } = route.params
    const [run] = id ? (await api.get('ledger', { ...ownerOf(route), id })).items : []
    if (run === undefined) return empty('Not found', 'The ledger has no such record, or its retention has ended.')
    const { reason, source, input, live, value, error, retainedUntil } = run
    const isDecision = run.layer === 'decision'
    return [
      pageHead({
        back: { href: linkTo('ledger'), label: 'Ledger' },
        title: [name(run.task, 200), statusBadge(run.status)],
        detail: [isDecision ? 'Decision of ' : `${inWords(run.layer)} run of `, time(run.producedAt)],
        actions: !reason && h('a', { class: 'button', href: entryLink(run) }, 'Its entry'),
      }),
      reason &&
        notice(
          'warn',
          h('b', {}, 'Not stored for reuse. '),
          reasonInWords(reason),
          source && [': ', code(source)],
          '.',
        ),
      columns(
        manifest(run, { 'Kept until': Number.isFinite(retainedUntil) && time(retainedUntil as number) }),
        h(
          'div',
          { class: 'stack contents' },
          value !== undefined && card(isDecision ? 'Decision' : 'What was found', block('Value', value)),
          error !== undefined && card('Error', block('Error', error)),
          live !== undefined && card('Policy, environment and approval', block('Live values', live)),
          card('Input', block('Input', input)),
        ),
      ),
      lineage(context, run.id),
    ]
  })
