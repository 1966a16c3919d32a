// Sends invalidations and erasures, and tells the model what each one names and when it was acknowledged.
import type { Invalidation, Who } from './facts.ts'
import type { Target } from './schedule.ts'
import type { Site } from './site.ts'

type Sent = Pick<Invalidation, 'name' | 'tenant' | 'names'>

/** With no caller, it is the operator's. */
export async function invalidate(site: Site, caller: { context: Who } | undefined, target: Target): Promise<void> {
  const { cache, model } = site
  let given: object = target
  let names: Invalidation['names'] = () => true
  if ('entity' in target) names = ({ entity }) => entity === target.entity
  if ('task' in target) names = ({ task }) => task.name === target.task
  if ('key' in target) {
    const [key, asked] = [...model.keys][target.key % model.keys.size] ?? []
    if (key === undefined) return
    given = { key }
    names = ({ question }) => question === asked
  }
  const name = `${caller ? 'invalidate' : 'admin.invalidate'} ${Object.keys(target)}`
  const send = () => (caller ? cache.invalidate(caller, given) : cache.admin.invalidate(given))
  await record(site, { name, tenant: caller?.context.tenant, names }, send)
}

export function erase(site: Site, tenant: string): Promise<void> {
  return record(site, { name: 'erase', tenant, names: () => true }, () => site.cache.admin.erase(tenant))
}

async function record(site: Site, { name, tenant, names }: Sent, send: () => Promise<void>): Promise<void> {
  const { model } = site
  const invalidation: Invalidation = { name, place: site, tenant, names, issued: model.now() }
  model.invalidations.push(invalidation)
  try {
    await send()
    invalidation.acknowledged = { at: model.now(), time: model.time }
    model.reach(name)
    model.story?.push(`${name} is acknowledged`)
  } catch (error: any) {
    if (error.code === 'shared_target') return model.reach('shared target refused')
    model.reach('invalidation rejected')
    if (!model.hasStoreTrouble) model.violate('Fails the right way', `${name} failed with no cause`, error.stack)
  }
}
