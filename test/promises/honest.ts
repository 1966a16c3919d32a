import assert from 'node:assert/strict'
import { absent, denied, incomplete, unavailable } from 'sameworld'
import { type Cases, gate, hold, is, rejectsWith, sharesEntries } from './world.ts'

const source = 'orders'
const isNumber = {
  '~standard': {
    version: 1,
    vendor: 'test',
    validate: (value) =>
      Number.isNaN(Number(value)) ? { issues: [{ message: 'no number' }] } : { value: Number(value) },
  },
}

export const honest: Cases = {
  async 'a negative result reaches its caller typed, and the next call reaches the producer'(w) {
    const negatives = [
      [absent({ source }), { state: 'absent' }],
      [incomplete({ source, value: [1] }), { state: 'incomplete', value: [1] }],
      [unavailable({ source, retryAfter: '2s' }), { state: 'upstream_unavailable', retryAfter: 2000 }],
      [denied({ source }), { state: 'denied' }],
    ] as const
    const task = w.task((index) => negatives[index]?.[0])
    for (const [index, [, expected]] of negatives.entries()) {
      is(await task.lookup(w.a, index), 'miss', { source, reason: expected.state, ...expected })
      await assert.rejects(
        task(w.a, index),
        (error: any) => error.code === expected.state && error.result.source === source,
      )
    }
    assert.equal(task.runs, 8)
  },

  async 'absence is stored only for absentFor, and a failure never as absence'(w) {
    const task = w.task((n) => (n ? unavailable({ source }) : absent({ source })), { absentFor: '1m', staleFor: '1h' })
    await task.lookup(w.a, 0)
    is(await task.lookup(w.a, 0), 'hit', { state: 'absent', source })
    w.advance(61_000)
    is(await task.lookup(w.a, 0), 'miss', { reason: 'expired' })
    await task.lookup(w.a, 1)
    is(await task.lookup(w.a, 1), 'miss')
  },

  async 'a thrown error reaches the caller as it is, and is not kept'(w) {
    const error = new RangeError('boom')
    const task = w.task(() => {
      throw error
    })
    for (const call of [task, task.lookup]) await assert.rejects(call(w.a, 1), (thrown) => thrown === error)
    assert.equal(task.runs, 2)
  },

  async 'a timeout aborts the signal, and what compute returns afterwards is dropped'(w) {
    const aborted = gate()
    const compute = (_, run, runs) => {
      if (runs > 1) return 'whole'
      run.signal.addEventListener('abort', () => aborted.open('partial'))
      return aborted.opened
    }
    const task = w.task(compute, { timeout: 20 })
    is(await task.lookup(w.a, 1), 'miss', { state: 'upstream_unavailable', reason: 'timeout' })
    await aborted.opened
    is(await task.lookup(w.a, 1), 'miss', { value: 'whole' })
  },

  async 'an empty result that gives no reason is passed on and not stored'(w) {
    const task = w.task((input) => input)
    const search = w.cache.retrieval('search', { versions: { corpus: 1, ranker: 1 }, compute: (input) => input })
    for (const [call, value] of [
      [task, null],
      [task, undefined],
      [search, []],
      [search, null],
    ]) {
      await call(w.a, value)
      is(await call.lookup(w.a, value), 'miss', { state: 'found', value, reason: 'untyped_empty' })
    }
  },

  async "the schema's output is stored, and a value that fails it is not"(w) {
    const task = w.task((_, __, runs) => (runs === 1 ? 'oops' : '7'), { output: isNumber, versions: { schema: 1 } })
    await rejectsWith(task(w.a, 1), 'invalid_output')
    is(await task.lookup(w.a, 1), 'miss', { value: 7 })
    is(await task.lookup(w.a, 1), 'hit', { value: 7 })
  },

  async 'nothing computed from a failure is stored, at any depth, though the failure was caught'(w) {
    const failures = [
      () => Promise.reject(new Error('boom')),
      () => absent({ source }),
      () => incomplete({ source, value: 1 }),
      () => unavailable({ source }),
      () => denied({ source }),
      () => null,
      () => new WeakMap(),
    ]
    const leaf = w.task((index) => failures[index]?.(), {}, w.cache, 'leaf')
    const middle = w.task(
      (n, run) =>
        leaf(run, n).then(
          () => 'fine',
          () => 'fallback',
        ),
      {},
      w.cache,
      'middle',
    )
    const top = w.task((n, run) => middle(run, n))
    const misuse = w.task(
      (n, run) => (n ? leaf(run, 0, { refesh: true }) : leaf(run, () => {})).catch(() => 'fallback'),
      {},
      w.cache,
      'misuse',
    )
    for (const [task, count] of [
      [top, failures.length],
      [misuse, 2],
    ]) {
      for (let index = 0; index < count; index++) {
        await task(w.a, index)
        const again = await task.lookup(w.a, index)
        is(again, 'miss', { state: 'found' })
        assert.match(again.reason, /^nested_(failed|unstored)$/)
      }
    }
  },

  async 'a parent of stored absence is stored, for as long as the absence'(w) {
    const child = w.task(() => absent({ source }), { absentFor: '1m' }, w.cache, 'child')
    const parent = w.task(async (n, run) => (await child.lookup(run, n)).state)
    await parent(w.a, 1)
    is(await parent.lookup(w.a, 1), 'hit', { value: 'absent' })
    w.advance(61_000)
    is(await parent.lookup(w.a, 1), 'miss', { reason: 'expired' })
  },

  async 'a parent of a stale or unsettled call is not stored'(w) {
    const held = hold()
    const slow = w.task(() => held.pass().then(() => 1), {}, w.cache, 'slow')
    const hasty = w.task(
      (n, run) => Promise.race([slow(run, n), held.reached.then(() => 'gave up')]),
      {},
      w.cache,
      'hasty',
    )
    is(await hasty.lookup(w.a, 1), 'miss', { value: 'gave up', reason: 'nested_unsettled' })
    held.release()
    const child = w.task((_, __, runs) => runs, { ttl: '1m', staleFor: '1h' }, w.cache, 'child')
    await child(w.a, 1)
    w.advance(61_000)
    is(await w.task((n, run) => child(run, n)).lookup(w.a, 1), 'miss', { value: 1, reason: 'nested_stale' })
  },

  async "partial and failed runs are in their tenant's ledger, and whole ones are not"(w) {
    const results = [
      () => incomplete({ source, value: 'half' }),
      () => Promise.reject(new Error('boom')),
      () => 'whole',
    ]
    const task = w.task((index) => results[index]?.())
    for (const index of results.keys()) {
      await task.lookup(w.a, index).catch(() => {})
      w.advance(1000)
    }
    assert.deepEqual(await w.cache.ledger(w.b), [])
    if (!sharesEntries(w) || !w.store.entries.list) return
    const records = await w.cache.ledger(w.a)
    assert.deepEqual(
      records.map(({ status, input, value, error }) => [status, input, value, error]),
      [
        ['partial', 0, 'half', undefined],
        ['failed', 1, undefined, 'boom'],
      ],
    )
    assert.deepEqual(await w.cache.ledger(w.a, { status: 'failed' }), records.slice(1))
    assert.deepEqual(await w.cache.ledger(w.a, { limit: 1 }), records.slice(1))
  },
}
