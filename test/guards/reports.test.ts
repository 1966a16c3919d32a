// What hosts and listeners are told.
import assert from 'node:assert/strict'
import { createCache, local, unavailable } from 'sameworld'
import { test } from 'vitest'
import { engineOf } from '../../src/cache.ts'
import { hold, is } from '../promises/world.ts'
import { counting, never, Rig, watch } from './rig.ts'

test.each(['authority.create', 'authority.secret', 'entries.set'])(
  'the host is kept alive for work that others may share, at %s',
  async (method) => {
    const [w, held, kept] = [new Rig(), hold(), [] as any[]]
    const cache = w.process({ masterKey: () => undefined, waitUntil: (work) => kept.push(watch(work)) })
    w.once(method, (real) => held.pass().then(real))
    watch(w.task(counting, {}, cache)(w.a, 1))
    await held.reached
    await w.quiet()
    assert.equal(kept.filter(({ settled }) => !settled).length, 1)
  },
)

test('a lookup event says how each call ended, what it took and what it cost', async () => {
  const w = new Rig()
  await w.time.pass(100)
  const child = w.child((_, run) => run.cost({ usd: 2 }) ?? w.time.pass(7).then(() => 1))
  const task = w.task((n, run) => child(run, n))
  await task(w.a, 1)
  await task(w.a, 1)
  await w.task(() => unavailable({ source: 's' })).lookup(w.a, 2)
  await w
    .task(counting)(w.a, () => {})
    .catch(() => {})
  const [nested, miss, hit, failed, threw] = w.eventsOf('lookup')
  is(nested, 'miss', { nested: true, spentUsd: 2, durationMs: 7 })
  is(miss, 'miss', { nested: false, state: 'found', spentUsd: 0, costUsd: 2, computeMs: 7 })
  is(hit, 'hit', { changes: undefined, costUsd: 2, durationMs: 0 })
  is(failed, 'miss', { state: 'upstream_unavailable' })
  is(threw, 'bypass', { state: 'error', reason: 'threw' })
})

test('a call that leaves its own computation counts as a miss, and free work is no spending', async () => {
  const [w, leaving] = [new Rig(), new AbortController()]
  watch(w.task(never)(w.a, 1, { signal: leaving.signal }))
  await w.quiet()
  leaving.abort()
  await w.quiet()
  is(w.eventsOf('lookup')[0], 'miss', { reason: 'aborted' })
  assert.deepEqual(w.eventsOf('spend'), [])
})

test('observe mode compares only an entry that would have been served', async () => {
  const w = new Rig()
  const task = w.task(counting, {}, w.process({ mode: 'observe' }))
  await task(w.a, 1)
  await task(w.a, 1)
  await w.cache.invalidate(w.a, { all: true })
  await task(w.a, 1)
  await w.quiet()
  assert.deepEqual([w.eventsOf('lookup').at(-1).wouldHit, w.eventsOf('audit').length], [false, 1])
})

test('an explanation has the provenance of a hit, and the words for a miss', async () => {
  const w = new Rig()
  const { provenance } = await w.task(counting, { versions: { code: 1, prompt: 1 } }).lookup(w.a, 1)
  is(await w.task(counting, { versions: { code: 1, prompt: 1 } }).explain(w.a, 1), 'hit', { provenance })
  const changed = w.task(counting, { versions: { code: 2, prompt: 2 } })
  is(await changed.explain(w.a, 1), 'miss', { message: 'code changed; prompt changed' })
})

test('a run that ends after its timeout is not timed again', async () => {
  const [w, late, reading] = [new Rig(), hold(), hold()]
  const call = w.task(late.pass, { timeout: 5 }).lookup(w.a, 1)
  await late.reached
  w.once('authority.clock', (real) => reading.pass().then(real))
  await w.time.pass(9)
  late.release()
  await w.quiet()
  reading.release()
  assert.equal((await call).provenance.durationMs, 5)
})

test('a waitUntil that throws is reported, and the call goes on', async () => {
  const w = new Rig()
  const cache = w.process({ waitUntil: () => assert.fail('no request') })
  assert.equal(await w.task(counting, {}, cache)(w.a, 1), 1)
  const [{ task, code }] = w.eventsOf('warning')
  assert.deepEqual([task, code], ['*', 'wait_until'])
})

test.each([
  [true, [true]],
  [false, []],
])('a call that waits holds a timer only on a serverless host (%s), and lets it go', async (isServerless, held) => {
  const [w, computing] = [new Rig(), hold()]
  const cache = w.process({ waitUntil: isServerless ? () => {} : undefined })
  const longTimers = () => [...w.time.timers].filter(({ at }) => at > 3_600_000).map(({ background }) => background)
  const called = w.task(computing.pass, {}, cache)(w.a, 1)
  await computing.reached
  assert.deepEqual(longTimers(), held)
  computing.release()
  await called
  assert.deepEqual(longTimers(), [])
})

test('the inputs of a batch share its time', async () => {
  const w = new Rig()
  const task = w.cache.derived('batch', { computeMany: (inputs) => w.time.pass(8).then(() => inputs) })
  const results = await task.lookupMany(w.a, [1, 2])
  assert.deepEqual(
    results.map(({ provenance }) => provenance.durationMs),
    [4, 4],
  )
})

test("an entry read from the store knows its input, and a decision's what was live", async () => {
  const w = new Rig()
  const trailOf = async (define) => {
    await define(w.cache)(w.a, 'asked')
    const other = w.process()
    const { key } = await define(other).lookup(w.a, 'asked')
    const { input, live, steps } = engineOf(other).localTier.get(`e${key}`).entry.trail()
    return [input, live?.policy, steps]
  }
  assert.deepEqual(await trailOf((cache) => w.task(counting, {}, cache)), ['asked', undefined, []])
  assert.deepEqual(await trailOf((cache) => w.decision(counting, {}, cache)), ['asked', 1, []])
})

test('a computation that has landed is not aborted, and takes no more names', async () => {
  const w = new Rig()
  let flight: any
  await w.task(() => {
    ;[flight] = w.engine.running
    return 1
  })(w.a, 1)
  flight.abandon(new Error('late'))
  flight.frame.trace.addNames(['late'])
  assert.deepEqual([flight.cancellation.cancelled, flight.frame.trace.names.size], [false, 0])
})

test("a run's id is a version 7 UUID that starts with the time at which it was produced", async () => {
  const { provenance } = await createCache()
    .derived('task', { compute: (n: number) => n })
    .lookup(local, 1)
  const { id, producedAt } = provenance as any
  assert.match(id, /^[\da-f]{8}-[\da-f]{4}-7[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/)
  assert.equal(Number.parseInt(id.slice(0, 13).replace('-', ''), 16), producedAt)
})
