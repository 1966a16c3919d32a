import type { LineageStep } from '../../src/admin/lineage.ts'
import type { Me } from '../api.ts'
import { costOf, pairs } from '../components/manifest.ts'
import { block, code, columns, facts, muted, name, note, time } from '../components/parts.ts'
import { type Child, h } from '../dom.ts'
import { bytes, elapsed, inWords } from '../format.ts'
import { entryLink } from '../route.ts'
import type { GraphNode, Subject } from './graph.ts'

export const detailsOf = ({ title, subject }: GraphNode, me: Me): Child => [
  h('h3', {}, name(title, 200)),
  columns(facts(factsOf(subject, me)), subject.kind === 'run' && inputOf(subject.step)),
]

const inputOf = ({ input, inputOmitted }: LineageStep) =>
  h('div', {}, note('Input'), inputOmitted ? 'No longer kept' : block('Input of the step', input))

function factsOf(subject: Subject, me: Me): Record<string, Child> {
  switch (subject.kind) {
    case 'run': {
      const { step } = subject
      const mayOpen = step.status === 'complete' && (me.role === 'operator' || step.owner.tenant !== undefined)
      return {
        Run: `${inWords(step.layer)}, ${step.status}${step.owner.shared ? ', shared' : ''}`,
        Produced: [time(step.producedAt), muted(` in ${elapsed(step.durationMs)}`)],
        Cost: costOf(step),
        Versions: pairs(step.versions),
        Entry: mayOpen && h('a', { href: entryLink(step) }, 'Open its entry'),
      }
    }
    case 'artifact': {
      const { ref, available } = subject
      return {
        Artifact: available === undefined ? undefined : available ? 'In the store' : 'No longer kept',
        Size: bytes(ref.size),
        'Media type': ref.mediaType && name(ref.mediaType),
        'Access labels': ref.access?.length > 0 && name(ref.access),
        'SHA-256': code(ref.sha256),
        Id: code(ref.id),
      }
    }
    case 'source':
      return { Evidence: block('Evidence', subject.evidence) }
    case 'more':
      return {}
  }
}
