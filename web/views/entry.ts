import type { Validity } from '../../src/admin/validity.ts'
import type { Change } from '../../src/base/reasons.ts'
import type { Entry } from '../api.ts'
import { VALIDITY_TONES, validityBadge } from '../components/badges.ts'
import { reasonInWords } from '../components/breakdown.ts'
import { invalidateButton, type Reach } from '../components/invalidate.ts'
import { manifest } from '../components/manifest.ts'
import { block, card, code, columns, name, note, pageHead, time } from '../components/parts.ts'
import { loaded } from '../components/states.ts'
import { h } from '../dom.ts'
import { bytes, inWords, moment, shortKey } from '../format.ts'
import { lineage } from '../lineage/index.ts'
import { linkTo, ownerOf, runLink } from '../route.ts'
import { replyIn } from '../stored.ts'
import type { View } from '../view.ts'

const STANDINGS: Record<Validity, string> = {
  valid: 'Nothing that the store knows of has changed since it was made.',
  superseded: 'Its question was last answered under other versions. A caller with the old ones would still hit.',
  expired: 'Its lifetime has ended.',
  invalidated: 'It will not be served again.',
}

const MOST_ENTITIES = 20

export const entry: View = (context) =>
  loaded(async () => {
    const { api, route } = context
    const entry = await api.get(`entries/${encodeURIComponent(route.params.key ?? '')}`, ownerOf(route))
    const isDecision = entry.layer === 'decision'
    return [
      pageHead({
        back: { href: linkTo('entries'), label: 'Entries' },
        title: [name(entry.task, 200), validityBadge(entry.validity)],
        detail: [`${inWords(entry.layer)} entry `, code(shortKey(entry.key))],
        actions: [
          isDecision && h('a', { class: 'button', href: runLink(entry) }, 'Its ledger record'),
          invalidateButton(context, entry.owner.tenant, reachesOf(entry)),
        ],
      }),
      changes(entry),
      columns(
        manifest(entry, { Expires: entry.expiresAt ? time(entry.expiresAt) : 'Never', Size: bytes(entry.size) }),
        h('div', { class: 'stack contents' }, contents(entry)),
      ),
      lineage(context, entry.key),
    ]
  })

/** Its time is put as all the others on the page are. */
function inLocalTime({ message, reason, at }: Change): string {
  if (typeof message !== 'string') return reasonInWords(reason)
  return at === undefined ? message : message.replace(`at ${new Date(at).toJSON()}`, `on ${moment(at)}`)
}

function changes({ validity, changes }: Entry): HTMLElement {
  const items = changes.map((change) => h('li', {}, name(inLocalTime(change))))
  return h(
    'section',
    { class: `notice ${VALIDITY_TONES[validity]}`, 'aria-label': 'What changed' },
    h('p', {}, h('b', {}, STANDINGS[validity]), items.length > 0 && ' What changed:'),
    items.length > 0 && h('ul', {}, items),
  )
}

function contents({ withheld, layer, input, value, live, state, source }: Entry) {
  if (withheld) return card('Input and value', note('They are not shown once an entry has expired.'))
  const reply = layer === 'stream' && replyIn(value)
  const answer = state === 'absent' ? note('Absent, according to ', code(source), '.') : block('Value', reply || value)
  return [
    card(reply ? 'The provider’s reply' : 'Value', answer),
    live !== undefined && card('Policy, environment and approval', block('Live values', live)),
    card('Input', reply && note('A request is kept as its hashes, so the prompt is not here.'), block('Input', input)),
  ]
}

function reachesOf({ key, task, entities }: Entry): Reach[] {
  // A name that the API has cut short arrives as an object, and would name something else.
  const whole = entities.filter((entity) => typeof entity === 'string').slice(0, MOST_ENTITIES)
  return [
    { label: 'This entry', target: { key } },
    ...whole.map((entity) => ({ label: ['Every entry that depends on ', code(entity, 200)], target: { entity } })),
    { label: ['Every entry of ', code(task, 200)], target: { task } },
  ]
}
