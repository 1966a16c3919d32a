import assert from 'node:assert/strict'
import { absent, denied, incomplete, unavailable } from 'sameworld'
import { test } from 'vitest'
import { SameworldError } from '../../src/base/errors.ts'
import { collect, down, hold, is, rejectsWith } from '../promises/world.ts'
import { counting, never, Rig, START, watch } from './rig.ts'

const part = (value?) => incomplete({ source: 's', value })
const isRecord = (_scope, name) => name.startsWith('d/')

test.each([[undefined], [null], ['policy'], [{}], [{ policy: undefined }]])('live may not give %j', async (live) => {
  const w = new Rig()
  await rejectsWith(w.decision(counting, { live: () => live })(w.a, 1), 'invalid_result')
})

test('a live that throws, refuses or runs out of time stops the decision before it has a key', async () => {
  const w = new Rig()
  await assert.rejects(w.decision(counting, { live: down })(w.a, 1), /refused/)
  const refusing = w.decision(counting, { live: () => denied({ source: 'policy' }) })
  is(await refusing.lookup(w.a, 1), 'bypass', { state: 'denied', source: 'policy', key: undefined })
  is(await refusing.explain(w.a, 1), 'bypass', { reason: 'denied', message: 'denied' })
  const slow = watch(w.decision(counting, { live: never, timeout: 10 }).lookup(w.a, 1))
  await w.time.pass(10)
  is(slow.value, 'bypass', { state: 'upstream_unavailable', source: 'live' })
})

test('a caller that leaves is not held by live', async () => {
  const [w, leaving] = [new Rig(), new AbortController()]
  const call = w.decision(counting, { live: never })(w.a, 1, { signal: leaving.signal })
  await w.quiet()
  leaving.abort(new Error('left'))
  await assert.rejects(call, /left/)
})

test('a live that throws afterwards voids the decision', async () => {
  const w = new Rig()
  const decide = w.decision(counting, { live: () => (decide.runs ? down() : { policy: 1 }) })
  await assert.rejects(decide(w.a, 1), /refused/)
  is((await w.cache.ledger(w.a))[0], undefined, { reason: 'threw', value: undefined })
})

test('new versions under the same policy are a miss, and a changed part of live is named', async () => {
  const w = new Rig()
  await w.decision(counting)(w.a, 1)
  const live = { policy: 1 }
  const decide = w.decision(counting, { versions: { code: 2 }, live: () => live })
  is(await decide.lookup(w.a, 1), 'miss', { reason: 'version_changed' })
  live.policy = 2
  is((await decide.explain(w.a, 1)).changes[0], undefined, { reason: 'live_changed', name: 'policy' })
})

test('what live declares counts for the decision, and so does what compute declares after it', async () => {
  const w = new Rig()
  const live = (_, run) => run.dependsOn('policy') ?? { policy: 1 }
  const { provenance } = await w.decision((_, run) => run.dependsOn('order') ?? 1, { live }).lookup(w.a, 1)
  assert.deepEqual(provenance.entities, ['policy', 'order'])
})

test.each([
  [part('half'), 'denied'],
  [part(), 'incomplete'],
  [absent({ source: 's' }), 'absent'],
])('recheck is asked of whatever could be acted on', async (result, state) => {
  const w = new Rig()
  assert.equal((await w.decision(() => result, { recheck: () => false }).lookup(w.a, 1)).state, state)
})

test.each([
  [1, 'live', 2],
  [part('half'), 'live', 2],
  [absent({ source: 's' }), 'live', 2],
  [unavailable({ source: 's' }), 's', 1],
])(
  'an answer of any kind is void in a world that moves, and a failure stays as it is',
  async (result, source, runs) => {
    const w = new Rig()
    const decide = w.decision(() => result, { live: () => ({ policy: decide.runs }) })
    is(await decide.lookup(w.a, 1), 'miss', { state: 'upstream_unavailable', source })
    assert.equal(decide.runs, runs)
  },
)

test.each<[string, string, number, (w: Rig) => unknown]>([
  ['store_unavailable', 'authority', 1, (w) => w.once('authority.clock', down)],
  ['clock_lost', 'authority', 1, (w) => w.loseClock()],
  ['world_changed', 'evidence', 2, (w) => w.cache.invalidate(w.a, { all: true })],
])('a decision that meets %s afterwards refuses', async (reason, source, runs, act) => {
  const w = new Rig()
  const decide = w.decision(async () => (await act(w)) ?? 1)
  is(await decide.lookup(w.a, 1), 'miss', { state: 'upstream_unavailable', reason, source, value: undefined })
  assert.equal(decide.runs, runs)
})

test('evidence that expires while a decision is made means starting again', async () => {
  const w = new Rig()
  const child = w.child(counting, { ttl: 10 })
  const decide = w.decision(async (n, run, runs) => [await child(run, n), runs === 1 && w.advance(10)][0])
  assert.equal(await decide(w.a, 1), 2)
})

test('a decision that starts again may meet one that is stored, and is rechecked once', async () => {
  const w = new Rig()
  let [policy, rechecks] = [2, 0]
  const compute = (_, __, runs) => {
    policy = 2
    return runs
  }
  const decide = w.decision(compute, {
    live: () => ({ policy }),
    recheck: () => ++rechecks === 1,
  })
  await decide(w.a, 1)
  policy = 1
  is(await decide.lookup(w.a, 1), 'bypass', { reason: 'recheck_refused', changes: undefined })
  assert.equal(rechecks, 2)
})

test('a decision is recorded durably, within the budget and for the retention', async () => {
  const w = new Rig()
  const swaps = w.spy('authority.swap')
  await w.decision((_, run) => run.evidence('text') ?? 1, {}, w.process({ retention: () => 99.5 }))(w.a, 1)
  assert.deepEqual(
    swaps.map((args) => args[4]),
    [{ durable: true, budgeted: true, lifetime: 100 }],
  )
})

test.each([
  [() => false, 0],
  [() => Promise.reject(new SameworldError('erased', '')), 0],
  [down, 1],
])('a decision that is not recorded is not given', async (fault, errors) => {
  const w = new Rig()
  w.once('authority.swap', fault, isRecord)
  const refused = { state: 'upstream_unavailable', source: 'ledger', reason: 'ledger_unavailable', value: undefined }
  is(await w.decision(counting).lookup(w.a, 1), 'miss', refused)
  assert.equal(w.eventsOf('store_error').filter(({ role }) => role === 'authority').length, errors)
  w.once('authority.swap', fault, isRecord)
  await assert.rejects(w.decision(down)(w.a, 1), /refused/)
})

test('a parent waits for a decision of its own', async () => {
  const [w, held] = [new Rig(), hold()]
  const decide = w.decision(counting)
  const inner = w.child((n, run) => decide(run, n))
  const parent = w.task(async (n, run, runs) => [await inner(run, n), await held.pass(), runs][2])
  const calls = [1, 2, 3].map(() => parent(w.a, 1))
  await held.reached
  held.release()
  assert.deepEqual(await Promise.all(calls), [1, 2, 3])
})

test('an audit of a decision leaves no record, and takes nothing stale', async () => {
  const w = new Rig()
  const decide = w.decision((_, run) => run.live.policy, { audit: 1 })
  await decide(w.a, 1)
  await decide(w.a, 1)
  await w.quiet()
  assert.deepEqual([w.eventsOf('audit')[0].finding, (await w.cache.ledger(w.a)).length], ['same', 1])
})

async function recorded(options = {}) {
  const w = new Rig()
  const cache = w.process(options)
  const decision = await w.decision(counting, {}, cache).lookup(w.a, 1)
  await w.time.pass(10)
  const partial = await w.task(() => part('half'), {}, cache).lookup(w.a, 1)
  await w.time.pass(10)
  await assert.rejects(w.child(down, {}, cache)(w.a, 1))
  const tasks = async (filter = {}, from = cache) => (await from.ledger(w.a, filter)).map(({ task }) => task).join()
  return { w, decision, partial, tasks }
}

test('the ledger gives what fits the filter', async () => {
  const { w, decision, partial, tasks } = await recorded()
  for (const [filter, expected] of [
    [{}, 'decide,task,child'],
    [{ id: decision.provenance.id }, 'decide'],
    [{ id: partial.provenance.id }, 'task'],
    [{ key: partial.key }, 'task'],
    [{ layer: 'decision' }, 'decide'],
    [{ layer: 'derived' }, 'task,child'],
    [{ status: 'failed' }, 'child'],
    [{ status: 'partial' }, 'task'],
    [{ since: START + 10, until: new Date(START + 10) }, 'task'],
  ] as const) {
    assert.equal(await tasks(filter), expected)
  }
  const [, half, failed] = await w.cache.ledger(w.a)
  assert.deepEqual(
    [half.value, half.error, failed.value, failed.error],
    ['half', undefined, undefined, 'connection refused'],
  )
})

test('what is no id reaches no store', async () => {
  const { w, tasks } = await recorded()
  const listed = w.spy('authority.list')
  for (const id of ['*a', 'a*', 'a'.repeat(37)]) assert.equal(await tasks({ id }), '')
  assert.deepEqual(listed, [])
})

test("a record ends with the retention of its time or of today, whichever is shorter, and so does a failure's space", async () => {
  const { w, tasks } = await recorded({ retention: () => 100 })
  assert.equal(await tasks({}, w.process({ retention: () => 10 })), 'child')
  w.advance(90)
  assert.equal(await tasks({}, w.cache), 'child')
  await w.time.pass(100)
  assert.deepEqual(await w.names('r'), [])
})

test('a damaged decision fails the reading; a lost, damaged or erased failure does not', async () => {
  const { w, tasks } = await recorded()
  for (const read of [() => undefined, () => new Uint8Array(3)]) {
    w.faults['entries.get'] = read
    assert.equal(await tasks(), 'decide')
  }
  const list = (edit) =>
    async function* (real) {
      for await (const { name, bytes } of real()) yield { name, bytes: edit(bytes) }
    }
  w.faults['authority.list'] = list((bytes) => bytes.fill(0, 1, 9))
  assert.equal(await tasks(), '')
  w.faults['authority.list'] = list((bytes) => bytes.subarray(0, -1))
  await rejectsWith(tasks(), 'corrupt_record')
})

test('a failure that cannot be recorded still reaches its caller', async () => {
  const w = new Rig()
  w.faults['entries.set'] = down
  is(await w.task(() => part()).lookup(w.a, 1), 'miss', { state: 'incomplete' })
  is(w.eventsOf('store_error')[0], undefined, { role: 'entries' })
})

test('recheck is not asked about an error, and a refusal says who refused', async () => {
  const w = new Rig()
  await assert.rejects(w.decision(down, { recheck: () => false })(w.a, 1), /connection refused/)
  is(await w.decision(counting, { recheck: () => false }).lookup(w.a, 1), 'miss', { source: 'recheck' })
  w.faults['authority.clock'] = down
  is(await w.decision(counting).lookup(w.a, 1), 'bypass', { source: 'authority' })
})

test("live's signal is aborted when its caller leaves", async () => {
  const [w, leaving, signals] = [new Rig(), new AbortController(), [] as AbortSignal[]]
  const live = (_, run) => signals.push(run.signal) && never()
  watch(w.decision(counting, { live })(w.a, 1, { signal: leaving.signal }))
  await w.quiet()
  leaving.abort()
  assert.equal(signals[0].aborted, true)
})

test('evidence that is no artifact is not looked for among them', async () => {
  const w = new Rig()
  const reads = w.spy('authority.get')
  await w.decision((_, run) => run.evidence({ id: '../any text' }) ?? 1)(w.a, 1)
  assert.deepEqual(reads, [])
})

test('a record has the inputs at every depth, also of what another process computed', async () => {
  const w = new Rig()
  const middleOn = (cache) => {
    const child = w.child(counting, {}, cache)
    return w.task((n, run) => child(run, n + 1), {}, cache)
  }
  await middleOn(w.process())(w.a, 1)
  const middle = middleOn(w.cache)
  await w.decision((n, run) => middle(run, n))(w.a, 1)
  const [{ steps }] = await w.cache.ledger(w.a)
  assert.deepEqual([middle.runs, steps.map(({ input }) => input)], [0, [1, 2]])
})

async function firstOf(chunks) {
  for await (const chunk of chunks) return chunk
}

test.each([
  ['left early', 2, (stream) => (run) => firstOf(stream(run, 'two'))],
  ['left by a task between', 2, (stream, w) => (run) => w.child((_, inner) => firstOf(stream(inner, 'two')))(run, 1)],
  ['read until it failed', 2, (stream) => (run) => collect(stream(run, 'fails')).catch(() => {})],
  ['never read on', 2, (stream) => (run) => stream(run, 'two').next()],
  ['read to its end', 1, (stream) => (run) => collect(stream(run, 'two'))],
  ['left at its last chunk', 1, (stream) => (run) => firstOf(stream(run, 'one'))],
])('over a stream that was %s, a decision that meets an unrelated invalidation runs %i times', async (_, runs, use) => {
  const w = new Rig()
  async function* chunks(kind) {
    if (kind !== 'one') yield 'first'
    if (kind === 'fails') throw new Error('broken')
    yield 'last'
  }
  const read = use(w.stream(chunks, { complete: (all) => all.at(-1) === 'last' }), w)
  const decide = w.decision(async (_, run, count) => {
    await read(run)
    if (count === 1) await w.cache.invalidate(w.a, { entity: 'unrelated' })
    return count
  })
  assert.equal(await decide(w.a, 1), runs)
})

test('a stream that ends only after the decision has been made still counts as open', async () => {
  const w = new Rig()
  const stream = w.stream(async function* () {
    yield 1
  })
  const decide = w.decision(async (_, run, count) => {
    const chunks = stream(run, count)
    await chunks.next()
    if (count > 1) return count
    await w.cache.invalidate(w.a, { entity: 'unrelated' })
    w.once('authority.clock', (real) => collect(chunks).then(real, real))
    return count
  })
  assert.equal(await decide(w.a, 1), 2)
})
