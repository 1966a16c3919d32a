// What a call gets, and what is kept, when a store or the user's code fails.
import assert from 'node:assert/strict'
import { absent, denied, incomplete, perTenant, unavailable } from 'sameworld'
import { test } from 'vitest'
import { z } from 'zod'
import { SameworldError } from '../../src/base/errors.ts'
import { down, gate, is, rejectsWith } from '../promises/world.ts'
import { counting, Handle, never, Rig, watch } from './rig.ts'

const throwing = () => assert.fail('connection refused')
const roles = (w) => [...new Set(w.eventsOf('store_error').map(({ role }) => role))]

test.each(['wrong_master_key', 'store_format', 'missing_dependency', 'unsafe_store', 'invalid_option'])(
  'a mistake in the set-up, %s, is thrown rather than survived',
  async (code) => {
    const w = new Rig()
    w.faults['entries.get'] = () => Promise.reject(new SameworldError(code as any, ''))
    await rejectsWith(w.task(counting)(w.a, 1), code)
  },
)

test.each([[down], [throwing]])('an authority that fails is asked once, and nothing held is served', async (fault) => {
  const w = new Rig()
  const task = w.task(counting)
  await task(w.a, 1)
  let asked = 0
  w.faults['authority.clock'] = () => ++asked && fault()
  is(await task.lookup(w.a, 1), 'bypass', { reason: 'store_unavailable', value: 2 })
  assert.deepEqual([asked, roles(w)], [1, ['authority']])
  is(await task.explain(w.a, 1), 'bypass', { reason: 'store_unavailable' })
  assert.equal((await task.lookup(w.a, 2)).changes[0].reason, 'store_unavailable')
})

test('a result is not stored when the clock cannot be read after it', async () => {
  const w = new Rig()
  const task = w.task((_, __, runs) => (runs === 1 && w.once('authority.clock', down)) || runs)
  is(await task.lookup(w.a, 1), 'miss', { reason: 'store_unavailable' })
  assert.deepEqual([roles(w), await task(w.a, 1)], [['authority'], 2])
})

test.each([
  ['entries.set', () => false, 'too_large', []],
  ['entries.set', down, 'store_unavailable', ['entries']],
  ['entries.get', down, 'cold', ['entries']],
])('a store whose %s declines or fails is told apart', async (method, fault, reason, failed) => {
  const w = new Rig()
  w.faults[method] = fault
  const task = w.task(counting)
  is(await task.lookup(w.a, 1), 'miss', { reason })
  assert.deepEqual([roles(w), await task(w.a, 1)], [failed, method === 'entries.set' ? 2 : 1])
})

test('damage in the store does not hide why the entry held here ended, and a damaged pointer tells nothing', async () => {
  const w = new Rig()
  const task = w.task(counting)
  await task(w.a, 1)
  await w.cache.invalidate(w.a, { all: true })
  w.faults['entries.get'] = (_, __, name) => (name.startsWith('p') || task.runs === 1 ? new Uint8Array(60) : undefined)
  is(await task.lookup(w.a, 1), 'miss', { reason: 'invalidated' })
  is(await task.lookup(w.a, 2), 'miss', { reason: 'cold' })
})

test('off mode makes no clock and writes nothing, and observe mode leaves what would have been served', async () => {
  const w = new Rig()
  await assert.rejects(w.task(down, {}, w.process({ mode: 'off' }))(w.a, 1))
  assert.equal(w.store.authority.clock(w.scopeOf(), []), undefined)
  const cache = w.process({ mode: 'off' })
  await w.decision(counting, {}, cache)(w.a, 1)
  assert.deepEqual(await w.names('e'), [])
  is(await w.task(counting, {}, cache).explain(w.a, 1), 'bypass', { reason: 'mode_off' })
  const observing = w.task(counting, {}, w.process({ mode: 'observe' }))
  await observing(w.a, 1)
  assert.equal(w.eventsOf('lookup').at(-1).changes[0].reason, 'cold')
  await observing(w.a, 1, { refresh: true })
  assert.equal(await w.task(counting)(w.a, 1), 2)
})

test.each([
  [unavailable({ source: 's', retryAfter: 5 }), 'upstream_unavailable'],
  [denied({ source: 's' }), 'denied'],
  [absent({ source: 's' }), 'invalid_result'],
  [incomplete({ source: 's', value: [1, 2] }), 'invalid_result'],
  ['ab', 'invalid_result'],
  [{ state: 'denied' }, 'invalid_result'],
])('a whole batch may be unavailable or denied, and nothing else', async (result, code) => {
  const w = new Rig()
  await rejectsWith(w.cache.derived('batch', { computeMany: () => result }).many(w.a, [1, 2]), code)
})

test('a batch that throws or runs out of time fails each input as it did', async () => {
  const w = new Rig()
  await assert.rejects(w.cache.derived('batch', { computeMany: down }).many(w.a, [1, 2]), /refused/)
  const slow = watch(w.cache.derived('batch', { computeMany: never, timeout: 5 }).lookupMany(w.a, [1, 2]))
  await w.time.pass(5)
  for (const result of slow.value) is(result, 'miss', { state: 'upstream_unavailable', reason: 'timeout' })
})

test('a batch goes on while anyone wants one of its inputs', async () => {
  const [w, first, second] = [new Rig(), new AbortController(), new AbortController()]
  const signals: AbortSignal[] = []
  const batch = w.cache.derived('batch', { computeMany: (_, run) => signals.push(run.signal) && never() })
  watch(batch.many(w.a, [1, 2], { signal: first.signal }))
  await w.quiet()
  watch(batch(w.a, 2, { signal: second.signal }))
  for (const leaving of [first, second]) {
    await w.quiet()
    assert.equal(signals[0].aborted, false)
    leaving.abort()
  }
  await w.quiet()
  assert.equal(signals[0].aborted, true)
})

test('a batch keeps its order and its size, shares its cost, and never mixes versions', async () => {
  const [w, sent, late] = [new Rig(), [] as unknown[], gate()]
  const prompts = ['a', 'a', 'b', 'a', 'a']
  const batch = w.cache.derived('batch', {
    versions: {
      prompt: perTenant(() =>
        prompts.length === 5 ? late.opened.then(String.bind(null, prompts.shift())) : prompts.shift(),
      ),
    },
    batchSize: 3,
    computeMany: (inputs, run) => sent.push([run.versions.prompt, ...inputs]) && (run.cost({ usd: 3 }) ?? inputs),
  })
  const results = batch.lookupMany(w.a, [1, 2, 3, 4, 5])
  await w.quiet()
  late.open()
  assert.equal((await results)[0].provenance.cost.usd, 1)
  assert.deepEqual(sent, [
    ['a', 1, 2, 4],
    ['a', 5],
    ['b', 3],
  ])
  assert.equal(
    w.eventsOf('lookup').reduce((sum, { spentUsd }) => sum + spentUsd, 0),
    9,
  )
})

test('the stale inputs of a batch are refreshed together, and hold up no miss', async () => {
  const [w, sent] = [new Rig(), [] as unknown[]]
  const batch = w.cache.derived('batch', {
    ttl: 10,
    staleFor: '1h',
    computeMany: (inputs) => sent.push(inputs) && inputs,
  })
  await batch.many(w.a, [1, 2])
  w.advance(10)
  await batch.many(w.a, [1, 2])
  await w.time.pass(1)
  assert.deepEqual(sent, [
    [1, 2],
    [1, 2],
  ])
})

test('a value that fails its schema is told by five places at most, and never quoted', async () => {
  const w = new Rig()
  const task = w.task(() => [...'secrets'], { output: z.array(z.number()) })
  const error = await task(w.a, 1).catch((thrown) => thrown)
  assert.match(error.message, / at value\.0, value\.1, value\.2, value\.3, value\.4, so/)
  assert.equal(error.cause.length, 7)
  assert.equal((await w.cache.ledger(w.a))[0].reason, 'invalid_output')
  const validate = () => ({ issues: [{ path: [{ key: 'a' }] }, {}] })
  const custom = w.task(counting, { versions: { code: 1, schema: 1 }, output: { '~standard': { validate } } })
  await assert.rejects(custom(w.a, 1), / at value\.a, value, so/)
})

test('a value nested too deep goes to its caller unstored', async () => {
  const [w, deep] = [new Rig(), Array.from({ length: 257 }).reduce((inner) => [inner], 1)]
  w.engine.events.warn = () => {}
  const result = await w.task(() => deep).lookup(w.a, 1)
  assert.deepEqual([result.reason, result.value === deep], ['too_large', true])
})

test('an empty list is a value, except from a retrieval', async () => {
  const w = new Rig()
  const search = w.cache.retrieval('search', { versions: { corpus: 1, ranker: 1 }, compute: () => [] })
  is(await search.lookup(w.a, 1), 'miss', { reason: 'untyped_empty' })
  is(await w.task(() => []).lookup(w.a, 1), 'miss', { reason: 'cold' })
})

test('absentFor stores absence and no other negative result', async () => {
  const w = new Rig()
  const task = w.task(() => unavailable({ source: 's' }), { absentFor: '1h' })
  await task.lookup(w.a, 1)
  is(await task.lookup(w.a, 1), 'miss', { reason: 'upstream_unavailable' })
})

test.each<[string, string, (w: Rig, run) => unknown]>([
  ['nested_unstored', 'complete', (w, run) => w.child(() => null)(run, 1)],
  ['nested_unstored', 'complete', (w, run) => w.child(() => new Handle())(run, 1)],
  ['nested_failed', 'partial', (w, run) => w.child(down)(run, 1)],
  ['nested_failed', 'partial', (w, run) => w.child(counting)(run, () => {})],
  ['nested_failed', 'partial', (w, run) => w.elsewhere(counting)(run, 1)],
  ['nested_decision', 'complete', (w, run) => w.decision(counting)(run, 1)],
])('a parent says %s, and is %s', async (reason, status, nest) => {
  const w = new Rig()
  w.engine.events.warn = () => {}
  const result = await w.task((_, run) => Promise.allSettled([nest(w, run)]).then(() => 1)).lookup(w.a, 1)
  assert.deepEqual([result.reason, result.provenance.status], [reason, status])
})

test('a run that has timed out starts no nested call, and its late end changes nothing', async () => {
  const [w, slow] = [new Rig(), gate()]
  const child = w.child(counting)
  await child(w.a, 1)
  let nested
  const compute = (n, run) => slow.opened.then(() => (nested = watch(child(run, n))))
  const call = watch(w.task(compute, { timeout: 5 }).lookup(w.a, 1))
  await w.time.pass(5)
  slow.open()
  await w.quiet()
  assert.deepEqual([call.value.provenance.durationMs, nested.error.name], [5, 'TimeoutError'])
})

test('what a run does after its end changes nothing', async () => {
  const [w, checked] = [new Rig(), gate()]
  const [child, failing] = [w.child(counting, { ttl: 1 }), w.task(down, {}, w.cache, 'failing')]
  const ref = await w.process({ retention: () => '1h' }).raw.put(w.a, 'text')
  const runs: any[] = []
  const output = { '~standard': { validate: (value) => checked.opened.then(() => ({ value })) } }
  const task = w.task((_, run) => runs.push(run), { output, versions: { code: 1, schema: 1 } })
  const call = task.lookup(w.a, 1)
  await w.quiet()
  const [kept] = runs
  kept.dependsOn('order')
  kept.evidence('text')
  kept.cost({ usd: 1 })
  kept.requires('secret')
  await Promise.allSettled([child(kept, 1), failing(kept, 1), w.cache.raw.get(kept, ref)])
  checked.open()
  const { reason, provenance } = await call
  const nothing = { entities: [], evidence: [], nested: [], access: [], cost: undefined, expiresAt: undefined }
  is({ reason, ...provenance }, undefined, { reason: 'cold', status: 'complete', ...nothing })
  w.allow = (_, { task }) => task === 'task'
  is(await task.lookup(w.a, 1), 'hit')
})

test('a batch waits for its slowest input, whatever the others meet meanwhile', async () => {
  const [w, sent, slow, other] = [new Rig(), [] as number[][], gate(), gate()]
  let waits
  const batch = w.cache.derived('batch', {
    ttl: 10,
    staleFor: '1h',
    computeMany: (inputs) => sent.push(inputs) && (inputs[0] === 2 ? other.opened.then(() => inputs) : inputs),
  })
  await batch(w.a, 1)
  w.advance(10)
  watch(batch(w.a, 2))
  await w.quiet()
  w.allow = () => waits.shift() ?? true
  waits = [true, true, true, slow.opened]
  const all = batch.many(w.a, [1, 2, 3, 4])
  await w.quiet()
  other.open()
  await w.quiet()
  slow.open(true)
  await all
  assert.deepEqual(
    sent.map((inputs) => inputs.toSorted().join()),
    ['1', '2', '1,3,4'],
  )
})

test('the ledger says why a run failed', async () => {
  const w = new Rig()
  const search = (compute) => w.cache.retrieval('search', { versions: { corpus: 1, ranker: 1 }, compute })(w.a, 1)
  await Promise.allSettled([search(() => [{ tenant: 'another' }])])
  await Promise.allSettled([search(() => 'no list')])
  await Promise.allSettled([w.cache.derived('batch', { computeMany: () => [] })(w.a, 1)])
  assert.deepEqual((await w.cache.ledger(w.a)).map(({ reason }) => reason).sort(), ['foreign_chunk', 'threw', 'threw'])
})
