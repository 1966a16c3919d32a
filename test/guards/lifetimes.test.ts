import assert from 'node:assert/strict'
import { absent } from 'sameworld'
import { test } from 'vitest'
import { down, hold, is, rejectsWith } from '../promises/world.ts'
import { counting, Rig, START } from './rig.ts'

const DAY = 86_400_000
const nothing = () => absent({ source: 's' })

test.each([
  [{}, undefined, [undefined, undefined]],
  [{ ttl: 100, staleFor: 20 }, undefined, [120, 120 + DAY]],
  [{ ttl: 100, staleFor: 20 }, 110, [110, 110]],
])('an entry and its pointer take space for as long as they are of use', async (options, retention, lifetimes) => {
  const w = new Rig()
  const writes = w.spy('entries.set')
  await w.task(counting, options, w.process({ retention: () => retention }))(w.a, 1)
  assert.deepEqual(
    writes.map(([, , write]) => write.lifetime),
    lifetimes,
  )
})

test("an entry's worth is its price and its time, and its pointer's is twice as much for each byte", async () => {
  const w = new Rig()
  const writes = w.spy('entries.set')
  await w.task((_, run) => run.cost({ usd: 0.5 }) ?? w.time.pass(250_000).then(() => 1))(w.a, 1)
  const [entry, pointer] = writes.map(([, , write]) => write)
  assert.deepEqual([entry.cost, Math.round(pointer.cost / pointer.size / (entry.cost / entry.size))], [0.75, 2])
})

test("retention is a tenant's alone, and must be a duration", async () => {
  const w = new Rig()
  const cache = w.process({ retention: () => 'soon' })
  await rejectsWith(w.task(counting, {}, cache)(w.a, 1), 'invalid_option')
  assert.equal(await w.task(counting, { shared: 'public' }, cache)(w.a, 1), 1)
})

test.each([
  [19, undefined, 'stale'],
  [20, undefined, 'miss'],
  [14, 15, 'stale'],
  [15, 15, 'miss'],
])('%i ms on, under the retention %s, an entry of 10 ms and 10 more is %s', async (later, retention, cache) => {
  const w = new Rig()
  const task = w.task(counting, { ttl: 10, staleFor: 10 }, w.process({ retention: () => retention }))
  await task(w.a, 1)
  w.advance(later)
  const { provenance, ...explained } = await task.explain(w.a, 1)
  is(explained, cache, { reason: 'expired' })
  assert.equal(provenance !== undefined, cache === 'stale')
})

test('absence lasts for absentFor as it is today, and is never served stale', async () => {
  const w = new Rig()
  const define = (absentFor) => w.task(nothing, { absentFor, ttl: '1h', staleFor: '1h' })
  is((await define(100).lookup(w.a, 1)).provenance, undefined, { expiresAt: START + 100 })
  w.advance(10)
  is(await define(100).lookup(w.a, 1), 'hit')
  is(await define(10).explain(w.a, 1), 'miss', { reason: 'expired' })
})

test("a longer ttl does not lengthen what is stored, and absentFor is no value's lifetime", async () => {
  const w = new Rig()
  await w.task(counting, { ttl: 100, absentFor: 10 })(w.a, 1)
  w.advance(99)
  is(await w.task(counting, { ttl: '1h', absentFor: 10 }).lookup(w.a, 1), 'hit')
  w.advance(1)
  is(await w.task(counting, { ttl: '1h' }).lookup(w.a, 1), 'miss')
})

test("a parent ends with its nested task's oldest result", async () => {
  const w = new Rig()
  let child = w.child(counting)
  await child(w.a, 1)
  w.advance(10)
  const parent = w.task(async (_, run) => [await child(run, 1), await child(run, 2)])
  await parent(w.a, 1)
  child = w.child(counting, { ttl: 10 })
  is(await parent.explain(w.a, 1), 'miss', { reason: 'expired' })
})

test('a parent whose nested result expires before it ends is not stored', async () => {
  const w = new Rig()
  const child = w.child(counting, { ttl: 10 })
  const parent = w.task(async (takes, run) => [await child(run, takes), w.advance(takes)])
  is(await parent.lookup(w.a, 9), 'miss', { reason: 'cold' })
  is(await parent.lookup(w.a, 10), 'miss', { reason: 'expired' })
})

test('an entry that the store let go is explained by its age, or else as evicted', async () => {
  const w = new Rig()
  const task = w.task(counting, { ttl: 10 })
  w.store.entries.delete(w.scopeOf(), `e${(await task.lookup(w.a, 1)).key}`)
  w.advance(9)
  assert.equal((await task.explain(w.a, 1)).reason, 'evicted')
  w.advance(1)
  is((await task.lookup(w.a, 1)).changes[0], undefined, { reason: 'expired', at: START + 10 })
})

async function expired(compute = counting, options = {}) {
  const w = new Rig()
  const task = w.task(compute, { ttl: 10, staleFor: '1h', ...options })
  await task(w.a, 1)
  w.advance(10)
  return { w, task }
}

test('a refresh, a maxAge and observe mode take nothing stale', async () => {
  const { w, task } = await expired()
  const observing = w.task(() => 'new', { ttl: 10, staleFor: '1h' }, w.process({ mode: 'observe' }))
  is(await observing.lookup(w.a, 1), 'bypass', { value: 'new' })
  assert.equal(w.eventsOf('lookup').at(-1).wouldHit, true)
  is(await w.task(counting).lookup(w.a, 1), 'hit', { value: 'new' })
  const again = await expired()
  is(await again.w.lookupWith({ maxAge: DAY }), 'miss', { value: 2 })
  is(await again.w.lookupWith({ maxAge: 0 }), 'miss', { value: 3 })
  again.w.advance(10)
  is(await again.task.lookup(again.w.a, 1, { refresh: true }), 'miss', { value: 4 })
  assert.equal(task.runs, 1)
})

test('a call that may not compute is served stale, and starts no refresh', async () => {
  const { w, task } = await expired()
  const replaying = w.task(counting, { ttl: 10, staleFor: '1h' }, w.process({ mode: 'replay' }))
  is(await replaying.lookup(w.a, 1), 'stale', { reason: 'expired' })
  is(await w.lookupWith({ onlyIfCached: true }), 'stale')
  await rejectsWith(w.lookupWith({ onlyIfCached: true }, 'task', 2), 'replay_miss')
  await w.quiet()
  assert.deepEqual([task.runs, replaying.runs], [1, 0])
  is(w.eventsOf('lookup').at(-1), 'miss', { reason: 'cold', state: 'error' })
})

test("a background refresh keeps its call's versions and lifetime, and says when it stored nothing", async () => {
  const w = new Rig()
  w.task((_, __, runs) => (runs < 3 ? runs : down()), { staleFor: '1h' })
  const call = async () => [await w.lookupWith({ ttl: 10, versions: { account: 1 } }), await w.quiet()][0]
  await call()
  w.advance(10)
  await call()
  is((await call()).provenance, undefined, { expiresAt: START + 20, versions: { code: 1, account: 1 } })
  w.advance(10)
  await call()
  assert.deepEqual(
    w.eventsOf('refresh').map(({ stored, reason }) => [stored, reason]),
    [
      [true, undefined],
      [false, 'threw'],
    ],
  )
})

test('a background refresh makes no clock for an erased tenant', async () => {
  const { w, task } = await expired()
  const held = hold()
  w.once(
    'authority.clock',
    (real) => held.pass().then(real),
    () => w.engine.running.size > 0,
  )
  await task(w.a, 1)
  w.loseClock()
  held.release()
  await w.quiet()
  is(w.eventsOf('refresh')[0], undefined, { stored: false, reason: 'clock_lost' })
  assert.equal(w.store.authority.clock(w.scopeOf(), []), undefined)
})

test("another process's newer entry is taken in place of a stale one", async () => {
  const w = new Rig({ onDrop: undefined })
  const options = { ttl: 10, staleFor: '1h' }
  const task = w.task(counting, options)
  await task(w.a, 1)
  w.advance(10)
  await w.elsewhere(() => 'newer', { ttl: 10 })(w.a, 1)
  is(await task.lookup(w.a, 1), 'hit', { value: 'newer', changes: undefined })
  const reads = w.spy('entries.get')
  is(await task.lookup(w.a, 1), 'hit')
  assert.deepEqual(reads, [])
})

test('an entry that has expired and rests on an old version is not served stale', async () => {
  const w = new Rig()
  let child = w.child(counting)
  const parent = w.task((n, run) => child(run, n), { ttl: 10, staleFor: '1h' })
  await parent(w.a, 1)
  w.advance(10)
  child = w.child(() => 'new', { versions: { code: 2 } })
  is(await parent.lookup(w.a, 1), 'miss', { value: 'new' })
})
