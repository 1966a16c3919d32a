import assert from 'node:assert'
import { type Duration, parseDuration } from '../base/duration.ts'
import type { MaybePromise } from '../base/maybe.ts'
import { checkOption, checkOptions } from '../base/options.ts'
import type { Store } from '../stores/types.ts'
import { artifactCases } from './artifact-cases.ts'
import { clockCases } from './clock-cases.ts'
import { entryCases } from './entry-cases.ts'
import { type Cases, collect, forAll, freshScope, pause, type RoleName } from './fixture.ts'
import { recordCases } from './record-cases.ts'
import { storeCases } from './store-cases.ts'

export type * from '../stores/types.ts'

export interface ConformanceOptions {
  /** Leaves out the cases for other roles, and fails if one of these is missing. By default a missing role passes. */
  readonly roles?: readonly RoleName[] | undefined
  /** Every call of `open` reaches the same data, as connections to one server do. Races then run across two handles. */
  readonly shared?: boolean | undefined
  /** How long an `eventual` entry store may take to show a write. Default: 90 seconds. */
  readonly settlesWithin?: Duration | undefined
}

export interface ConformanceCase {
  readonly name: string
  /** Rejects when the store breaks the rule. */
  run(): Promise<void>
}

type Open = () => MaybePromise<Partial<Store>>

const ROLES: readonly RoleName[] = ['entries', 'artifacts', 'authority']

/**
 * The rules that a store must keep, as cases for any test runner. Each case calls `open`, works in random scopes of its
 * own, removes what it wrote and closes the store.
 */
export function storeConformance(open: Open, options: ConformanceOptions = {}): ConformanceCase[] {
  checkOption(typeof open === 'function', 'The first argument of storeConformance()', 'a function that opens the store')
  checkOptions(options, ['roles', 'shared', 'settlesWithin'], 'storeConformance()')
  const { roles = ROLES, shared = false } = options
  const known = Array.isArray(roles) && roles.length > 0 && roles.every((role) => ROLES.includes(role))
  checkOption(known, 'roles', `a list of one or more of: ${ROLES.join(', ')}`)
  const settlesWithin = parseDuration(options.settlesWithin ?? '90s', 'settlesWithin')

  const casesOf = <Name extends RoleName>(role: Name, cases: Cases<NonNullable<Store[Name]>>): ConformanceCase[] =>
    Object.entries(roles.includes(role) ? cases : {}).map(([rule, check]) => ({
      name: `${role}: ${rule}`,
      run: () =>
        withHandles(open, async (reopen, scope, other) => {
          const first = await reopen()
          const store = first[role]
          if (!store) return assert.ok(!options.roles, `open() gave no ${role}`)
          const visibility = role === 'entries' ? first.entries?.visibility : 'immediate'
          const peer = (shared && visibility !== 'local' && (await reopen())[role]) || store
          const eventually = (attempt: () => Promise<void>) =>
            retry(attempt, visibility === 'eventual' ? settlesWithin : 0)
          await check({ store, peer, scope, other, eventually } as Parameters<typeof check>[0])
        }),
    }))

  return [
    ...casesOf('entries', entryCases),
    ...casesOf('artifacts', artifactCases),
    ...casesOf('authority', { ...clockCases, ...recordCases }),
    ...Object.entries(storeCases).map(([rule, check]) => ({
      name: `store: ${rule}`,
      run: () => withHandles(open, (reopen, scope) => check({ open: reopen, close, scope, shared })),
    })),
  ]
}

/** Runs one case, then clears its scopes and closes what it opened. */
async function withHandles(
  open: Open,
  run: (reopen: () => Promise<Partial<Store>>, scope: string, other: string) => Promise<void>,
): Promise<void> {
  const scope = freshScope()
  const scopes = [scope, `${scope}a`] as const
  const handles: Partial<Store>[] = []
  const reopen = async () => {
    const handle = await open()
    assert.ok(
      ROLES.some((role) => handle?.[role]),
      `open() must give an object with one of: ${ROLES.join(', ')}`,
    )
    handles.push(handle)
    return handle
  }
  try {
    await run(reopen, ...scopes)
  } finally {
    // A failure to tidy up must not hide the case's own verdict.
    await Promise.allSettled(scopes.map((each) => clear(handles.at(-1) ?? {}, each)))
    await Promise.allSettled(handles.map(close))
  }
}

async function clear({ entries, artifacts, authority }: Partial<Store>, scope: string): Promise<void> {
  await authority?.reset(scope)
  for (const role of [entries, artifacts]) {
    if (role?.list) await forAll(await collect(role.list(scope, '')), ({ name }) => role.delete(scope, name))
  }
}

async function close(handle: Partial<Store>): Promise<void> {
  for (const role of ROLES) await handle[role]?.close?.()
}

async function retry(attempt: () => Promise<void>, within: number): Promise<void> {
  for (const end = Date.now() + within; Date.now() < end; await pause(100)) {
    if (
      await attempt().then(
        () => true,
        () => false,
      )
    )
      return
  }
  await attempt()
}
