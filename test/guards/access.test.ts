import assert from 'node:assert/strict'
import { incomplete } from 'sameworld'
import { test } from 'vitest'
import { down, is, rejectsWith } from '../promises/world.ts'
import { counting, Rig, withLabels } from './rig.ts'

const secretly = (_, run, runs) => run.requires('secret') ?? runs

test.each([[1], ['true'], [{}], [Promise.resolve(1)]])('authorize does not admit with %j', async (verdict) => {
  const w = new Rig()
  w.allow = () => verdict
  const refused = { state: 'denied', source: 'authorize', reason: 'unauthorized', key: undefined }
  is(await w.task(counting).lookup(w.a, 1), 'bypass', refused)
  const error = await w.cache.invalidate(w.a, { all: true }).catch((thrown) => thrown)
  is(error.result, 'bypass', refused)
})

test('a caller may not be null or a function', async () => {
  const w = new Rig()
  for (const caller of [null, Object.assign(() => {}, w.a)])
    await rejectsWith(w.task(counting)(caller, 1), 'invalid_caller')
})

test.each([
  ['read', 'lookup'],
  ['write', 'lookup'],
  ['read', 'explain'],
  ['inspect', 'explain'],
])('without %s, a %s with refresh is denied', async (refused, method) => {
  const w = new Rig()
  w.allow = (_, { action }) => action !== refused
  const task = w.task(counting)
  const result = await task[method](w.a, 1, { refresh: true }).catch((error) => error.result)
  assert.deepEqual([result.state, task.runs], ['denied', 0])
})

test('a refused caller does not learn that a task is shared, and an admitted one may not refresh it', async () => {
  const w = new Rig()
  const task = w.task(counting, { shared: 'public' })
  w.allow = async () => true
  await task(w.a, 1)
  await rejectsWith(task(w.a, 1, { refresh: true }), 'shared_target')
  w.allow = () => false
  await rejectsWith(task(w.a, 1, { refresh: true }), 'denied')
})

test('authorize is asked for reading, once for the task and once for each list of labels', async () => {
  const [w, asked] = [new Rig(), [] as string[]]
  const child = w.child((label, run) => run.requires(label) ?? 1)
  const task = w.task((_, run) => child.many(run, ['a', 'b']))
  w.allow = (_, { action }) => action === 'read'
  await task(w.a, 1)
  w.allow = (_, { task, action, access }) => asked.push(`${action} ${task} ${access}`) > 0
  is(await task.lookup(w.a, 1), 'hit')
  assert.deepEqual(asked, ['read task ', 'read task a,b', 'read child a,b'])
  const plain = w.task(counting, {}, w.cache, 'plain')
  const parent = w.task((n, run) => plain(run, n), {}, w.cache, 'parent')
  for (const expected of ['miss', 'hit']) {
    asked.length = 0
    is(await parent.lookup(w.a, 1), expected)
    assert.deepEqual(asked, ['read parent ', 'read plain '])
  }
})

test('a caller without the labels learns nothing of the entry, its history or what it rested on', async () => {
  const w = new Rig()
  w.allow = withLabels
  await w.task(secretly)({ ...w.a, labels: ['secret'] }, 1)
  await w.cache.invalidate(w.a, { all: true })
  is(await w.task(secretly).explain(w.a, 1), 'miss', { reason: 'cold', provenance: undefined })
  const task = w.task(secretly, { versions: { code: 2 } })
  is(await task.explain(w.a, 1), 'miss', { reason: 'cold' })
  is(await task.lookup(w.a, 1), 'miss', { state: 'denied', source: 'authorize', provenance: undefined })
})

test('nor does a caller who may not read a nested task', async () => {
  const w = new Rig()
  const child = w.child(counting)
  await w.task((n, run) => child(run, n))(w.a, 1)
  w.allow = (_, { task }) => task !== 'child'
  is(await w.task(counting, { versions: { code: 2 } }).explain(w.a, 1), 'miss', { reason: 'cold' })
})

test("a caller's own error reaches it, whatever labels were named before", async () => {
  const w = new Rig()
  w.allow = withLabels
  await assert.rejects(w.task((_, run) => run.requires('secret') ?? down())(w.a, 1), /refused/)
})

test("the labels of a retrieval's chunks and of cited evidence are required, in a part too", async () => {
  const w = new Rig()
  w.allow = withLabels
  const chunks = [{ tenant: w.a.tenant, access: ['secret'] }]
  for (const result of [chunks, incomplete({ source: 's', value: chunks })]) {
    const search = w.cache.retrieval('search', { versions: { corpus: 1, ranker: 1 }, compute: () => result })
    is(await search.lookup(w.a, 1), 'miss', { state: 'denied', value: undefined })
  }
  is(await w.task((_, run) => run.evidence(chunks[0]) ?? 1).lookup(w.a, 1), 'miss', { state: 'denied' })
})

test('a run refuses what it cannot record, and takes a cost of nothing', async () => {
  const w = new Rig()
  for (const misuse of [
    (run) => run.evidence(null),
    (run) => run.requires('a', 7),
    (run) => run.cost({ usd: -1 }),
    (run) => run.cost({ usd: Infinity }),
    (run) => run.cost({ usd: 1, eur: 1 }),
  ]) {
    await rejectsWith(w.task((_, run) => misuse(run))(w.a, 1), 'invalid_option')
  }
  const { provenance } = await w.task((_, run) => run.cost({ usd: 0 }) ?? 1).lookup(w.a, 1)
  assert.deepEqual(provenance.cost, { usd: 0 })
})

test('no caller can edit the provenance that the next one gets', async () => {
  const w = new Rig()
  const task = w.task((_, run) => run.dependsOn('order') ?? 1, { varyBy: ['roles'] })
  const { provenance } = await task.lookup({ ...w.a, roles: ['reader'] }, 1)
  const parts = [provenance, provenance.entities, provenance.owner.varyBy.roles, provenance.versions]
  assert.ok(parts.every(Object.isFrozen))
})
