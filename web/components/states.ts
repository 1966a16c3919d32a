/** What stands in for content that is on its way, missing, or out of reach. */

import { messageOf } from '../../src/base/errors.ts'
import { ApiError } from '../api.ts'
import { type Child, fill, h } from '../dom.ts'
import { button } from './parts.ts'

export const skeleton = () =>
  h('div', { class: 'skeleton', role: 'status', 'aria-label': 'Loading' }, h('span'), h('span'), h('span'))

export const empty = (title: string, ...advice: Child[]) =>
  h('div', { class: 'empty' }, h('h2', {}, title), h('p', {}, advice))

export function failure(error: unknown, retry: () => void): HTMLElement {
  const title = error instanceof ApiError && error.status === 404 ? 'Not found' : 'This could not be loaded'
  return h(
    'div',
    { class: 'empty', role: 'alert' },
    h('h2', {}, title),
    h('p', {}, messageOf(error)),
    button('Try again', retry),
  )
}

/** A place for what `load` gives, with the wait and any failure shown there. */
export function loaded(load: () => Promise<Child>): HTMLElement {
  const place = h('div', { class: 'stack', tabindex: -1 })
  async function attempt() {
    if (place.contains(document.activeElement)) place.focus()
    fill(place, skeleton())
    fill(place, await load().catch((error) => failure(error, attempt)))
  }
  attempt()
  return place
}
