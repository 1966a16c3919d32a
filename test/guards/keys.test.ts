import assert from 'node:assert/strict'
import { perTenant } from 'sameworld'
import { fields, pipe, trim } from 'sameworld/normalize'
import { test } from 'vitest'
import { canonicalBytes, hashValue } from '../../src/key/encode.ts'
import { InputIndex } from '../../src/key/input-index.ts'
import { captureKeyed } from '../../src/key/keyable.ts'
import { DeclaredVersions, labelsOf } from '../../src/key/versions.ts'
import { is, rejectsWith } from '../promises/world.ts'
import { counting, Rig } from './rig.ts'

const bare = (members) => Object.assign(Object.create(null), members)
const nestedTo = (depth, inner) => Array.from({ length: depth }).reduce((value) => [value], inner)
const encoded = (value) => Buffer.from(canonicalBytes(value))

test.each([
  [[0, -0, false, undefined, 255n], 0, 'a5:n0;n-0;fuiff;'],
  [bare({ a: 1 }), 0, 'b1:1:an1;'],
  ['x'.repeat(511), 0, `s511:${'x'.repeat(511)}`],
  ['x'.repeat(512), 512, 'l512:'],
  ['語'.repeat(512), 1024, 'w512:'],
  [Array(32).fill(1), 256, 'd32:'],
  [{ properties: [{ b: 1, a: 2 }] }, 0, 'o1:10:propertiesa1:o2:1:an2;1:bn1;'],
])('each kind of value has a fixed encoding (%#)', (value, bulk, outline) => {
  const bytes = encoded(value)
  assert.deepEqual([bytes[0], bytes.readUInt32LE(1), bytes.toString('latin1', 5 + bulk)], [1, bulk, outline])
})

test('text that is not Latin is marked as such, and large values are hashed whole', () => {
  assert.equal(encoded('語')[0], 0)
  const large = 'x'.repeat(300_000)
  assert.notEqual(hashValue(`${large}a`), hashValue(`${large}b`))
})

test('the order of many keys does not matter either', () => {
  const members = [...'abcdefghijklmnop'].map((key) => [key, 1])
  assert.equal(hashValue(Object.fromEntries(members)), hashValue(Object.fromEntries(members.toReversed())))
})

test('an input that is nested too deep is refused, also after a normaliser', () => {
  assert.deepEqual(captureKeyed(trim(nestedTo(256, ' a')), 'It').value, nestedTo(256, 'a'))
  for (const depth of [257, 20_000]) {
    assert.throws(() => captureKeyed(trim(nestedTo(depth, 1)), 'It'), { code: 'input_too_large' })
  }
})

test('a normaliser keeps holes and cycles, so that they are still refused', () => {
  const cycle = new Set<unknown>()
  assert.throws(() => captureKeyed(trim(cycle.add(cycle)), 'It'), /a cycle/)
  assert.equal(trim(Array(3)).length, 3)
})

test('fields changes objects alone, and the order of its names is no part of its version', () => {
  const normalize = fields(['b', 'a'], trim)
  assert.deepEqual([null, undefined, ' a', bare({ a: ' a' })].map(normalize), [null, undefined, ' a', bare({ a: 'a' })])
  assert.equal(String(normalize), String(fields(['a', 'b'], trim)))
})

test('bad arguments of normalisers and perTenant are refused', () => {
  for (const misuse of [() => pipe(trim, 7 as any), () => fields(['a', 7 as any], trim), () => perTenant(7 as any)]) {
    assert.throws(misuse, { code: 'invalid_option' })
  }
})

test('a short version is shown as it is, and no text can pass for the label of a long one', () => {
  const short = { text: 'x'.repeat(64), flag: true, none: null, count: 1 }
  assert.deepEqual(labelsOf(short), short)
  const long = labelsOf({ text: 'x'.repeat(65) })
  assert.notDeepEqual(labelsOf(long), long)
})

test('a change to any one version that is read for a tenant is a new key, and is named', async () => {
  const [scope, now] = [{ tenant: 'acme' }, { prompt: 1, index: 1 }]
  const declared = { model: 'm', prompt: perTenant(() => now.prompt), index: perTenant(async () => now.index) }
  const versions = new DeclaredVersions('task', declared, {}, 1)
  const before = await versions.resolve(scope, undefined)
  assert.equal(await versions.resolve(scope, undefined), before)
  now.index = 2
  const after = await versions.resolve(scope, undefined)
  assert.notEqual(after.digest, before.digest)
  assert.deepEqual([after.values, after.labels], Array(2).fill({ model: 'm', prompt: 1, index: 2 }))
})

test.each<[string, unknown[]]>([
  ['kinds', [null, {}, undefined, 0, -0, 'a', [], new Map(), bare({})]],
  ['lengths', [[1], [1, 1], [1, 1, undefined], 'a', 'ab']],
  ['members', [{ a: 1 }, { b: 1 }, { a: 1, b: 1 }, { a: 1, c: undefined }, { a: 1, b: 1, c: 1 }]],
  ['members that are undefined', [{ a: undefined, b: undefined }, { a: undefined }, {}]],
  [
    'what is missing',
    [{ a: { b: 1 } }, { a: { b: 2 } }, { a: null }, { a: new Map([[1, 1]]) }, { a: new Map([[1, 2]]) }],
  ],
  [
    'the order of properties',
    ['abc', 'acb', 'bac'].map((keys) => ({ properties: bare(Object.fromEntries([...keys].map((key) => [key, 1]))) })),
  ],
  ['bytes', [0, 1, 2].flatMap((byte) => [20, 39].map((at) => [new Uint8Array(40).fill(byte + 1, at, at + 1)]))],
  ['what follows equal bytes', [1, 2].map((n) => [new Uint8Array(2), n])],
])('inputs that differ in %s are found without a hash, until they are removed', (_, inputs) => {
  for (const order of [inputs, inputs.toReversed()]) {
    const index = new InputIndex()
    const items = order.map((input) => ({ input, inputHash: hashValue(input) }))
    for (const item of items) index.add(item)
    for (const item of items) {
      assert.equal(index.find(item.input), item)
      index.remove(item)
      assert.equal(index.find(item.input), undefined)
    }
    assert.deepEqual(index, new InputIndex())
  }
})

test('removing an item that no probe leads to leaves the one in its place', () => {
  const index = new InputIndex()
  const [first, second] = [{ a: undefined }, { b: undefined }].map((input) => ({ input, inputHash: hashValue(input) }))
  for (const item of [first, second]) index.add(item)
  index.remove(second)
  index.remove({ ...first })
  assert.deepEqual([index.find(first.input), index.size], [first, 1])
})

test('samples and varyBy values stay apart in the local tier, however they could be spelt', async () => {
  const w = new Rig()
  const task = w.task(counting, { varyBy: ['a', 'b'] })
  const callers = [
    ['x', 1n],
    ['x', 2n],
    ['x', new Set([1])],
    ['x', new Set([2])],
    ['x,', 'y'],
    ['x', ',y'],
  ]
  for (const [a, b] of callers) await task({ ...w.a, a, b }, 1)
  assert.equal(task.runs, callers.length)
  const child = w.child(counting)
  const parent = w.task((sample, run) => child(run, 1, { sample }))
  assert.deepEqual([await parent(w.a, 12, { sample: 1 }), await parent(w.a, 2, { sample: 11 })], [1, 2])
})

test("a varyBy value is captured when the call begins, and a nested call has its parent's", async () => {
  const w = new Rig()
  const caller = { ...w.a, roles: ['reader'] }
  const child = w.child((_, run) => run.caller.roles, { varyBy: ['roles'] })
  const call = w.task((n, run) => child(run, n), { varyBy: ['roles'] })(caller, 1)
  caller.roles.push('admin')
  assert.deepEqual(await call, ['reader'])
  await rejectsWith(child({ ...w.a, roles: [() => {}] }, 1), 'unkeyable_input')
})

test("a call's own versions are keyed, and named when they change", async () => {
  const w = new Rig()
  w.task(counting)
  const call = (account) => w.lookupWith({ versions: { account } })
  await call('a')
  is(await call('a'), 'hit')
  is(await call('b'), 'miss', { reason: 'version_changed', value: 2 })
})

test('a changed varyBy or a nested task that is no longer shared is a miss', async () => {
  const w = new Rig()
  let child = w.child(counting, { shared: 'public' })
  const parent = w.task((n, run) => child(run, n), { shared: 'public' })
  await parent(w.a, 1)
  child = w.child(counting, { versions: { code: 1, index: perTenant(() => assert.fail('it has no tenant')) } })
  is((await parent.explain(w.a, 1)).changes[0], undefined, {
    reason: 'nested_changed',
    name: 'definition',
    task: 'child',
  })
})

test('a parent that used two versions of one task is a miss, whichever came last', async () => {
  const w = new Rig()
  const children = [1, 2].map((code) => w.child(counting, { versions: { code } }))
  const parent = w.task(async (order, run) => [await children[order[0]](run, 1), await children[order[1]](run, 1)])
  for (const order of ['01', '10']) {
    await parent(w.a, order)
    is(await parent.explain(w.a, order), 'miss', { reason: 'nested_changed' })
  }
})

test('a shared parent of a shared task hits, and so does a parent of an artifact, whatever tasks there are', async () => {
  const w = new Rig()
  const child = w.child(counting, { shared: 'public' })
  const ref = await w.cache.raw.put(w.a, 'text')
  const parents = [
    w.task((n, run) => child(run, n), { shared: 'public' }),
    w.task((_, run) => w.cache.raw.get(run, ref), {}, w.cache, 'reader'),
  ]
  for (const parent of parents) await parent(w.a, 1)
  w.task(counting, { ttl: 1 }, w.cache, 'raw')
  w.advance(10)
  for (const parent of parents) is(await parent.lookup(w.a, 1), 'hit')
})

test('an input that no probe finds still hits at once on a store that lags', async () => {
  const w = new Rig({ visibility: 'eventual' })
  w.faults['entries.get'] = () => undefined
  const task = w.task(counting)
  for (const input of [{ a: undefined }, { b: undefined }]) await task(w.a, input)
  is(await task.lookup(w.a, { b: undefined }), 'hit')
})
