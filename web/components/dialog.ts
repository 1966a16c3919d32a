import { type Child, h } from '../dom.ts'

/** The browser keeps the focus inside it, closes it on Escape, and then gives the focus back. */
export function openDialog(title: string, ...children: Child[]): HTMLDialogElement {
  const dialog = h('dialog', { 'aria-label': title, closedby: 'any' }, h('h2', {}, title), children)
  dialog.addEventListener('close', () => dialog.remove())
  document.body.append(dialog)
  dialog.showModal()
  return dialog
}
