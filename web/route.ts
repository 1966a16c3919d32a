/** The address's fragment says what is shown, so every view has a link and the server needs one route. */
import { type Query, searchOf } from './api.ts'

export interface Route {
  readonly page: string
  readonly params: Readonly<Record<string, string | undefined>>
}

export function currentRoute(): Route {
  const [, page = '', search = ''] = /^#\/([^?]*)(.*)$/s.exec(location.hash) ?? []
  return { page, params: Object.fromEntries(new URLSearchParams(search)) }
}

/** The chosen tenant and period go along, unless `params` says otherwise. */
export function linkTo(page: string, params: Query = {}): string {
  const { tenant, shared, period } = currentRoute().params
  return `#/${page}${searchOf({ tenant, shared, period, ...params })}`
}

export function changeParams(changes: Query): void {
  const { page, params } = currentRoute()
  location.hash = linkTo(page, { ...params, ...changes })
}

/** Whose data the lists show. Empty for all that the token reaches. */
export const scopeOf = ({ params: { tenant, shared } }: Route): Query => ({ tenant, shared })

/** A link to one item names its `owner`, unless it is shared. */
export const ownerOf = ({ params: { owner } }: Route): Query => (owner ? { tenant: owner } : { shared: 'true' })

interface Owned {
  readonly owner: { readonly tenant?: string }
}

export const siteLink = (task: string, owner: string | null | undefined) =>
  linkTo('site', { task, owner: owner ?? undefined })
export const entryLink = ({ key, owner }: Owned & { key: string }) => linkTo('entry', { key, owner: owner.tenant })
export const runLink = ({ id, owner }: Owned & { id: string }) => linkTo('run', { id, owner: owner.tenant })
