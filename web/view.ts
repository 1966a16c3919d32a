import type { Api, Me } from './api.ts'
import type { Child } from './dom.ts'
import { type Route, scopeOf } from './route.ts'

export interface Context {
  readonly api: Api
  readonly me: Me
  readonly route: Route
  /** Aborted when the view leaves the screen. */
  readonly signal: AbortSignal
  reload(): void
}

export type View = (context: Context) => Child

/** Whether a list can hold several tenants' items, and so has to say whose each is. */
export const spansTenants = ({ me, route }: Context) =>
  me.role === 'operator' && !Object.values(scopeOf(route)).some(Boolean)
