// The short way to a hit gives what the whole lookup would. A listener turns it off, so these caches have none.
import assert from 'node:assert/strict'
import fc from 'fast-check'
import { absent, memory, perTenant } from 'sameworld'
import { test } from 'vitest'
import { createCacheOn, engineOf } from '../../src/cache.ts'
import { keepProof } from '../../src/engine/proof.ts'
import { createWorld } from '../economics/world.ts'
import { is, rejectsWith } from '../promises/world.ts'
import { seeded } from '../value/arbitraries.ts'

const [a, b] = [{ tenant: 'a' }, { tenant: 'b' }]

function open(options = {}, taskOptions = {}) {
  const world = createWorld()
  const state: any = { allow: () => true, retention: undefined, asked: 0, runs: 0, repeats: 0 }
  const authorize = (caller, request) => ++state.asked && state.allow(caller, request)
  const settings = { store: world.store, authorize, retention: () => state.retention, ...options }
  const cache: any = createCacheOn(world.host, settings)
  const { uses } = engineOf(cache)
  const { countRepeat } = uses
  uses.countRepeat = (...args) => void (++state.repeats && countRepeat.apply(uses, args))
  const define = (more = {}, name = 'task') =>
    cache.derived(name, {
      versions: { code: 1 },
      compute(input, run) {
        run.dependsOn(`entity ${input}`)
        run.cost({ usd: 0.25 })
        return { run: ++state.runs, list: [{ text: 'long enough to be a text of its own' }] }
      },
      ...taskOptions,
      ...more,
    })
  const other = world.open()
  const totals = async (tenant = 'a') => {
    await cache.admin.stats()
    return (await other.sites(tenant))[0]?.totals
  }
  return { world, state, cache, define, task: define(), other: other.cache, totals }
}

/** An input gets a proof once the local tier has recognised it three times. */
async function prove(task, caller, input) {
  for (let calls = 0; calls < 4; calls++) await task(caller, input)
}

/** A cache whose next call for input 1 is a repeat. */
async function repeating(options = {}, taskOptions = {}) {
  const opened = open(options, taskOptions)
  await prove(opened.task, a, 1)
  assert.equal(opened.state.repeats, 0)
  await opened.task(a, 1)
  assert.equal(opened.state.repeats, 1)
  return opened
}

test('a repeat is the same hit, and each caller gets a copy of its own', async () => {
  const { task, state, cache } = await repeating()
  const first = await task(a, 1)
  first.list[0].text = first.run = 'edited'
  const results = [await task.lookup(a, 1), await task.lookup(a, 1), await task.lookup(a, 1)]
  assert.equal(state.repeats, 4)
  cache.on(() => {})
  const whole = await task.lookup(a, 1)
  assert.deepEqual([whole.value.run, state.repeats], [1, 4])
  for (const result of results) assert.deepEqual(result, whole)
  assert.notEqual(results[1].value.list[0], results[2].value.list[0])
})

test.each([
  ['an invalidation by another process', 'invalidated', ({ other }) => other.invalidate(a, { entity: 'entity 1' })],
  ['an erasure by another process', 'cold', ({ other }) => other.admin.erase('a')],
  ['its own erasure', 'cold', ({ cache }) => cache.admin.erase('a')],
  ['the end of its lifetime', 'expired', ({ world }) => world.skip(5000)],
  [
    'a shorter retention',
    'expired',
    ({ world, state }) => world.skip(Object.assign(state, { retention: 9 }).retention),
  ],
])('a proof ends with %s', async (_, reason, change) => {
  const opened = await repeating({}, { ttl: 5000 })
  const { task, state } = opened
  for (let calls = 0; calls < 2; calls++) await task.lookup(a, 1)
  assert.equal(state.repeats, 2)
  await change(opened)
  is(await task.lookup(a, 1), 'miss', { reason })
})

test('a proof holds to the last millisecond, and is renewed after an invalidation of something else', async () => {
  const { task, state, world, cache } = await repeating({}, { ttl: 5000 })
  world.skip(4999)
  await cache.invalidate(a, { entity: 'another' })
  for (let calls = 0; calls < 3; calls++) await task(a, 1)
  assert.deepEqual([state.runs, state.repeats], [1, 3])
})

test('a proof is for one tenant, one input and one definition of the task', async () => {
  const { task, define, world } = await repeating()
  const [newer, brief] = [define({ versions: { code: 2 } }), define({ ttl: 10 })]
  const runsOf = async (each, caller, input) => {
    await prove(each, a, 'warm')
    await task(a, 1)
    return (await each(caller, input)).run
  }
  const first = (await task(a, 1)).run
  assert.notEqual(await runsOf(task, b, 1), first)
  assert.notEqual(await runsOf(task, a, '1'), first)
  assert.notEqual(await runsOf(newer, a, 1), first)
  assert.equal(await runsOf(brief, a, 1), first)
  world.skip(10)
  assert.notEqual(await runsOf(brief, a, 1), first)
})

test.each([
  ['refuses', () => false, { code: 'denied' }],
  ['refuses later', async () => false, { code: 'denied' }],
  ['says something other than true', () => 1, { code: 'denied' }],
  ['throws', () => assert.fail('broken'), { message: 'broken' }],
])('nothing is repeated when authorize %s, and it is asked once', async (_, allow, error) => {
  const { task, state } = await repeating()
  Object.assign(state, { allow, asked: 0 })
  await assert.rejects(task(a, 1), error)
  assert.deepEqual([state.asked, state.repeats], [1, 1])
})

test('what authorize does while it is asked counts', async () => {
  const { task, state, world, cache } = await repeating()
  const { id } = engineOf(cache).scopes.of('a')
  state.allow = () => !!world.store.authority.mark(id, ['a'])
  assert.equal((await task(a, 1)).run, 2)
})

test('of two definitions that take turns, the later one repeats', async () => {
  const { task, state, define } = await repeating()
  const newer = define({ versions: { code: 2 } })
  for (let turn = 0; turn < 6; turn++) assert.deepEqual([(await newer(a, 1)).run, (await task(a, 1)).run], [2, 1])
  assert.equal(state.repeats, 6)
})

test("a shared entry repeats for every tenant until the operator ends it, and keeps no tenant's name", async () => {
  const { task, state, cache } = await repeating({}, { shared: 'public' })
  const { key, value } = await task.lookup(b, 1)
  assert.deepEqual([value.run, state.repeats], [1, 1])
  assert.equal(engineOf(cache).localTier.get(`e${key}`).known.proof.event.tenant, '')
  await task(b, 1)
  assert.equal(state.repeats, 2)
  await cache.admin.invalidate({ entity: 'entity 1' })
  assert.equal((await task(b, 1)).run, 2)
})

test('a repeat asks authorize what any hit does', async () => {
  const { task, state } = await repeating()
  const asked: unknown[] = []
  state.allow = (...args) => asked.push(args) > 0
  await task(a, 1)
  assert.deepEqual([asked, state.repeats], [[[a, { task: 'task', action: 'read', access: [] }]], 2])
})

test("a proof that another definition leaves while authorize is asked is not this one's", async () => {
  const { task, state, define } = await repeating()
  const newer = define({ versions: { code: 2 } })
  await newer(a, 1)
  state.allow = () => {
    state.allow = () => true
    return !!newer(a, 1)
  }
  assert.equal((await task(a, 1)).run, 1)
})

test.each(['allow', 'retention'])('an entry that is evicted while %s is asked leaves no proof', async (hook) => {
  let evict = () => {}
  const { task, state, world, cache } = await repeating({ retention: () => void (hook === 'retention' && evict()) })
  const { key } = await task.lookup(a, 1)
  // The input stays known through this one.
  await task(a, 1, { sample: 1 })
  await cache.invalidate(a, { entity: 'another' })
  evict = () => world.store.entries.delete(engineOf(cache).scopes.of('a').id, `e${key}`)
  if (hook === 'allow') state.allow = () => !evict()
  assert.equal((await task(a, 1)).run, hook === 'allow' ? 3 : 1)
  evict = () => {}
  assert.equal((await task(a, 1)).run, 3)
})

test('a hit that had to wait leaves no proof, so a remote clock is read once for each', async () => {
  const store = memory()
  let readings = 0
  const authority = { ...store.authority, clock: async (...args) => ++readings && store.authority.clock(...args) }
  const { task } = open({ store: { ...store, authority } })
  await prove(task, a, 1)
  readings = 0
  await task(a, 1)
  assert.equal(readings, 1)
})

test('only a reported hit on the resident entry leaves a proof', () => {
  const served = { state: 'found', dependencies: [], provenance: { access: [] } }
  const hit = { status: 'hit', served, resident: { entry: served, known: { tape: [] } }, event: {} }
  const others = [{ status: 'stale' }, { served: undefined }, { served: { ...served } }, { resident: undefined }]
  for (const other of [...others, { event: undefined }]) assert.equal(keepProof({ ...hit, ...other }), undefined)
})

test('the entry store hears of repeats within a second', async () => {
  const world = createWorld()
  let touches = 0
  const entries = { ...world.store.entries, touch: () => void touches++ }
  const { task } = await repeating({ store: { ...world.store, entries } })
  touches = 0
  for (let calls = 0; calls < 3; calls++) await task(a, 1)
  assert.equal(touches, 0)
  world.skip(1000)
  await task(a, 1)
  // Five repeats and the two hits before them, each told for the entry and for its pointer.
  assert.equal(touches, 14)
})

test('a bad caller and a closed cache are refused, not thrown at', async () => {
  const { task, cache } = await repeating()
  await rejectsWith(task({ tenant: ' ' }, 1), 'invalid_caller')
  await cache.close()
  await rejectsWith(task(a, 1), 'closed')
})

test.each([
  ['fails', () => assert.fail('down')],
  ['fails later', async () => assert.fail('down')],
])('nothing is served when the clock %s', async (_, broken) => {
  const store = memory()
  let { clock } = store.authority
  const authority = { ...store.authority, clock: (...args) => clock(...args) }
  const { task } = await repeating({ store: { ...store, authority } })
  clock = broken
  assert.equal((await task(a, 1)).run, 2)
})

test('a proof goes with its entry', async () => {
  const { task, world, cache } = await repeating()
  const { key } = await task.lookup(a, 1)
  await task(a, 1, { sample: 1 })
  world.store.entries.delete(engineOf(cache).scopes.of('a').id, `e${key}`)
  assert.equal((await task(a, 1)).run, 3)
})

test.each([
  ['varies by a field', { varyBy: ['role'] }],
  ['has a version for each tenant', { versions: { code: 1, tuning: perTenant(() => 1) } }],
  ['normalises', { normalize: (input) => input }],
  ['is audited', { audit: 1e-9 }],
  ['may lag', { maxLag: 1000 }],
  ['needs a label', { compute: (_, run) => run.requires('label') ?? 1 }],
  ['found nothing', { absentFor: 1000, compute: () => absent({ source: 'index' }) }],
])('a task that %s is looked up in full each time', async (_, options) => {
  const { task, state } = open({}, options)
  for (let calls = 0; calls < 6; calls++) await task.lookup({ ...a, role: 'reader' }, 1)
  is(await task.lookup({ ...a, role: 'reader' }, 1), 'hit')
  assert.equal(state.repeats, 0)
})

test('a parent is told of a nested hit, and is checked against the tasks under it', async () => {
  const { task, define, state, cache } = await repeating()
  const parent = define({ compute: (input, run) => task(run, input) }, 'parent')
  for (let calls = 0; calls < 6; calls++) await parent(a, 1)
  assert.equal(state.repeats, 1)
  await cache.invalidate(a, { entity: 'entity 1' })
  assert.equal((await parent(a, 1)).run, 2)
})

test('a listener that comes late hears every call, and repeats go on once it has left', async () => {
  const { task, state, cache } = await repeating()
  let heard = 0
  const leave = cache.on(() => void heard++)
  for (let calls = 0; calls < 3; calls++) await task(a, 1)
  leave()
  await task(a, 1)
  assert.deepEqual([heard, state.repeats], [3, 2])
})

test('the meter counts every repeat, times one in 256, and drops those of an erased tenant', async () => {
  const { task, state, cache, totals } = await repeating()
  for (let calls = 0; calls < 600; calls++) await task(a, 1)
  const { calls, hits, savedUsd } = await totals()
  assert.deepEqual([calls, hits, savedUsd, state.repeats], [605, 604, 151, 598])
  for (let calls = 0; calls < 5; calls++) await task(a, 1)
  await cache.admin.erase('a')
  await task(a, 1)
  assert.equal((await totals()).calls, 1)
})

test('repeats of a tenant that another process erased are not counted for its successor', async () => {
  const { task, define, world, other, cache } = await repeating()
  for (let calls = 0; calls < 9; calls++) await task(a, 1)
  await other.admin.erase('a')
  // As on a host that was frozen: the meter's write is due, and its timer has not fired.
  world.skip(11_000)
  await define({}, 'later')(a, 1)
  const { sites } = await cache.stats(a)
  assert.deepEqual(
    sites.map(({ task }) => task),
    ['later'],
  )
})

test('counting repeats starts no write, however many sites and proofs wait', async () => {
  const { task, cache } = open({ store: undefined })
  for (const _ of [1, 2, 3, 4, 5, 6]) for (let input = 0; input < 4000; input++) await task(a, input)
  const { events } = engineOf(cache)
  for (let site = 0; site < 50_001; site++) {
    events.emit({ type: 'spend', tenant: `t${site % 1000}`, task: `s${Math.floor(site / 1000)}`, spentUsd: 1 })
  }
  assert.equal((await cache.stats(a)).sites[0].totals.hits, 20_000)
})

test('a refusal that the call never gets to is no unhandled rejection', async () => {
  const { task, state } = await repeating()
  await prove(task, a, { id: 1 })
  state.allow = () => assert.fail('broken')
  const readOnce = {
    get id() {
      return state.asked > 9 ? assert.fail('read again') : 1
    },
  }
  await rejectsWith(task(a, readOnce), 'unkeyable_input')
  await new Promise(setImmediate)
})

test('what plans share holds nothing of an entry that has gone, and a large entry gets no second plan', async () => {
  const { define, world, cache } = open()
  const task = define({ compute: (pin) => ({ pin, unit: 'kg', pad: pin === 'large' ? 'x'.repeat(20_000) : '' }) })
  const { localTier, scopes } = engineOf(cache)
  const scope = scopes.of('a').id
  const hit = async (pin) => {
    for (let calls = 0; calls < 5; calls++) assert.equal((await task(a, pin)).pin, pin)
    return localTier.get(`e${(await task.lookup(a, pin)).key}`)
  }
  const [first, second, third] = [await hit('1111'), await hit('2222'), await hit('3333')]
  assert.deepEqual([first.plan[1].pin, second.plan[1]], ['1111', { pin: null, unit: 'kg', pad: '' }])
  assert.equal(third.plan[1], second.plan[1])
  world.store.entries.delete(scope, third.address.entryName)
  assert.equal((await hit('4444')).plan[1].pin, '4444')
  assert.equal((await hit('large')).plan, undefined)
})

test('a retention that wavers leaves no proof longer than the one recorded', async () => {
  const answers = [undefined, 10]
  let retention = () => undefined
  const { task, world } = open({ retention: () => retention() })
  for (let calls = 0; calls < 3; calls++) await task(a, 1)
  retention = () => answers.shift()
  await task(a, 1)
  retention = () => 10
  world.skip(10)
  assert.equal((await task(a, 1)).run, 2)
})

test('any run of calls and changes goes the same way with a listener and without', async () => {
  const caller = fc.constantFrom(a, b)
  const input = fc.constantFrom(1, 2)
  const moves = fc.oneof(
    { weight: 30, arbitrary: fc.tuple(fc.constantFrom('call', 'look'), caller, input, fc.nat(2)) },
    fc.tuple(fc.constant('invalidate'), caller, input),
    fc.tuple(fc.constantFrom('erase', 'refresh', 'refuse'), caller),
    fc.tuple(fc.constantFrom('skip', 'retain'), fc.constantFrom(40, 90, 1000)),
  )
  let repeats = 0
  async function play(script, isHeard) {
    const { task, define, state, cache, other, world, totals } = open()
    if (isHeard) cache.on(() => {})
    const tasks = [task, define({ ttl: 100, staleFor: 50 }), define({ versions: { code: 2 } })]
    const acts = {
      call: (caller, input, which) => tasks[which](caller, input).catch(({ code }) => code),
      look: async (caller, input, which) => ({ ...(await tasks[which].lookup(caller, input)), provenance: null }),
      invalidate: (caller, input) => other.invalidate(caller, { entity: `entity ${input}` }),
      erase: async ({ tenant }) => void (await cache.admin.erase(tenant)),
      refresh: (caller) => task(caller, 1, { refresh: true }).catch(({ code }) => code),
      refuse: (caller) => void Object.assign(state, { allow: (each) => each !== caller || state.asked % 3 > 0 }),
      skip: world.skip,
      retain: (retention) => void Object.assign(state, { retention }),
    }
    const seen: unknown[] = []
    for (const [act, ...args] of script) {
      seen.push(await acts[act](...args), state.asked)
      await engineOf(cache).background.idle()
    }
    repeats += state.repeats
    return [seen, await totals('a'), await totals('b')]
  }
  const property = fc.asyncProperty(fc.array(moves, { minLength: 60, maxLength: 120 }), async (script) => {
    assert.deepEqual(await play(script, false), await play(script, true))
  })
  await fc.assert(property, seeded(150))
  assert.ok(repeats > 100, `${repeats} repeats`)
})
