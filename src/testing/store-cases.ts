import assert from 'node:assert'
import { HOUR } from '../base/time.ts'
import type { Store } from '../stores/types.ts'
import { text, textOf } from './fixture.ts'

interface Handles {
  open(): Promise<Partial<Store>>
  close(handle: Partial<Store>): Promise<void>
  readonly scope: string
  readonly shared: boolean
}

/** Writes under one name in every role that is there. */
async function fill({ entries, artifacts, authority }: Partial<Store>, scope: string): Promise<void> {
  await authority?.create(scope, 'secret')
  await authority?.mark(scope, ['a'])
  await authority?.swap(scope, 'a', undefined, text('record'), { durable: true })
  await artifacts?.put(scope, 'a', text('part'))
  await entries?.set(scope, 'a', { bytes: () => text('entry'), size: 5, cost: 0.001, lifetime: HOUR })
}

async function assertFilled({ artifacts, authority }: Partial<Store>, scope: string): Promise<void> {
  if (artifacts) assert.strictEqual(textOf(await artifacts.get(scope, 'a')), 'part')
  if (!authority) return
  assert.strictEqual(textOf(await authority.get(scope, 'a')), 'record')
  assert.strictEqual((await authority.clock(scope, ['a']))?.marks[0]?.revision, 1)
  assert.strictEqual((await authority.secret(scope))?.secret, 'secret')
}

/** The rules that span roles and handles. */
export const storeCases: Record<string, (handles: Handles) => Promise<void>> = {
  async 'roles do not share names'({ open, scope }) {
    const store = await open()
    await fill(store, scope)
    await store.entries?.delete(scope, 'a')
    await assertFilled(store, scope)
  },

  async 'close may be called twice, and what is durable outlives it'({ open, close, scope, shared }) {
    const first = await open()
    await fill(first, scope)
    if (!shared) await Promise.all([first.authority?.reset(scope), first.artifacts?.delete(scope, 'a')])
    const epoch = (await first.authority?.clock(scope, []))?.epoch
    await close(first)
    await close(first)
    if (!shared) return
    const { artifacts, authority } = await open()
    if (artifacts?.durable) await assertFilled({ artifacts }, scope)
    if (!authority?.durable) return
    await assertFilled({ authority }, scope)
    assert.strictEqual((await authority.clock(scope, []))?.epoch, epoch)
  },

  async 'closing one handle leaves another working'({ open, close, scope, shared }) {
    const [first, second] = [await open(), await open()]
    if (shared) await fill(first, scope)
    await close(first)
    if (!shared) await fill(second, scope)
    await assertFilled(second, scope)
  },
}
