// Invalidation, pruning, lost clocks and maxLag.
import assert from 'node:assert/strict'
import { absent } from 'sameworld'
import { test } from 'vitest'
import { SameworldError } from '../../src/base/errors.ts'
import { prune } from '../../src/engine/invalidate.ts'
import { outdatedBy } from '../../src/engine/marks.ts'
import { gate, hold, is, rejectsWith } from '../promises/world.ts'
import { counting, heldAt, Rig, START, watch } from './rig.ts'

const naming = (_, run, runs) => run.dependsOn('order') ?? runs
const everywhere = { shared: 'public' }

test.each([
  ['another epoch', { epoch: 'other' }, true, 'clock_lost'],
  ['a clock that went back', { revision: 4 }, true, 'clock_lost'],
  ['a later mark', { marks: [undefined, { revision: 6 }] }, true, 'invalidated'],
  ['a mark that it has seen', { marks: [{ revision: 5 }] }, true, undefined],
  ['a later floor of keys', { floors: { key: 6, entity: 0 } }, false, 'marks_pruned'],
  ['a later floor of entities', { floors: { key: 0, entity: 6 } }, true, 'marks_pruned'],
  ['that floor, if it names none', { floors: { key: 0, entity: 6 } }, false, undefined],
  ['floors that it has seen', { floors: { key: 5, entity: 5 } }, true, undefined],
])('a stamp against %s', (_, differences, namesEntities, expected) => {
  const clock = { epoch: 'e', revision: 9, marks: [], floors: { key: 0, entity: 0 }, now: 0, ...differences }
  assert.equal(outdatedBy(clock as any, { epoch: 'e', revision: 5 }, namesEntities), expected)
})

test.each([
  [naming, 'marks_pruned'],
  [counting, undefined],
])('pruned entity marks end only work that names entities, stored or under way', async (compute, reason) => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task((input, run, runs) => [compute(input, run, runs), input === 2 && held.pass()][1] || runs)
  await task(w.a, 1)
  const running = task.lookup(w.a, 2)
  await held.reached
  await w.cache.invalidate(w.a, { entity: 'unrelated' })
  w.store.authority.prune(w.scopeOf(), 1)
  assert.equal((await task.explain(w.a, 1)).reason, reason)
  watch(task(w.a, 2))
  await w.quiet()
  assert.equal(task.runs, reason ? 3 : 2)
  held.release()
  await running
})

test('work that is under way when marks are pruned is stored only if it names no entity', async () => {
  const w = new Rig()
  const task = w.task(async (entities, run) => {
    run.dependsOn(...entities)
    await w.cache.invalidate(w.a, { entity: 'unrelated' })
    return w.store.authority.prune(w.scopeOf(), Infinity)
  })
  is(await task.lookup(w.a, ['order']), 'miss', { reason: 'marks_pruned' })
  is(await task.lookup(w.a, []), 'miss', { reason: 'cold' })
})

test('marks are pruned at every 10,000th revision, all but the last 100,000', async () => {
  const w = new Rig()
  const pruned = w.spy('authority.prune')
  for (const revision of [10_000, 100_000, 100_001, 110_000, 110_001]) {
    w.faults['authority.mark'] = () => ({ revision })
    await w.cache.invalidate(w.a, { all: true })
  }
  assert.equal(await prune(w.engine, { id: 'scope', tenant: undefined }, 100_000), 0)
  assert.deepEqual(pruned, [[w.scopeOf(), 10_000]])
})

test('a mark fits every store, and an empty list marks nothing', async () => {
  const w = new Rig()
  const marks = w.spy('authority.mark')
  for (const target of [{ entity: [] }, { entity: ['É', 'É'] }, { task: 'É' }]) await w.cache.invalidate(w.a, target)
  assert.match(marks.map(([, names]) => names).join(' '), /^e[0-9a-f]{32} t[0-9a-f]{32}$/)
})

const key = 'a'.repeat(64)
test.each([
  [null],
  ['a'],
  [[]],
  [{ entity: ['a', ''] }],
  [{ entity: true }],
  [{ task: ['a'] }],
  [{ tsak: key }],
  [{ key: `${key}a` }],
  [{ key: `g${key}` }],
  [{ key: [key] }],
])('the target %j is refused', async (target) => {
  const w = new Rig()
  await rejectsWith(w.cache.invalidate(w.a, target), 'invalid_target')
})

test('an invalidation is authorized by its task, checked and told', async () => {
  const [w, asked] = [new Rig(), [] as string[]]
  w.allow = (_, { task, action }) => asked.push(`${action} ${task}`) > 0
  await w.cache.invalidate(w.a, { task: 'undefined here' })
  await w.cache.invalidate(w.a, { entity: '00000000' })
  await w.cache.invalidate(w.a, { all: true })
  await w.cache.admin.invalidate({ key })
  assert.deepEqual(asked, ['invalidate undefined here', 'invalidate *', 'invalidate *'])
  assert.deepEqual(
    w.eventsOf('invalidate').map(({ tenant, kind, names }) => [tenant, kind, ...names]),
    [
      [w.a.tenant, 'task', 'undefined here'],
      [w.a.tenant, 'entity', '00000000'],
      [w.a.tenant, 'all'],
      [undefined, 'key', key],
    ],
  )
  await rejectsWith(w.cache.invalidate(w.a, { all: true }, { vai: {} }), 'invalid_option')
  await rejectsWith(w.cache.invalidate(w.a, { all: true }, { via: {} }), 'invalid_option')
  await w.cache.close()
  await rejectsWith(w.cache.admin.invalidate({ all: true }), 'closed')
})

test("a tenant's run may invalidate, and a shared task's may not", async () => {
  const w = new Rig()
  const compute = (_, run) => w.cache.invalidate(run, { entity: 'order' }).then(() => 'done')
  assert.equal(await w.task(compute)(w.a, 1), 'done')
  await rejectsWith(w.task(compute, everywhere)(w.a, 1), 'shared_target')
})

test('the operator marks the shared scope first and once, then 64 tenants at a time', async () => {
  const w = new Rig()
  const tenants = Array.from({ length: 128 }, (_, index) => `t${index}`)
  const [marked, answered] = [[] as string[], gate()]
  w.faults['authority.scopes'] = () => marked.push('list') && ['shared', ...tenants]
  w.faults['authority.mark'] = (_, scope) => marked.push(scope) && (scope === 'shared' || answered.opened)
  const done = w.cache.admin.invalidate({ all: true })
  await w.quiet()
  assert.equal(marked.length, 66)
  answered.open()
  await done
  assert.deepEqual(marked, ['shared', 'list', ...tenants])
})

test.each(['store_format', 'missing_dependency', 'invalid_option', 'budget_exceeded'])(
  'an invalidation that fails with %s rejects',
  async (code) => {
    const w = new Rig()
    const error = new SameworldError(code as any, 'why')
    const expected = code === 'budget_exceeded' ? { code: 'store_unavailable', cause: error } : error
    for (const method of ['authority.scopes', 'authority.mark']) {
      w.once(method, () => assert.fail(error))
      await assert.rejects(w.cache.admin.invalidate({ all: true }), expected)
    }
  },
)

test('an entry that outlived an invalidation is not checked against it again', async () => {
  const w = new Rig()
  const task = w.task(naming)
  await task(w.a, 1)
  await w.cache.invalidate(w.a, { entity: 'unrelated' })
  await task(w.a, 1)
  w.store.authority.prune(w.scopeOf(), 1)
  is(await task.lookup(w.a, 1), 'hit')
})

test('a slow reading of the clock does not move an entry back', async () => {
  const w = new Rig()
  const [task, late] = [w.task(naming), gate()]
  await task(w.a, 1)
  w.once('authority.clock', (real) => Promise.all([real(), late.opened]).then(([clock]) => clock))
  const slow = task(w.a, 1)
  await w.cache.invalidate(w.a, { entity: 'unrelated' })
  await task(w.a, 1)
  late.open()
  await slow
  w.store.authority.prune(w.scopeOf(), 1)
  is(await task.lookup(w.a, 1), 'hit')
})

test('an entry from before a lost clock is a miss, here and in the store, though the revisions agree', async () => {
  const w = new Rig()
  const [task, other] = [w.task(counting), w.elsewhere(counting)]
  await task(w.a, 1)
  w.loseClock()
  await other(w.a, 2)
  assert.deepEqual(
    [(await task.explain(w.a, 1)).reason, (await other.explain(w.a, 1)).reason],
    ['clock_lost', 'clock_lost'],
  )
})

test("a nested call takes nothing from its tenant's successor, and makes no clock", async () => {
  for (const returns of [true, false]) {
    const [w, held] = [new Rig(), hold()]
    const child = w.child(counting)
    const parent = w.task((n, run) => held.pass().then(() => child.lookup(run, n)))
    const call = parent(w.a, 1)
    await held.reached
    w.loseClock()
    if (returns) await child(w.a, 1)
    held.release()
    is(await call, 'bypass', { reason: 'clock_lost', value: returns ? 2 : 1 })
    assert.equal(w.store.authority.clock(w.scopeOf(), []) !== undefined, returns)
  }
})

test('work that loses its clock writes nothing, not even that it failed', async () => {
  const w = new Rig()
  const task = w.task((fails) => [w.loseClock(), fails ? assert.fail('boom') : 1][1])
  is(await task.lookup(w.a, false), 'miss', { reason: 'clock_lost' })
  await assert.rejects(task(w.a, true), /boom/)
  assert.deepEqual([await w.names(''), w.eventsOf('store_error')], [[], []])
})

test('a call does not wait for work whose clock is gone', async () => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task(heldAt(held))
  watch(task(w.a, 1))
  await held.reached
  w.loseClock()
  assert.equal(await task(w.a, 1), 2)
})

test('a clock that is lost as soon as it is made means a bypass', async () => {
  const w = new Rig()
  w.faults['authority.create'] = () => true
  is(await w.task(counting).lookup(w.a, 1), 'bypass', { reason: 'clock_lost', value: 1 })
})

/** A task with `maxLag` whose last reading of the clock another process has outdated. */
async function lagging(options = {}) {
  const w = new Rig()
  const task = w.task(counting, { maxLag: '1s', ...options })
  await w.time.pass(5000)
  await task(w.a, 1)
  await task(w.a, 1)
  await w.process().invalidate(w.a, { all: true })
  return { w, task }
}

test('maxLag covers no nested call, and no task without it', async () => {
  const { w, task } = await lagging()
  assert.equal(await task(w.a, 1), 1)
  assert.equal((await w.task(counting).explain(w.a, 1)).reason, 'invalidated')
  assert.equal(await w.child((n, run) => task(run, n))(w.a, 1), 2)
})

test('maxLag covers no entry older than its reading', async () => {
  const w = new Rig()
  const task = w.task((n, run, runs) => run.dependsOn(`order:${n}`) ?? runs, { maxLag: '1s' })
  await task.many(w.a, [1, 2])
  await w.cache.invalidate(w.a, { entity: 'order:1' })
  await task(w.a, 2)
  is(await task.lookup(w.a, 1), 'miss', { reason: 'invalidated' })
})

test('an entry expires on time within maxLag', async () => {
  const { w, task } = await lagging({ ttl: 500 })
  await w.time.pass(499)
  is(await task.lookup(w.a, 1), 'hit')
  await w.time.pass(1)
  is(await task.lookup(w.a, 1), 'miss')
})

test.each<[string, (w: Rig) => unknown]>([
  ['invalidation', (w) => w.cache.invalidate(w.a, { entity: 'unrelated' })],
  ['erasure', (w) => w.once('entries.list', () => []) ?? w.cache.admin.erase(w.a.tenant)],
  ['invalidation of a tenant that is gone', (w) => w.loseClock() ?? w.cache.admin.invalidate({ all: true })],
])("a cache's own %s ends its maxLag", async (_, act) => {
  const { w, task } = await lagging()
  await act(w)
  assert.equal(await task(w.a, 1), 2)
})

test("a reading sent before the cache's own invalidation starts no maxLag", async () => {
  const w = new Rig()
  const [task, late] = [w.task(counting, { maxLag: '1s' }), gate()]
  await task(w.a, 1)
  w.once('authority.clock', (real) => Promise.all([real(), late.opened]).then(([clock]) => clock))
  const slow = task(w.a, 1)
  await w.cache.invalidate(w.a, { all: true })
  late.open()
  assert.deepEqual([await slow, await task(w.a, 1)], [1, 2])
})

test('a value that has become absent is no longer served stale, in any process', async () => {
  const w = new Rig()
  const compute = (_, __, runs) => (runs === 1 ? 'found' : absent({ source: 's' }))
  const options = { ttl: 10, staleFor: '1h' }
  const [task, other] = [w.task(compute, options), w.elsewhere(counting, options)]
  await task(w.a, 1)
  await other(w.a, 1)
  await w.time.pass(10)
  await task(w.a, 1)
  await w.quiet()
  is(await other.lookup(w.a, 1), 'miss')
})

test.each([false, true])('a refresh overtakes older work, which then stores nothing', async (isRefresh) => {
  const [w, held] = [new Rig(), hold()]
  const task = w.task((_, run, runs) => run.dependsOn(`run:${runs}`) ?? heldAt(held)(_, run, runs))
  const old = task.lookup(w.a, 1, { refresh: isRefresh })
  await held.reached
  if (isRefresh) await w.cache.invalidate(w.a, { entity: 'run:1' })
  is(await task.lookup(w.a, 1, { refresh: true }), 'miss', { value: 2, reason: 'refresh' })
  held.release()
  is(await old, 'miss', { value: 1, reason: isRefresh ? 'invalidated' : 'refresh' })
  is(await task.lookup(w.a, 1), 'hit', { value: 2 })
})

test('an explanation names what was invalidated since the entry was made, 20 things at most', async () => {
  const w = new Rig()
  const entities = Array.from({ length: 30 }, (_, index) => `order:${index}`)
  const child = w.child((_, run) => run.dependsOn(...entities) ?? 1)
  const task = w.task((n, run) => child(run, n))
  const after = async (act) => {
    const { key, provenance } = await task.lookup(w.a, 1)
    const target = await act(key, provenance.nested[0].key)
    if (target !== 1) await w.cache.invalidate(w.a, target)
    const { changes } = await task.explain(w.a, 1)
    assert.ok(changes.every(({ at, message }) => at === START && !message.includes('undefined')))
    return changes.map(({ name, task }) =>
      [name === key ? 'key' : name?.slice(0, 60).length === 60 ? 'nested key' : name, task].join(),
    )
  }
  assert.deepEqual(await after(() => ({ entity: 'order:3' })), ['order:3,'])
  assert.deepEqual(await after(() => ({ task: 'child' })), ['child,'])
  assert.deepEqual(await after(() => ({ task: 'task' })), ['task,'])
  assert.deepEqual(await after(() => ({ all: true })), [','])
  assert.deepEqual(await after((key) => ({ key })), ['key,'])
  assert.deepEqual(await after((_, key) => ({ key })), ['nested key,child'])
  assert.deepEqual(await after(() => child(w.a, 1, { refresh: true })), [',child'])
  assert.equal((await after(() => ({ entity: entities }))).length, 20)
})

test('a reading of a new clock covers no entry of the old one, though the revisions agree', async () => {
  const w = new Rig()
  const task = w.task(counting, { maxLag: '1s' })
  await task(w.a, 1)
  w.loseClock()
  await task(w.a, 2)
  await task(w.a, 2)
  is(await task.lookup(w.a, 1), 'miss', { reason: 'clock_lost' })
})

test('a call that has read the clock does not fall back on an older reading', async () => {
  const { w, task } = await lagging()
  w.engine.localTier.dropScope(w.scopeOf())
  is(await task.lookup(w.a, 1), 'miss', { reason: 'invalidated' })
})

test("an erasure takes the tenant's key, entries and last reading out of this process", async () => {
  for (const erase of [(w) => w.cache.admin.erase(w.a.tenant), (w) => w.loseClock() ?? w.elsewhere(counting)(w.a, 9)]) {
    const { w, task } = await lagging()
    const { keyring, scopes, recentClocks, localTier } = w.engine
    const { epoch } = w.store.authority.clock(w.scopeOf(), [])
    await erase(w)
    w.faults['authority.secret'] = () => undefined
    await w.task(counting).explain(w.a, 1)
    assert.deepEqual([recentClocks.size, localTier.recognize(w.scopeOf(), 'task', 1), task.runs], [0, undefined, 1])
    assert.equal(await keyring.keyOf(scopes.of(w.a.tenant), epoch), undefined)
  }
})

test('an explanation makes no clock', async () => {
  const w = new Rig()
  await w.task(counting).explain(w.a, 1)
  assert.equal(w.store.authority.clock(w.scopeOf(), []), undefined)
})

test('an invalidation goes through the transaction that it is given', async () => {
  const [w, marked] = [new Rig(), [] as string[]]
  await w.cache.invalidate(w.a, { all: true }, { via: { mark: (_, names) => void marked.push(...names) } })
  assert.deepEqual(marked, ['a'])
})
