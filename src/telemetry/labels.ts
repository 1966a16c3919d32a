import type { CacheEvent } from '../base/events.ts'
import { checkOption } from '../base/options.ts'
import { isTheTenants } from '../economics/tally.ts'

export type Labels = Readonly<Record<string, string>>

export interface LabelOptions {
  /**
   * How many pairs of tenant and task get labels of their own: 100 by default. Later ones are counted under the tenant
   * `(other)`, and after as many again, under the task `(other)` too.
   */
  readonly maxSites?: number | undefined
}

const OTHER = '(other)'
const LONGEST_NAME = 128

export const clipped = (name: string): string => (name.length > LONGEST_NAME ? `${name.slice(0, LONGEST_NAME)}…` : name)

/** Bounds the labels whose values come from outside. Each series costs memory here and in whatever stores it. */
export class SiteLabels {
  readonly #most: number
  readonly #named = new Map<string, Labels>()
  readonly #pooled = new Map<string, Labels>()

  constructor({ maxSites = 100 }: LabelOptions) {
    checkOption(Number.isInteger(maxSites) && maxSites > 0, 'maxSites', 'a whole number above 0')
    this.#most = maxSites
  }

  /** An event with no tenant or no task has `''` for it. */
  of(event: CacheEvent): Labels {
    const tenant = clipped(event.tenant ?? '')
    const task = clipped('task' in event ? event.task : '')
    const mayEnter = event.type !== 'lookup' || isTheTenants(event)
    return (
      this.#find(this.#named, { tenant, task }, mayEnter) ??
      this.#find(this.#pooled, { tenant: OTHER, task }, mayEnter) ?? { tenant: OTHER, task: OTHER }
    )
  }

  /** Frees an erased tenant's places. */
  forget(tenant: string): void {
    for (const [id, labels] of this.#named) if (labels.tenant === clipped(tenant)) this.#named.delete(id)
  }

  #find(known: Map<string, Labels>, site: { tenant: string; task: string }, mayEnter: boolean): Labels | undefined {
    const id = `${site.tenant.length} ${site.tenant}${site.task}`
    if (mayEnter && known.size < this.#most && !known.has(id)) known.set(id, site)
    return known.get(id)
  }
}
