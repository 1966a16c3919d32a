/** Refuses a store that is malformed, or that cannot keep the promises for what is asked of it. */
import { SameworldError } from '../base/errors.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Store } from './types.ts'

const METHODS = {
  entries: ['get', 'set', 'delete'],
  authority: ['clock', 'create', 'mark', 'prune', 'reset', 'scopes', 'secret', 'rewrap', 'get', 'swap', 'list'],
  artifacts: ['get', 'put', 'delete', 'list'],
} as const

const SHAPE = 'a preset such as memory() or disk(dir), or { entries, authority, artifacts }'

export function checkRoles(store: Store): void {
  checkOption(isObject(store), 'store', SHAPE)
  checkOption(!('then' in store), 'store', `${SHAPE}, not a promise: await it first`)
  // A preset may carry helpers of its own, so only members that look like roles can be misspelt ones.
  const roleLike = Object.entries(store).filter(([, member]) => isObject(member) && 'get' in member)
  checkOptions(Object.fromEntries(roleLike), Object.keys(METHODS), 'store')
  checkOption(store.entries !== undefined && store.authority !== undefined, 'store', SHAPE)

  checkRole(store.entries, 'entries')
  checkOption(
    ['local', 'eventual', 'immediate'].includes(store.entries.visibility),
    'store.entries.visibility',
    "'local', 'eventual' or 'immediate'",
  )
  checkRole(store.authority, 'authority')
  checkOption(typeof store.authority.lossy === 'boolean', 'store.authority.lossy', 'true or false')
  checkOption(typeof store.authority.durable === 'boolean', 'store.authority.durable', 'true or false')
  if (store.artifacts === undefined) return
  checkRole(store.artifacts, 'artifacts')
  checkOption(typeof store.artifacts.durable === 'boolean', 'store.artifacts.durable', 'true or false')
}

function checkRole(role: unknown, slot: keyof typeof METHODS): void {
  checkOption(isObject(role), `store.${slot}`, `a store for that role, such as memory().${slot}`)
  checkOption(!(slot in role), `store.${slot}`, `one role, not a whole preset: add .${slot} to it`)
  const missing = METHODS[slot].filter((method) => typeof role[method] !== 'function')
  if (slot === 'authority' && missing.length > 0) {
    throw new SameworldError(
      'unsafe_store',
      `${typeof role.name === 'string' ? `The ${role.name} store given` : 'What was given'} cannot be the authority. ` +
        'Every read of an authority must see all earlier invalidations, and it needs atomic updates; without them an ' +
        'invalidated answer could be served. Use the authority of postgres(), redis(), disk() or a Durable Object.',
    )
  }
  checkOption(missing.length === 0, `store.${slot}`, `a store for that role, but it lacks ${missing.join(', ')}`)
}

export function checkPairing({ artifacts, authority }: Store): void {
  if (!artifacts?.durable || (authority.durable && !authority.lossy)) return
  throw new SameworldError(
    'unsafe_store',
    `Artifacts in ${artifacts.name} are sealed with keys that the authority holds, and the ${authority.name} authority ` +
      `${authority.lossy ? 'can lose acknowledged writes' : 'ends with the process'}, which would leave them ` +
      'unreadable. Use the authority of postgres(), disk() or a Durable Object.',
  )
}

export function checkKeepsWrites({ authority }: Store, subject: string): void {
  if (!authority.lossy) return
  throw new SameworldError(
    'unsafe_store',
    `${subject} needs an authority that keeps what it acknowledged, and ${authority.name} can lose it. ` +
      'Take the authority from disk(), postgres() or a Durable Object.',
  )
}

function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null
}
