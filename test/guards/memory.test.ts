// What the engine holds in this process stays within bounds.
import assert from 'node:assert/strict'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { test } from 'vitest'
import { Cancellation } from '../../src/base/cancellation.ts'
import { Feed } from '../../src/engine/feed.ts'
import { KnownInput, LocalTier } from '../../src/engine/local-tier.ts'
import { Trace } from '../../src/engine/trace.ts'
import { Uses } from '../../src/engine/uses.ts'
import { is, rejectsWith } from '../promises/world.ts'
import { counting, Rig, watch } from './rig.ts'

/** Each resident takes 2,000 bytes unless `size` says otherwise. */
function tierOf(budget) {
  const tier = new LocalTier(budget)
  const put = (input, { size = 750, scope = 's', task = 't', variant = 'v' } = {}) => {
    const entryName = [scope, task, input, variant].join(' ')
    tier.put({ scope, task, variant, address: { entryName }, known: new KnownInput(input, 50) } as any, { size } as any)
    return entryName
  }
  return { tier, put, held: (...names) => names.map((name) => tier.get(name) !== undefined) }
}

test('the local tier evicts the oldest, and gives a used entry one more round', () => {
  const { tier, put, held } = tierOf(6000)
  const names = [put('a'), put('b'), put('c')]
  Object.assign(tier.get(names[0]) as object, { used: true })
  put('d')
  assert.deepEqual([held(...names), tier.recognize('s', 't', 'b')], [[true, false, true], undefined])
  put('e')
  assert.deepEqual(held(...names), [true, false, false])
  put('f')
  assert.deepEqual(held(...names), [false, false, false])
})

test('a local tier full of used entries still takes new ones, within its budget', () => {
  const { tier, put, held } = tierOf(6000)
  const names = [...'abcdefgh'].map((input) => {
    const name = put(input)
    Object.assign(tier.get(name) as object, { used: true })
    return name
  })
  assert.deepEqual(held(...names), [false, false, false, false, false, true, true, true])
  assert.deepEqual(held(put('large', { size: 4750 }), ...names.slice(5)), [true, false, false, false])
})

test('an entry past the budget evicts nothing but its predecessor, and a replaced one is counted once', () => {
  const { put, held } = tierOf(4000)
  const [a, b] = [put('a'), put('b'), put('b'), put('b')]
  assert.deepEqual(held(a, b), [true, true])
  put('b', { size: 2751 })
  assert.deepEqual(held(a, b), [true, false])
})

test('an input is held once for all its variants, and goes with the last', () => {
  const { tier, put } = tierOf(1e6)
  put('neighbour')
  const names = ['v1', 'v2', 'v3'].map((variant) => put('a', { variant }))
  const known = tier.recognize('s', 't', 'a') as KnownInput
  const found = () => ['v1', 'v2', 'v3'].map((variant) => known.resident(variant)?.address.entryName)
  assert.deepEqual(found(), names)
  tier.drop(names[1])
  assert.deepEqual(found(), [names[0], undefined, names[2]])
  tier.drop(names[0])
  assert.deepEqual([found(), tier.recognize('s', 't', 'a') === known], [[undefined, undefined, names[2]], true])
  tier.drop(names[2])
  assert.equal(tier.recognize('s', 't', 'a'), undefined)
  assert.ok(tier.recognize('s', 't', 'neighbour'))
  const [first, second] = ['v1', 'v2'].map((variant) => put('b', { variant }))
  tier.drop(second)
  assert.equal(tier.recognize('s', 't', 'b')?.resident('v1')?.address.entryName, first)
})

test('dropping a scope leaves the others', () => {
  const { tier, put, held } = tierOf(1e6)
  const names = [put('a'), put('b', { task: 'u' }), put('c', { task: 'u' }), put('a', { scope: 'other' })]
  tier.drop(names[1])
  tier.dropScope('s')
  tier.dropScope('unknown')
  assert.deepEqual(held(...names), [false, false, false, true])
})

test('an entry leaves the local tier when the store drops it or its tenant is erased, here or elsewhere', async () => {
  const w = new Rig()
  const task = w.task(counting)
  const keyOf = async (caller, input) => `e${(await task.lookup(caller, input)).key}`
  const names = [await keyOf(w.a, 1), await keyOf(w.a, 2), await keyOf(w.a, 3), await keyOf(w.b, 1)]
  const held = () => names.map((name) => w.engine.localTier.get(name) !== undefined)
  w.store.entries.delete(w.scopeOf(), names[0])
  assert.deepEqual(held(), [false, true, true, true])
  w.loseClock()
  assert.equal((await task.explain(w.a, 2)).reason, 'clock_lost')
  assert.deepEqual(held(), [false, false, false, true])
  await w.cache.close()
  w.store.entries.delete(w.scopeOf(w.b), names[3])
  assert.equal(held()[3], true)
})

test.each([
  ['local', 2 ** 27, true],
  ['eventual', 2 ** 27, false],
  ['local', undefined, false],
  ['eventual', 2 ** 20, false],
])('the local tier over a %s store of %s bytes holds 64 MB and more: %s', (visibility, budget, holds) => {
  const { localTier } = new Rig({ visibility, budget }).engine
  const fits = (size) => {
    localTier.put({ scope: 's', task: 't', address: { entryName: 'e' }, known: new KnownInput(1, 0) }, { size })
    return localTier.get('e') !== undefined
  }
  assert.deepEqual([fits(2 ** 19), fits(2 ** 21), fits(2 ** 26)], [true, budget !== 2 ** 20, holds])
})

test("an entry's size counts its value, its input and all that it rests on", async () => {
  const w = new Rig()
  const text = 'x'.repeat(20_000)
  const many = (count) => Array.from({ length: count }, (_, index) => `name ${index}`)
  const child = w.child(() => 1)
  const sizeOf = async (compute, input) => {
    const writes = w.spy('entries.set')
    await w.task(compute)(w.a, input)
    return writes.at(-2)?.[2].size
  }
  const sizes = [
    await sizeOf(() => text, 'value'),
    await sizeOf(() => 1, text),
    await sizeOf((_, run) => child(run, text), 'nested input'),
    await sizeOf((_, run) => child.many(run, many(12)), 'nested runs'),
    await sizeOf((_, run) => run.dependsOn(...many(90)) ?? 1, 'entities'),
    await sizeOf((_, run) => many(60).map(run.evidence).length, 'evidence'),
  ]
  for (const size of sizes) assert.ok(size > 15_000 && size < 25_000, String(sizes))
})

test('an entry read from the store is counted at its decoded size', async () => {
  const w = new Rig()
  const { key } = await w.task(() => 'x'.repeat(20_000)).lookup(w.a, 1)
  w.engine.localTier.drop(`e${key}`)
  is(await w.task(counting).lookup(w.a, 1), 'hit')
  const { size } = w.engine.localTier.get(`e${key}`).entry
  assert.ok(size > 60_000 && size < 70_000, String(size))
})

test('past 16 MB of nested inputs, an entry leaves the rest to their own entries', () => {
  const trace = new Trace()
  const nest = (id, inputSize, steps = []) => {
    const provenance = { id, task: 't', access: [], entities: [], evidence: [] }
    const trail = () => ({ input: id, inputSize, steps })
    trace.inherit({ provenance, names: [], dependencies: [], trail } as any, undefined)
  }
  nest('a', 2 ** 23)
  nest('b', 2 ** 23 - 1, [...trace.steps.values()] as never)
  nest('c', 2)
  nest('d', 1)
  const kept = [...trace.steps.values()].map(({ input, inputOmitted, inputSize }) => [input, inputOmitted, inputSize])
  assert.deepEqual(kept, [
    ['a', undefined, 2 ** 23],
    ['b', undefined, 2 ** 23 - 1],
    [undefined, true, 0],
    ['d', undefined, 1],
  ])
  assert.equal(trace.nestedInputSize, 2 ** 24)
})

test('hits are told to the store every second, 16 at most for an entry', () => {
  const touched: string[] = []
  const uses = new Uses({ touch: (_, name) => touched.push(name) } as any)
  const resident: any = { address: { entryName: 'e', pointerName: 'p' }, untold: 0 }
  uses.count(resident, 5000)
  assert.deepEqual([touched.splice(0), resident.used], [['e', 'p'], true])
  for (let hits = 0; hits < 30; hits++) uses.count(resident, 5999)
  assert.deepEqual(touched, [])
  uses.count(resident, 6000)
  uses.tell()
  assert.equal(touched.splice(0).length, 32)
  uses.count(resident, 1000)
  assert.deepEqual(touched, ['e', 'p'])
})

test('the store hears of hits before a write, at close, and from another process', async () => {
  const touched: string[] = []
  const w = new Rig({ touch: (_, name) => touched.push(name[0]) })
  const task = w.task(counting)
  await task.many(w.a, [1, 1])
  const after = async (work) => {
    await task(w.a, 1)
    touched.length = 0
    await task(w.a, 1)
    assert.deepEqual(touched, [])
    await work()
    return [...new Set(touched)].join()
  }
  assert.equal(await after(() => w.elsewhere(counting)(w.a, 1)), 'p')
  assert.equal(await after(() => task(w.a, 2)), 'e,p')
  assert.equal(await after(() => w.cache.close()), 'e,p')
})

test('a store that lists nothing and counts no uses serves all the same', async () => {
  const w = new Rig({ touch: undefined, onDrop: undefined, list: undefined })
  const task = w.task(counting)
  for (const each of [task, task, task, w.elsewhere(counting)]) assert.equal(await each(w.a, 1), 1)
  assert.deepEqual(await w.cache.ledger(w.a), [])
  await w.cache.close()
})

test('a finished call leaves no listener on a signal that lives on, and no flight', async () => {
  const w = new Rig()
  const { signal } = new AbortController()
  const shared = Cancellation.of(signal)
  const { onCancel } = shared
  let listening = 0
  shared.onCancel = (listener) => {
    const stop = onCancel.call(shared, listener)
    listening++
    return () => listening-- && stop()
  }
  const [task, decide] = [w.task(counting), w.decision(counting)]
  await Promise.all([task(w.a, 1, { signal }), task(w.a, 1, { signal }), decide.explain(w.a, 1, { signal })])
  assert.deepEqual([listening, w.engine.running.size, w.engine.joinable.size], [0, 0, 0])
})

const block = ['x'.repeat(2 ** 19)]

/** Its chunks hold one block many times over, so they are large on paper only. */
function overflowing() {
  const feed = new Feed()
  const [fast, slow] = [feed.attach(), feed.attach()]
  for (let chunks = 0; chunks < 3; chunks++) feed.push(Array(84).fill(block))
  assert.deepEqual([feed.overflowed, feed.replayable], [false, true])
  feed.push(Array(5).fill(block))
  assert.deepEqual([feed.overflowed, feed.replayable], [true, false])
  const readAll = async (cursor) => {
    while (cursor.position < 4) await feed.read(cursor)
  }
  return { feed, fast, slow, readAll }
}

test('a stream too large to store waits for its slowest reader, and then lets its chunks go', async () => {
  const { feed, fast, slow, readAll } = overflowing()
  await readAll(fast)
  const [next, demanded] = [feed.read(fast), watch(feed.demanded())]
  await feed.read(slow)
  assert.deepEqual([demanded.settled, feed.chunks.length], [false, 4])
  await readAll(slow)
  const second = feed.read(slow)
  assert.deepEqual([await feed.demanded(), feed.chunks.length], [true, 0])
  feed.push('last')
  assert.deepEqual([(await next).value, (await second).value], ['last', 'last'])
})

test('it waits neither for a reader that left nor for one that reads at the end, which is told what it lost', async () => {
  const { feed, fast, slow, readAll } = overflowing()
  const parked = feed.attach()
  await readAll(fast)
  feed.drain(parked)
  const demanded = feed.demanded()
  feed.detach(slow)
  assert.equal(await demanded, true)
  assert.equal((await feed.read(slow)).done, true)
  await rejectsWith(feed.read(parked), 'incomplete')
})

test('a feed that has let its chunks go keeps none that could not be copied', async () => {
  const { feed, fast, slow } = overflowing()
  const chunk: any = { read() {} }
  feed.push(chunk)
  for (const cursor of [fast, slow]) feed.detach(cursor)
  feed.drain()
  await feed.demanded()
  delete chunk.read
  assert.notEqual(feed.copyOf(chunk), chunk)
})

test('past 10,000 entities and pieces of evidence, steps no longer repeat theirs', () => {
  const trace = new Trace()
  const sizes = [
    [5000, 0],
    [4998, 1],
    [1, 1],
    [0, 1],
  ]
  for (const [id, [entities, evidence]] of sizes.entries()) {
    const provenance = { id, access: [], entities: Array(entities).fill('e'), evidence: Array(evidence).fill('e') }
    const trail = () => ({ inputSize: 0, steps: [] })
    trace.inherit({ provenance, names: [], dependencies: [], trail } as any, undefined)
  }
  assert.deepEqual(
    [...trace.steps.values()].map(({ provenance: { id, entities, evidence } }) => [
      id,
      entities.length + evidence.length,
    ]),
    [
      [0, 5000],
      [1, 4999],
      [2, 0],
      [3, 1],
    ],
  )
})

/** Megabytes that `work` leaves on the heap. */
function retainedBy(work) {
  setFlagsFromString('--expose-gc')
  const collectGarbage = runInNewContext('gc')
  const used = () => collectGarbage() ?? process.memoryUsage().heapUsed / 2 ** 20
  const before = used()
  work()
  return used() - before
}

test('the local tier keeps no name of what it has dropped, and no table that it has outgrown', () => {
  const { tier, put } = tierOf(6000)
  const long = (index) => Buffer.alloc(2 ** 19, String(index)).toString()
  for (const input of 'abcd') put(input)
  tier.drop('s t c v')
  const known = new KnownInput('churn', 50)
  const retained = retainedBy(() => {
    for (let index = 0; index < 8; index++) {
      for (const place of [{ scope: long(index) }, { task: long(index) }]) tier.drop(put('x', place))
    }
    for (let index = 0; index < 30_000; index++) {
      tier.put({ scope: 's', task: 't', address: { entryName: 'churn' }, known } as any, { size: 50 } as any)
    }
  })
  assert.ok(retained < 1.5 && tier.get('churn'), `${retained} MB`)
})

test('the local tier keeps nothing of the input that it last made a tape for, once that has gone', () => {
  const { tier, put } = tierOf(1e6)
  put('neighbour')
  const retained = retainedBy(() => {
    const input = [Buffer.alloc(2 ** 19, 'x').toString()].flatMap((text) =>
      [...'abcdefgh'].map((end) => Buffer.from(text + end).toString()),
    )
    tier.put(
      { scope: 's', task: 't', address: { entryName: 'e' }, known: new KnownInput(input, 1) } as any,
      { size: 1 } as any,
    )
    for (let finds = 0; finds < 4; finds++) assert.ok(tier.recognize('s', 't', input))
    tier.drop('e')
  })
  assert.ok(retained < 1.5, `${retained} MB`)
})
