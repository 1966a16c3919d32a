// When a call takes another call's work, and when it must not.
import assert from 'node:assert/strict'
import { denied, perTenant, unavailable } from 'sameworld'
import { test } from 'vitest'
import { createCacheOn } from '../../src/cache.ts'
import { down, gate, hold, is, rejectsWith } from '../promises/world.ts'
import { counting, Handle, heldAt, never, Rig, watch, withLabels } from './rig.ts'

/** Starts a call and holds it, runs `between`, starts a second call, and lets both end. */
async function joined(w, held, first, second = first, between = (): unknown => undefined) {
  const leader = watch(first())
  await held.reached
  await between()
  const waiter = watch(second())
  await w.quiet()
  held.release()
  await w.quiet()
  assert.ok(leader.settled)
  return waiter.value ?? assert.fail(waiter.error)
}

test('a waiter does not take a denial, a value that cannot be copied, or what rests on a refusal', async () => {
  const child = (w) => w.child(counting)
  for (const result of [
    () => denied({ source: 's' }),
    (w, run) =>
      child(w)
        .lookup(run, 1)
        .then(() => 1),
  ]) {
    const [w, held] = [new Rig(), hold()]
    w.allow = (_, { task }) => task !== 'child'
    const task = w.task((_, run, runs) => held.pass().then(() => (runs === 1 ? result(w, run) : runs)))
    is(await joined(w, held, () => task.lookup(w.a, 1)), 'miss', { value: 2 })
  }
})

test('nor what rests on them further down', async () => {
  for (const result of [denied({ source: 's' }), new Handle()]) {
    const [w, held] = [new Rig(), hold()]
    w.engine.events.warn = () => {}
    const child = w.child(() => result)
    const task = w.task((n, run, runs) =>
      child
        .lookup(run, n)
        .then(held.pass)
        .then(() => runs),
    )
    is(await joined(w, held, () => task.lookup(w.a, 1)), 'miss', { value: 2 })
  }
})

test('a waiter takes what rests on a failure that anyone would have met, but not on an unsettled call', async () => {
  for (const [compute, cache] of [
    [() => unavailable({ source: 's' }), 'joined'],
    [never, 'miss'],
  ] as const) {
    const [w, held] = [new Rig(), hold()]
    const child = w.child(compute)
    const task = w.task((n, run) => watch(child.lookup(run, n)) && held.pass().then(() => 1))
    const result = await joined(w, held, () => task.lookup(w.a, 1))
    assert.deepEqual([result.cache, result.provenance.status], [cache, 'partial'])
  }
})

test.each([
  ['values that cannot be copied', () => new Handle(), [1, 4]],
  ['denials', () => denied({ source: 's' }), [1, 2, 4]],
])('waiters on %s soon stop queueing', async (_, result, expected) => {
  const w = new Rig()
  w.engine.events.warn = () => {}
  let turn = gate()
  const task = w.task(() => turn.opened.then(result))
  const calls = [1, 2, 3, 4].map(() => task.lookup(w.a, 1))
  for (const runs of expected) {
    await w.quiet()
    assert.equal(task.runs, runs)
    turn.open()
    turn = gate()
  }
  assert.equal((await Promise.all(calls)).at(-1).cache, 'miss')
})

test("the first caller's failure in authorize is not the waiter's", async () => {
  const [w, held] = [new Rig(), hold()]
  w.allow = (caller, { access }) => !(caller.broken && access.length > 0) || assert.fail('no directory')
  const task = w.task((_, run, runs) => run.requires('secret') ?? heldAt(held)(_, run, runs))
  const calls = [() => task({ ...w.a, broken: true }, 1), () => task.lookup(w.a, 1)] as const
  is(await joined(w, held, ...calls), 'miss', { value: 2 })
})

test('a waiter that leaves gets its own reason, and the work goes on', async () => {
  const [w, held, leaving] = [new Rig(), hold(), new AbortController()]
  const task = w.task(heldAt(held))
  const calls = [task(w.a, 1), watch(task(w.a, 1, { signal: leaving.signal }))]
  await held.reached
  leaving.abort('left')
  await w.quiet()
  held.release()
  assert.deepEqual([await calls[0], calls[1].error, task.runs], [1, 'left', 1])
  is(w.eventsOf('lookup')[0], 'bypass', { reason: 'aborted', state: 'error' })
})

test('work that all have left is not joined, though it has yet to end', async () => {
  const [w, slow, leaving] = [new Rig(), gate(), new AbortController()]
  const task = w.task((_, __, runs) => (runs === 1 ? never() : runs))
  watch(task(w.a, 1, { signal: leaving.signal }))
  await w.quiet()
  w.once(
    'authority.clock',
    (real) => slow.opened.then(real),
    (_, names) => names.length > 0,
  )
  leaving.abort()
  await w.quiet()
  assert.equal(await task(w.a, 1), 2)
})

test('a call that is aborted before its work starts computes nothing, and takes no flight away', async () => {
  const [w, held, leaving] = [new Rig(), hold(), new AbortController()]
  const task = w.task(heldAt(held))
  const first = task.lookup(w.a, 1)
  await held.reached
  const refresh = task(w.a, 1, { signal: leaving.signal, refresh: true })
  leaving.abort()
  await assert.rejects(refresh, { name: 'AbortError' })
  held.release()
  is(await first, 'miss', { reason: 'cold' })
  await assert.rejects(task(w.a, 1, { signal: leaving.signal }), { name: 'AbortError' })
})

test('work that is left while its miss is explained never starts', async () => {
  const [w, leaving] = [new Rig(), new AbortController()]
  const task = w.task(counting)
  w.once(
    'entries.get',
    () =>
      w
        .quiet()
        .then(() => leaving.abort())
        .then(w.quiet),
    (_, name) => name.startsWith('p'),
  )
  await assert.rejects(task(w.a, 1, { signal: leaving.signal }), { name: 'AbortError' })
  await w.cache.close()
  assert.equal(task.runs, 0)
})

test('refreshes at once share their work', async () => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(heldAt(held))
  is(await joined(w, held, () => task.lookup(w.a, 1, { refresh: true })), 'joined', { reason: 'in_flight' })
})

test('a waiter does not take a result that had expired before it began', async () => {
  for (const [later, cache] of [
    [10, 'joined'],
    [11, 'miss'],
  ] as const) {
    const [w, held] = [new Rig(), hold()]
    const child = w.child(counting, { ttl: 10 })
    const task = w.task((n, run) => child(run, n).then((value) => held.pass().then(() => value)))
    const call = () => task.lookup(w.a, 1)
    is(await joined(w, held, call, call, () => w.advance(later)), cache)
  }
})

test('a waiter takes what rests on a stale value, unless it is under a decision', async () => {
  for (const isStrict of [false, true]) {
    const [w, held] = [new Rig(), hold()]
    const child = w.child(counting, { ttl: 10, staleFor: '1h' })
    const middle = w.task((n, run) => child(run, n), {}, w.cache, 'middle')
    const task = w.task((n, run) => middle(run, n).then((value) => held.pass().then(() => value)))
    await child(w.a, 1)
    w.advance(20)
    const call = (caller = w.a) => task.lookup(caller, 1)
    const underDecision = () => w.decision((_, run) => call(run))(w.a, 1)
    const result = await joined(w, held, call, isStrict ? underDecision : call)
    is(result, isStrict ? 'miss' : 'joined', { value: isStrict ? 2 : 1 })
  }
})

test("a waiter does not take a result made from a nested task's old version", async () => {
  const [w, held] = [new Rig(), hold()]
  let prompt = 1
  const child = w.child((_, run) => run.versions.prompt, { versions: { prompt: perTenant(async () => prompt) } })
  const task = w.task((n, run) => child(run, n).then((value) => held.pass().then(() => value)))
  const call = () => task.lookup(w.a, 1)
  is(await joined(w, held, call, call, () => prompt++), 'miss', { value: 2 })
})

test('a waiter does not take work that began without a clock, before it did', async () => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(heldAt(held))
  const call = () => task.lookup(w.a, 1)
  await task.explain(w.a, 1)
  w.once('authority.clock', down)
  is(await joined(w, held, call), 'miss', { value: 2 })
})

test('a waiter whose first result was spoilt stores its own', async () => {
  const [w, held] = [new Rig({ visibility: 'eventual' }), hold()]
  const task = w.task((_, run, runs) => held.pass().then(() => run.dependsOn('order') ?? runs))
  const invalidate = () => w.cache.invalidate(w.a, { entity: 'order' })
  const first = task(w.a, 1)
  await held.reached
  await invalidate()
  const second = task(w.a, 1)
  await w.quiet()
  await invalidate()
  held.release()
  assert.deepEqual([await first, await second], [1, 2])
  is(await task.lookup(w.a, 1), 'hit', { value: 2 })
})

test('calls that find outdated work share the one that replaces it', async () => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(heldAt(held))
  const first = task(w.a, 1)
  await held.reached
  await w.cache.invalidate(w.a, { all: true })
  assert.deepEqual(await Promise.all([1, 2, 3].map(() => task(w.a, 1))), [2, 2, 2])
  held.release()
  assert.equal(await first, 1)
})

test("old work that ends leaves its successor's place alone", async () => {
  const [w, gates] = [new Rig(), [gate(), gate(), gate()]]
  const task = w.task((_, __, runs) => gates[runs - 1].opened.then(() => runs))
  const first = task(w.a, 1)
  await w.quiet()
  const second = task(w.a, 1, { refresh: true })
  await w.quiet()
  gates[0].open()
  await first
  const third = task(w.a, 1)
  await w.quiet()
  for (const each of gates) each.open()
  assert.deepEqual([await second, await third], [2, 2])
})

test.each([
  ['local', false],
  ['local', true],
  ['eventual', false],
])('a slow reader of a %s store takes what landed meanwhile', async (visibility, isElsewhere) => {
  const [w, late] = [new Rig({ visibility }), gate()]
  const task = w.task(counting)
  await task(w.a, 0)
  w.once('entries.get', () => late.opened)
  const slow = task.lookup(w.a, 1)
  await w.quiet()
  const value = await (isElsewhere ? w.elsewhere(counting) : task)(w.a, 1)
  late.open()
  is(await slow, 'joined', { value })
})

test('close waits five seconds for work, then aborts it, and closes each store once', async () => {
  const w = new Rig()
  const closed: string[] = []
  w.engine.store.entries = { close: () => closed.push('entries'), get: () => undefined, set: () => true }
  const call = watch(w.task(never)(w.a, 1))
  await w.quiet()
  const closing = watch(Promise.all([w.cache.close(), w.cache.close()]))
  await w.time.pass(4999)
  assert.deepEqual([call.settled, closing.settled], [false, false])
  await w.time.pass(1)
  assert.deepEqual([call.error.code, closing.settled, closed], ['closed', true, ['entries']])
})

test('close waits for all work, and leaves no timer', async () => {
  const [w, gates] = [new Rig(), [gate(), gate()]]
  w.engine.store.artifacts = undefined
  const task = w.task((n) => gates[n].opened, { timeout: '1h' })
  const calls = task.many(w.a, [0, 1])
  await w.quiet()
  const closing = watch(w.cache.close())
  for (const each of gates) {
    await w.quiet()
    assert.equal(closing.settled, false)
    each.open(1)
  }
  await w.quiet()
  assert.deepEqual([await calls, closing.settled, closing.error, w.time.timers.size], [[1, 1], true, undefined, 0])
})

test('a cycle is found past an ancestor that others cannot join, in a batch, and three roots apart', async () => {
  const w = new Rig()
  const again = w.task((n, run) => other(run, n, { refresh: true }))
  const other = w.child((n, run) => again(run, n, { refresh: true }))
  await rejectsWith(again(w.a, 1), 'cycle')
  const off = w.task((n, run) => off(run, n), {}, w.process({ mode: 'off' }))
  await rejectsWith(off(w.a, 1), 'cycle')
  const ring = w.task((n, run) => w.quiet().then(() => ring(run, (n + 1) % 3)), {}, w.cache, 'ring')
  await rejectsWith(ring.many(w.a, [0, 1, 2]), 'cycle')
})

test('a wait that was given up is no part of a cycle, and one of two that remains is', async () => {
  for (const waits of [1, 2]) {
    const [w, leaving, turned, ended] = [new Rig(), new AbortController(), gate(), gate()]
    const task = w.task((name, run) => {
      if (name === 'b') return turned.opened.then(() => task(run, 'a').catch((error) => error.code))
      watch(task(run, 'b', { signal: leaving.signal }))
      return waits === 2 ? task(run, 'b') : ended.opened
    })
    const b = task(w.a, 'b')
    watch(task(w.a, 'a'))
    await w.quiet()
    leaving.abort()
    await w.quiet()
    turned.open()
    await w.quiet()
    if (waits === 1) assert.equal(task.runs, 2)
    ended.open('done')
    assert.equal(await b, waits === 2 ? 'cycle' : 'done')
  }
})

test('a waiter is asked for the labels of nested tasks one by one, also when authorize is slow', async () => {
  const [w, held] = [new Rig(), hold()]
  w.allow = async (caller, request) => withLabels(caller, request) && (request.task !== 'child' || caller.mayNest)
  const child = w.child(counting)
  const task = w.task((n, run) => run.requires('x') ?? child(run, n).then((value) => held.pass().then(() => value)))
  const calls = [
    () => task({ ...w.a, labels: ['x'], mayNest: true }, 1),
    () => task.lookup({ ...w.a, labels: ['x'] }, 1).catch((error) => error),
  ] as const
  assert.equal((await joined(w, held, ...calls)).code, 'denied')
})

test('waiters share a timeout', async () => {
  const w = new Rig()
  const results = watch(w.task(never, { timeout: 5 }).lookupMany(w.a, [1, 1]))
  await w.time.pass(5)
  is(results.value[1], 'joined', { state: 'upstream_unavailable' })
})

test('a call that has stopped queueing stores what it computes', async () => {
  const w = new Rig()
  const task = w.task((_, __, runs) => w.quiet().then(() => (runs < 3 ? denied({ source: 's' }) : runs)))
  await task.lookupMany(w.a, [1, 1, 1])
  is(await task.lookup(w.a, 1), 'hit', { value: 3 })
})

/** The first call has its result and has read the clock, and is held while it writes. */
async function writing() {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(counting)
  w.once('entries.set', () => held.pass().then(() => true))
  return { w, held, call: () => task.lookup(w.a, 1) }
}

test.each<[string, string, (w: Rig) => unknown]>([
  ['an unrelated invalidation', 'joined', (w) => w.cache.invalidate(w.a, { entity: 'unrelated' })],
  ['an outage', 'bypass', (w) => w.once('authority.clock', down)],
  [
    'a lost clock that it could not ask about',
    'miss',
    (w) => w.loseClock() ?? w.once('authority.clock', down, (_, names) => names.length > 0),
  ],
])('after %s, a call that finds a result being written is %s', async (_, cache, act) => {
  const { w, held, call } = await writing()
  is(await joined(w, held, call, call, () => act(w)), cache)
})

test("a waiter does not judge the age of work that began after it by another clock's time", async () => {
  const w = new Rig()
  w.advance(1000)
  const task = w.task(() => w.quiet().then(() => w.once('authority.clock', down) ?? 1), { ttl: 10 })
  is((await task.lookupMany(w.a, [1, 1]))[1], 'joined')
})

test('a waiter under a decision takes a result that is merely unstored or partial', async () => {
  for (const result of [null, unavailable({ source: 's' })]) {
    const [w, held] = [new Rig(), hold()]
    const child = w.child(() => result)
    const task = w.task((n, run) => child.lookup(run, n).then(() => held.pass().then(() => 1)))
    const underDecision = () => w.decision((n, run) => task.lookup(run, n))(w.a, 1)
    is(await joined(w, held, () => task(w.a, 1), underDecision), 'joined')
  }
})

test('nobody joins an audit, or a computation in off mode', async () => {
  for (const mode of ['on', 'off'] as const) {
    const w = new Rig()
    const cache = createCacheOn(w.time.host, { store: w.engine.store, authorize: () => true, mode })
    const options = { ttl: 10, audit: 1 }
    const aside = w.task((_, __, runs) => (runs === 1 ? runs : never()), options, cache)
    await aside(w.a, 1)
    watch(aside(w.a, 1))
    await w.quiet()
    w.advance(10)
    assert.deepEqual([aside.runs, await w.task(() => 'own', options)(w.a, 1)], [2, 'own'])
  }
})

test("a waiter in another cache carries on when the first one's is closed", async () => {
  const w = new Rig()
  const cache = createCacheOn(w.time.host, { store: w.engine.store, authorize: () => true })
  watch(w.task(never)(w.a, 1))
  await w.quiet()
  const waiter = watch(w.task(() => 'own', {}, cache)(w.a, 1))
  watch(w.cache.close())
  await w.time.pass(5000)
  assert.equal(waiter.value, 'own')
})

test('a nested refresh whose parent has ended takes no flight away', async () => {
  const [w, held, slow] = [new Rig(), hold(), gate()]
  w.allow = (_, { action }) => action === 'read' || slow.opened
  const task = w.task(heldAt(held))
  const first = task.lookup(w.a, 1)
  watch(w.child((n, run) => task(run, n, { refresh: true }), { timeout: 5 })(w.a, 1))
  await w.time.pass(5)
  slow.open(true)
  await w.quiet()
  held.release()
  is(await first, 'miss', { reason: 'cold' })
})

test('a cycle within a batch is found where nothing is joined', async () => {
  const w = new Rig()
  const computeMany = (_, run) => batch.many(run, [1, 2])
  const batch = w.process({ mode: 'off' }).derived('batch', { computeMany })
  await rejectsWith(batch.many(w.a, [1, 2]), 'cycle')
})

test('a waiter does not start again the work that close has ended', async () => {
  const w = new Rig()
  const task = w.task(never)
  const calls = [watch(task(w.a, 1)), watch(task(w.a, 1))]
  watch(w.cache.close())
  await w.time.pass(5000)
  assert.deepEqual([task.runs, ...calls.map(({ error }) => error?.code)], [1, 'closed', 'closed'])
})

test('a signal ends a waiter while authorize is asked for the labels of the result', async () => {
  const [w, held, leaving] = [new Rig(), hold(), new AbortController()]
  w.allow = (caller, { access }) => !caller.isSlow || access.length === 0 || never()
  const task = w.task((_, run) => run.requires('secret') ?? held.pass().then(() => 1))
  const first = task(w.a, 1)
  const waiter = task({ ...w.a, isSlow: true }, 1, { signal: leaving.signal })
  await w.quiet()
  held.release()
  await first
  leaving.abort()
  await assert.rejects(waiter, { name: 'AbortError' })
})

test('an unrelated invalidation does not keep a call from a part that is being recorded', async () => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(() => unavailable({ source: 's' }))
  const call = () => task.lookup(w.a, 1)
  w.once('entries.set', () => held.pass().then(() => true))
  is(await joined(w, held, call, call, () => w.cache.invalidate(w.a, { entity: 'unrelated' })), 'joined')
})

test('work that all have left gives up its place at once', async () => {
  const [w, leaving] = [new Rig(), new AbortController()]
  watch(w.task(never)(w.a, 1, { signal: leaving.signal }))
  await w.quiet()
  w.faults['authority.clock'] = never
  leaving.abort()
  await w.quiet()
  assert.deepEqual([w.engine.running.size, w.engine.joinable.size], [1, 0])
})

test('waiters share a timeout that struck during a nested call', async () => {
  const w = new Rig()
  const child = w.child(never)
  const results = watch(w.task((n, run) => child(run, n), { timeout: 5 }).lookupMany(w.a, [1, 1]))
  await w.time.pass(5)
  is(results.value[1], 'joined', { state: 'upstream_unavailable' })
})
