// Who may read a stream that is still being computed.
import assert from 'node:assert/strict'
import { absent } from 'sameworld'
import { test } from 'vitest'
import { Feed } from '../../src/engine/feed.ts'
import { collect, gate, hold, is, rejectsWith } from '../promises/world.ts'
import { counting, Handle, never, Rig, watch, withLabels } from './rig.ts'

/** A stream whose first reader has its first chunk, and whose first run is then held. */
async function running(w: Rig, before = (_run): unknown => undefined, after = (_run): unknown => undefined) {
  const held = hold()
  const task = w.stream(async function* (_, run, runs) {
    await before(run)
    yield runs
    await held.pass()
    await after(run)
    yield 'end'
  })
  const first = task({ ...w.a, labels: ['secret'] }, 1)
  await first.next()
  /** What a second caller has been given before the stream goes on, and then in all. */
  const join = async (start = () => task(w.a, 1)) => {
    const chunks: unknown[] = []
    const read = async () => {
      for await (const chunk of start()) chunks.push(chunk)
    }
    const reading = read().catch((error) => chunks.push(error.code))
    await w.quiet()
    const early = [...chunks]
    held.release()
    await reading
    return { early, chunks }
  }
  return { task, first, held, join }
}

test('a joiner reads along with a stream that rests on a settled, current nested result', async () => {
  const w = new Rig()
  const child = w.child(counting, { ttl: 10 })
  const { join } = await running(w, (run) => child(run, 1))
  w.advance(9)
  assert.deepEqual(await join(), { early: [1], chunks: [1, 'end'] })
})

test.each<[string, (w: Rig) => unknown]>([
  ['has expired', (w) => w.advance(11)],
  ['has a new version', (w) => w.child(counting, { versions: { code: 2 } })],
])('a joiner gets no chunk made from a nested result that %s', async (_, act) => {
  const w = new Rig()
  const child = w.child(counting, { ttl: 10 })
  const { join } = await running(w, (run) => child(run, 1))
  act(w)
  assert.deepEqual(await join(), { early: [], chunks: [2, 'end'] })
})

test('a joiner gets no chunk that rests on a decision, or on a label that it lacks', async () => {
  const w = new Rig()
  const decide = w.decision(counting)
  assert.deepEqual(await (await running(w, (run) => decide(run, 1))).join(), { early: [], chunks: [2, 'end'] })
  const guarded = new Rig()
  guarded.allow = withLabels
  const { join } = await running(guarded, (run) => run.requires('secret'))
  assert.deepEqual(await join(), { early: [], chunks: ['denied'] })
})

test('a joiner waits for the end while a nested call is under way', async () => {
  const [w, ended] = [new Rig(), gate()]
  const child = w.child(() => ended.opened)
  const { join } = await running(
    w,
    (run) => watch(child(run, 1)),
    () => ended.open(1) ?? w.quiet(),
  )
  assert.deepEqual(await join(), { early: [], chunks: [1, 'end'] })
})

test('chunks that rest on a stale value reach a joiner, unless it is under a decision', async () => {
  for (const isStrict of [false, true]) {
    const w = new Rig()
    const child = w.child(counting, { ttl: 10, staleFor: '1h' })
    await child(w.a, 1)
    w.advance(20)
    const { task, join } = await running(w, (run) => child(run, 1))
    async function* decided() {
      yield* await w.decision((n, run) => collect(task(run, n)))(w.a, 1)
    }
    const expected = isStrict ? { early: [], chunks: [2, 'end'] } : { early: [1], chunks: [1, 'end'] }
    assert.deepEqual(await join(isStrict ? decided : undefined), expected)
  }
})

test('a joiner that has begun to read is told when the rest is not for it', async () => {
  const w = new Rig()
  const decide = w.decision(counting)
  const { join } = await running(w, undefined, (run) => decide(run, 1))
  assert.deepEqual(await join(), { early: [1], chunks: [1, 'upstream_unavailable'] })
})

test('a joiner that has begun to read is not held up by a label that it has, and is stopped by a nested task', async () => {
  const w = new Rig()
  w.allow = (caller, { task }) => task !== 'child' || caller.labels !== undefined
  const child = w.child(counting)
  const { join } = await running(w, undefined, (run) => child(run, 1))
  assert.deepEqual(await join(), { early: [1], chunks: [1, 'denied'] })
})

test('a joiner whose authorize throws gets the error', async () => {
  const w = new Rig()
  const { task } = await running(w, (run) => run.requires('secret'))
  w.allow = (caller, { access }) => access.length === 0 || 'labels' in caller || assert.fail('no directory')
  await assert.rejects(collect(task(w.a, 1)), /no directory/)
})

test('a stream that declared something late is joined at its end only, also if it does so during the check', async () => {
  const [w, checked, held] = [new Rig(), gate(), hold()]
  w.allow = (caller, { access }) => !caller.slow || access.length === 0 || checked.opened
  const task = w.stream(async function* (_, run) {
    run.requires('any')
    yield 1
    run.dependsOn('late')
    yield 2
    await held.pass()
  })
  const first = task(w.a, 1)
  await first.next()
  const joiners = [watch(task.lookup({ ...w.a, slow: true }, 1))]
  await w.quiet()
  await first.next()
  joiners.push(watch(task.lookup(w.a, 1)))
  checked.open(true)
  await w.quiet()
  assert.deepEqual([joiners[0].settled, joiners[1].settled], [false, false])
  held.release()
  await w.quiet()
  for (const { value } of joiners) is(value, 'joined')
})

test('a chunk that cannot be copied goes to the first reader as it is, and keeps new joiners out', async () => {
  const [w, handle] = [new Rig(), new Handle()]
  w.engine.events.warn = () => {}
  const task = w.stream(async function* (_, __, runs) {
    yield runs
    yield handle
    yield 'end'
  })
  const [first, early] = [task(w.a, 1), task(w.a, 1)]
  await Promise.all([first.next(), early.next()])
  assert.equal((await first.next()).value, handle)
  assert.equal((await collect(task(w.a, 1)))[0], 2)
  assert.equal((await collect(early)).length, 2)
})

test('a stream too large to store is read whole, and computed again', async () => {
  const [w, block] = [new Rig(), ['x'.repeat(2 ** 19)]]
  const task = w.stream(async function* () {
    for (let chunks = 0; chunks < 4; chunks++) yield Array(100).fill(block)
  })
  const { value, ended } = await task.lookup(w.a, 1)
  assert.equal((await collect(value)).length, 4)
  is(await ended, 'miss', { state: 'found', reason: 'too_large', value: undefined })
  assert.equal((await task.explain(w.a, 1)).cache, 'miss')
  const first = task(w.a, 1)
  for (let chunks = 0; chunks < 3; chunks++) await first.next()
  const late = collect(task(w.a, 1))
  await w.quiet()
  await collect(first)
  assert.equal((await late).length, 4)
})

test('a stream is refreshed and audited with nobody reading it', async () => {
  const w = new Rig()
  const task = w.stream(
    async function* () {
      yield* [1, 2, 3]
    },
    { ttl: 10, staleFor: '1h', audit: 1 },
  )
  for (const later of [0, 0, 10]) {
    w.advance(later)
    await collect(task(w.a, 1))
    await w.quiet()
  }
  assert.deepEqual([w.eventsOf('audit')[0].finding, w.eventsOf('refresh')[0].stored], ['same', true])
})

test('a reader that leaves while it waits for a chunk is let go', async () => {
  const w = new Rig()
  const leaving = new AbortController()
  const { task } = await running(w)
  const joiner = task(w.a, 1, { signal: leaving.signal })
  await joiner.next()
  const next = joiner.next()
  await w.quiet()
  leaving.abort(Object.assign(new Error('left'), { code: 'left' }))
  await rejectsWith(next, 'left')
})

test('a feed makes one chunk unasked, and then as many as its fastest reader wants', async () => {
  const feed = new Feed()
  const [fast, slow] = [feed.attach(), feed.attach()]
  assert.equal(await feed.demanded(), true)
  feed.push(1)
  const demanded = watch(feed.demanded())
  await feed.read(fast)
  assert.deepEqual([feed.isAtEnd(fast), feed.isAtEnd(slow)], [true, false])
  assert.equal(demanded.settled, false)
  const reads = [feed.read(fast), feed.read(slow)]
  assert.equal(await feed.demanded(), true)
  feed.end()
  assert.deepEqual([(await reads[0]).done, await reads[1]], [true, { done: false, value: 1 }])
  assert.deepEqual([await feed.demanded(), await feed.started()], [false, true])
})

test.each([
  ['is refused', (caller) => !caller.isFirst],
  ['meets an error', (caller) => !caller.isFirst || assert.fail('no directory')],
])("a joiner is not given the first reader's ending when that reader %s", async (_, verdict) => {
  const [w, held] = [new Rig(), hold()]
  w.allow = (caller, { access }) => access.length === 0 || verdict(caller)
  const task = w.stream(async function* (_, run) {
    yield 1
    await held.pass()
    run.requires('late')
  })
  watch(collect(task({ ...w.a, isFirst: true }, 1)))
  await held.reached
  const { value, ended } = await task.lookup(w.a, 1)
  watch(collect(value))
  held.release()
  is(await ended, 'bypass', { state: 'upstream_unavailable', reason: 'in_flight' })
})

test('a joiner that leaves ends with its own reason', async () => {
  const [w, leaving] = [new Rig(), new AbortController()]
  const { task } = await running(w)
  const { ended } = await task.lookup(w.a, 1, { signal: leaving.signal })
  leaving.abort(new Error('left'))
  await assert.rejects(ended, /left/)
})

test('a stream with no chunk has not begun, and one that nobody takes chunks from runs to its end', async () => {
  const w = new Rig()
  const task = w.stream(async function* (count) {
    yield* Array(count).fill('chunk')
    return count === 0 ? absent({ source: 's' }) : undefined
  })
  is(await task.lookup(w.a, 0), 'miss', { state: 'absent' })
  is(await w.lookupWith({}, 'stream', 2), 'miss', { value: ['chunk', 'chunk'] })
})

test('the first reader gets chunks at once, whatever they are', async () => {
  const [w, handle] = [new Rig(), new Handle()]
  const task = w.stream(async function* () {
    yield handle
    await never()
  })
  assert.equal((await task(w.a, 1).next()).value, handle)
})
