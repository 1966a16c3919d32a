import { messageOf } from '../../src/base/errors.ts'
import type { Target } from '../api.ts'
import { type Child, fill, form, h } from '../dom.ts'
import type { Context } from '../view.ts'
import { openDialog } from './dialog.ts'
import { button, name } from './parts.ts'

export interface Reach {
  readonly label: Child
  readonly target: Target
}

/** Asks first, saying how far it reaches. With no tenant, that is the shared entries and every tenant's. */
export function invalidateButton(context: Context, tenant: string | undefined, reaches: readonly Reach[]): HTMLElement {
  return button('Invalidate…', () => confirm(context, tenant, reaches), 'danger')
}

function confirm({ api, signal, reload }: Context, tenant: string | undefined, reaches: readonly Reach[]): void {
  let [chosen] = reaches
  let isSending = false
  const problem = h('p', { class: 'problem', role: 'alert' })
  const cancel = button('Cancel', () => dialog.close())
  const choices = reaches.map((reach) => {
    const radio = h('input', { type: 'radio', name: 'reach', checked: reach === chosen })
    radio.addEventListener('change', () => {
      chosen = reach
    })
    return h('label', {}, radio, h('span', {}, reach.label))
  })

  async function send(): Promise<void> {
    if (chosen === undefined || isSending) return
    isSending = true
    try {
      await api.invalidate(chosen.target, tenant)
      if (!signal.aborted) reload()
      announce('Invalidated. The next call computes afresh.')
    } catch (error) {
      fill(problem, messageOf(error))
    }
    isSending = false
  }

  const where = tenant === undefined ? h('b', {}, 'every tenant') : ['tenant ', h('b', {}, name(tenant))]
  const dialog = openDialog(
    'Invalidate?',
    form(
      { class: 'stack' },
      send,
      h('div', { class: 'reaches', role: 'radiogroup', 'aria-label': 'What to invalidate' }, choices),
      h('p', {}, 'In ', where, ', these answers and all built on them will be computed again. This cannot be undone.'),
      problem,
      h('footer', {}, cancel, h('button', { class: 'button danger solid' }, 'Invalidate')),
    ),
  )
  cancel.focus()
}

function announce(message: string): void {
  const toast = h('p', { class: 'toast', role: 'alert', on: { animationend: () => toast.remove() } }, message)
  document.body.append(toast)
}
