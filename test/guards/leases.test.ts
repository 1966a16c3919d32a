import assert from 'node:assert/strict'
import { incomplete } from 'sameworld'
import { test } from 'vitest'
import { down, gate, hold, is } from '../promises/world.ts'
import { counting, heldAt, never, Rig, watch } from './rig.ts'

const isLease = (_scope, name) => name.startsWith('l/')
const leases = (w) => w.names('l/', 'authority')
const renewals = (swaps) => swaps.filter(([, name, held, next]) => name.startsWith('l/') && held && next)

/** One process holds the lease and computes. */
async function leased(options = {}, compute = heldAt) {
  const w = new Rig({ visibility: 'immediate' })
  const held = hold()
  const leaving = new AbortController()
  const task = w.task(compute(held), options)
  const first = watch(task.lookup(w.a, 1, { signal: leaving.signal }))
  await held.reached
  return { w, held, task, first, leaving, other: w.elsewhere(() => 'other', options) }
}

/** Leaves a lease that its holder neither renews nor ends, under a name that `other` will ask for. */
async function stuck(options = {}) {
  const { w, leaving, other } = await leased(options)
  const [name] = await leases(w)
  leaving.abort()
  await w.quiet()
  const holdAs = (holder, lifetime?) => {
    const { authority } = w.store
    authority.swap(w.scopeOf(), name, authority.get(w.scopeOf(), name), Buffer.from(holder), { lifetime })
  }
  holdAs('first')
  return { w, other, holdAs }
}

test('another process waits for as long as the holder renews, and takes its result', async () => {
  const { w, held, other } = await leased()
  const waiter = watch(other.lookup(w.a, 1))
  await w.time.pass(9000)
  assert.equal(waiter.settled, false)
  held.release()
  await w.time.pass(200)
  is(waiter.value, 'joined', { value: 1, reason: 'in_flight' })
  assert.deepEqual([other.runs, await leases(w)], [0, []])
  assert.equal(w.eventsOf('lookup').at(-1).spentUsd, 0)
})

test('a waiter asks less and less often, down to five times a second', async () => {
  const { w, other } = await leased()
  watch(other(w.a, 1))
  await w.time.pass(1000)
  const reads = w.spy('authority.get')
  await w.time.pass(2000)
  assert.equal(reads.filter(([scope, name]) => isLease(scope, name)).length, 10)
})

test("a dead holder's lease ends by itself", async () => {
  const { w, other } = await leased()
  w.time.timers.clear()
  const waiter = watch(other(w.a, 1))
  await w.time.pass(3900)
  assert.equal(waiter.settled, false)
  await w.time.pass(400)
  assert.equal(waiter.value, 'other')
})

test('a lease is given back once, and then leaves no timer', async () => {
  const { w, leaving } = await leased()
  assert.ok([...w.time.timers].every((timer) => timer.background))
  const [timers, swaps] = [w.time.timers.size, w.spy('authority.swap')]
  const renewal = [...w.time.timers].at(-1)
  leaving.abort()
  await w.quiet()
  assert.deepEqual([timers > 0, w.time.timers.has(renewal), swaps.length, await leases(w)], [true, false, 1, []])
})

test('the wait for a lease ends with the timeout and one lease more', async () => {
  const { w, other } = await stuck({ timeout: '1s' })
  const waiter = watch(other(w.a, 1))
  await w.time.pass(4900)
  assert.equal(waiter.settled, false)
  await w.time.pass(400)
  assert.equal(waiter.value, 'other')
})

test('a waiter outlasts two holders that leave nothing, and not a third', async () => {
  const { w, other, holdAs } = await stuck()
  const waiter = watch(other(w.a, 1))
  for (const holder of ['second', 'third']) {
    await w.time.pass(10)
    assert.equal(waiter.settled, false)
    holdAs(holder)
  }
  await w.time.pass(20)
  assert.equal(waiter.value, 'other')
})

test('a waiter that leaves stops asking, and computes nothing', async () => {
  const { w, other } = await stuck()
  const leaving = new AbortController()
  watch(other(w.a, 1, { signal: leaving.signal }))
  await w.time.pass(10)
  leaving.abort()
  await w.time.pass(50)
  const [reads, swaps] = [w.spy('authority.get'), w.spy('authority.swap')]
  await w.time.pass(500)
  assert.deepEqual([reads, swaps, other.runs], [[], [], 0])
})

test('a holder that never ends stops renewing after five minutes', async () => {
  const { w } = await leased({}, (held) => () => held.pass().then(never))
  w.time.passed += 303_000
  for (const timer of w.time.timers) timer.at = w.time.passed
  const swaps: unknown[] = []
  w.faults['authority.swap'] = (_, ...args) => swaps.push(args) > 0
  await w.time.pass(5000)
  assert.equal(renewals(swaps).length, 2)
})

test('a holder whose work is invalidated lets the others go', async () => {
  const { w, other } = await leased()
  await w.cache.invalidate(w.a, { task: 'task' })
  const waiter = watch(other(w.a, 1))
  await w.time.pass(1200)
  assert.equal(waiter.value, 'other')
})

test('a failed renewal is tried again, and a refused one is not', async () => {
  const { w } = await leased()
  w.once('authority.swap', down, isLease)
  w.once('authority.clock', down)
  await w.time.pass(6000)
  const [name] = await leases(w)
  assert.ok(name)
  w.store.authority.swap(w.scopeOf(), name, w.store.authority.get(w.scopeOf(), name), Buffer.from('thief'))
  const swaps = w.spy('authority.swap')
  await w.time.pass(3000)
  assert.equal(renewals(swaps).length, 1)
})

test.each(['authority.clock', 'authority.swap'])('work that ends during a renewal, at %s, ends it', async (method) => {
  const { w, held } = await leased()
  const answered = gate()
  w.once(method, (real) => Promise.all([real(), answered.opened]).then(([result]) => result))
  await w.time.pass(1000)
  held.release()
  await w.quiet()
  const [swaps, clocks] = [w.spy('authority.swap'), w.spy('authority.clock')]
  answered.open()
  await w.time.pass(1500)
  assert.deepEqual([renewals(swaps), clocks.filter(([, names]) => names.length > 0)], [[], []])
})

test.each([
  ['taken', (held) => held === undefined],
  ['given back', (held) => held !== undefined],
])('a lease that cannot be %s is an event, and the call has its answer', async (_, fails) => {
  const w = new Rig({ visibility: 'immediate' })
  w.once('authority.swap', down, (scope, name, held) => isLease(scope, name) && fails(held))
  is(await w.task(counting).lookup(w.a, 1), 'miss', { value: 1 })
  await w.quiet()
  assert.deepEqual(
    w.eventsOf('store_error').map(({ role }) => role),
    ['authority'],
  )
})

test('the store is read again once the lease is taken', async () => {
  const w = new Rig({ visibility: 'immediate' })
  const [task, other] = [w.task(counting), w.elsewhere(() => 'other')]
  w.once('authority.swap', (real) => other(w.a, 1).then(w.quiet).then(real), isLease)
  is(await task.lookup(w.a, 1), 'joined', { value: 'other' })
})

test('a holder that is gone before anyone reads its name is not waited for', async () => {
  const w = new Rig({ visibility: 'immediate' })
  w.once('authority.swap', () => false, isLease)
  is(await w.task(counting).lookup(w.a, 1), 'miss')
})

test('a waiter that loses the authority stops waiting', async () => {
  const { w, other, holdAs } = await stuck()
  const waiter = watch(other.lookup(w.a, 1))
  await w.time.pass(10)
  w.faults['authority.clock'] = down
  holdAs('second')
  await w.time.pass(20)
  is(waiter.value, 'bypass', { value: 'other', reason: 'store_unavailable' })
})

test('a waiter computes when the holder stored nothing', async () => {
  const { w, held, other } = await leased({}, (at) => () => at.pass().then(() => incomplete({ source: 's' })))
  const waiter = watch(other.lookup(w.a, 1))
  await w.time.pass(10)
  held.release()
  await w.time.pass(20)
  is(waiter.value, 'miss', { value: 'other' })
})

test('a refresh waits for no lease, and a store that hides writes takes none', async () => {
  const { w, other } = await leased()
  assert.equal(await other(w.a, 1, { refresh: true }), 'other')
  for (const visibility of ['local', 'eventual']) {
    const apart = new Rig({ visibility })
    const swaps = apart.spy('authority.swap')
    await apart.task(counting)(apart.a, 1)
    assert.deepEqual(swaps, [])
  }
})

test('a batch computes what it has leased before it waits for the rest', async () => {
  const w = new Rig({ visibility: 'immediate' })
  const [held, sent] = [hold(), [] as number[][]]
  const options = { computeMany: (inputs) => sent.push(inputs) && held.pass().then(() => inputs) }
  const first = w.cache.derived('batch', options)(w.a, 1)
  await held.reached
  const second = watch(w.process().derived('batch', options).many(w.a, [1, 2]))
  await w.quiet()
  assert.deepEqual(sent, [[1], [2]])
  held.release()
  await first
  await w.time.pass(10)
  assert.deepEqual(second.value, [1, 2])
})

test('a lease is given back when authorize throws while the miss is explained', async () => {
  const w = new Rig({ visibility: 'immediate' })
  await w.task((_, run) => run.requires('secret') ?? 1)(w.a, 1)
  const slow = gate()
  w.allow = (_, { access }) => access.length === 0 || assert.fail('no directory')
  w.once(
    'authority.swap',
    (real) => slow.opened.then(real),
    (scope, name, held) => isLease(scope, name) && !held,
  )
  const call = watch(w.task(counting, { versions: { code: 2 } })(w.a, 1))
  await w.quiet()
  slow.open()
  await w.quiet()
  assert.deepEqual([call.error.message, await leases(w)], ['no directory', []])
})

test('calls that wait behind one lease all take the result', async () => {
  const { w, held, other } = await leased()
  const waiters = watch(other.lookupMany(w.a, [1, 1]))
  await w.quiet()
  held.release()
  await w.time.pass(10)
  for (const result of waiters.value) is(result, 'joined', { value: 1 })
  assert.equal(other.runs, 0)
})

test('no lease is asked of an authority that is down', async () => {
  const w = new Rig({ visibility: 'immediate' })
  w.faults['authority.clock'] = down
  const swaps = w.spy('authority.swap')
  await w.task(counting)(w.a, 1)
  assert.deepEqual(swaps, [])
})

test('work that a refresh overtakes gives up its lease', async () => {
  const { w, task } = await leased()
  await task(w.a, 1, { refresh: true })
  assert.deepEqual(await leases(w), [])
})

test.each([
  ['is read, however slowly', 1000, true, 1],
  ['waits for its source', 0, true, 1],
  ['nobody reads', 1000, false, 0],
])('a stream that %s keeps or loses its lease', async (_, chunks, isRead, kept) => {
  const w = new Rig({ visibility: 'immediate' })
  const stream = w.stream(async function* () {
    yield* Array(1 + chunks).fill(1)
    await never()
  })(w.a, 1)
  await stream.next()
  for (let seconds = 0; seconds < 3; seconds++) {
    if (isRead) watch(stream.next())
    await w.time.pass(1000)
  }
  assert.equal((await leases(w)).length, kept)
})
