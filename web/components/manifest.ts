/** What a run was keyed by, and what it depended on. */
import type { Provenance } from '../../src/base/provenance.ts'
import type { Cut } from '../api.ts'
import { type Child, h } from '../dom.ts'
import { count, elapsed, inWords, money } from '../format.ts'
import { siteLink } from '../route.ts'
import { asLine } from '../stored.ts'
import { card, code, facts, muted, name, time } from './parts.ts'

export const costOf = ({ cost }: Provenance) => (cost ? money(cost.usd) : muted('Unpriced'))

export function pairs(members: Readonly<Record<string, unknown>> = {}): Child {
  const rows = Object.entries(members).map(([label, value]) => [muted(name(label)), code(value)])
  return rows.length > 0 && h('div', { class: 'pairs' }, rows)
}

function chips(items: readonly unknown[], omitted = 0): Child {
  const all = [items.map((item) => code(asLine(item))), omitted > 0 && muted(`and ${count(omitted)} more`)]
  return items.length > 0 && h('div', { class: 'chips' }, all)
}

export function manifest(run: Cut<Provenance>, others: Record<string, Child> = {}): HTMLElement {
  const { owner, omitted } = run
  return card(
    'Manifest',
    facts({
      'Call site': h('a', { href: siteLink(run.task, owner.tenant) }, name(run.task)),
      Layer: inWords(run.layer),
      Tenant: owner.tenant && name(owner.tenant),
      'Shared because': owner.shared && name(owner.shared),
      'Varies by': pairs(owner.varyBy),
      Sample: run.sample !== undefined && String(run.sample),
      Versions: pairs(run.versions),
      Entities: chips(run.entities, omitted?.entities),
      'Access labels': chips(run.access, omitted?.access),
      Produced: [time(run.producedAt), muted(` in ${elapsed(run.durationMs)}`)],
      Cost: costOf(run),
      ...others,
      Key: code(run.key),
      'Input hash': code(run.inputHash),
      'Run id': code(run.id),
    }),
  )
}
