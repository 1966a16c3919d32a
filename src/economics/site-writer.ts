/** Adds one process's tallies to a scope's records. */
import type { EconomicsEvent } from '../base/economics-events.ts'
import type { TaskEconomics } from '../engine/task.ts'
import type { Vault } from '../engine/vault.ts'
import { hashValue } from '../key/encode.ts'
import { addTally, SITE_PREFIX, type SiteRecord, type Tally } from './site-record.ts'
import { LONGEST_KEPT } from './windows.ts'

/** Names can come from request headers. Past this many in a scope, those that no task defines are counted together. */
export const MOST_SITES = 200
export const OTHER_SITE = '(other)'

export async function writeTallies(
  vault: Vault,
  tallies: ReadonlyMap<string, Tally>,
  economicsOf: (task: string) => TaskEconomics | undefined,
): Promise<void> {
  const { engine, scope } = vault
  const retention = Math.min(engine.retentionOf(scope), LONGEST_KEPT)
  if (retention === 0) return

  async function write(task: string, tally: Tally, mayCreate: boolean): Promise<boolean> {
    const heading = {
      tenant: scope.tenant,
      task,
      retention,
      economics: economicsOf(task),
      updatedAt: engine.host.now(),
    }
    let events: EconomicsEvent[] = []
    const change = (stored: SiteRecord | undefined) => {
      if (stored === undefined && !mayCreate) return undefined
      const added = addTally(stored, heading, tally)
      events = added.events
      return added.record
    }
    const record = await vault.update(SITE_PREFIX + hashValue(task).slice(0, 32), change, { lifetime: retention })
    if (record) for (const event of events) engine.events.emit(event)
    return record !== undefined
  }

  const unknown: [string, Tally][] = []
  await Promise.all(
    [...tallies].map(async ([task, tally]) => {
      if (!(await write(task, tally, engine.tasks.has(task)))) unknown.push([task, tally])
    }),
  )
  if (unknown.length === 0) return
  let sites = 0
  for await (const _ of engine.store.authority.list(scope.id, SITE_PREFIX)) sites++
  for (const [task, tally] of unknown) await write(sites++ < MOST_SITES ? task : OTHER_SITE, tally, true)
}
