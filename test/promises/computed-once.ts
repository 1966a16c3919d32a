import assert from 'node:assert/strict'
import { type Cases, gate, hold, is, rejectsWith } from './world.ts'

export const computedOnce: Cases = {
  async 'a hundred identical calls run one computation'(w) {
    w.allow = async () => true
    const task = w.task(async (_, __, runs) => runs)
    const results = await Promise.all(Array.from({ length: 100 }, () => task.lookup(w.a, { q: 1 })))
    assert.equal(task.runs, 1)
    assert.equal(results.filter((result) => result.cache === 'miss').length, 1)
    assert.equal(new Set(results.map((result) => result.provenance.id)).size, 1)
  },

  async 'so do calls in several processes, where writes show at once'(w) {
    if (w.store.entries.visibility !== 'immediate') return
    const held = hold()
    const tasks = [1, 2, 3].map((value) => w.task(() => held.pass().then(() => value), {}, w.process()))
    const calls = tasks.flatMap((task) => [task(w.a, 1), task(w.a, 1)])
    await held.reached
    await w.quiet()
    held.release()
    assert.equal(new Set(await Promise.all(calls)).size, 1)
    assert.equal(
      tasks.reduce((sum, task) => sum + task.runs, 0),
      1,
    )
  },

  async 'an unrelated invalidation does not split a flight'(w) {
    const held = hold()
    const task = w.task((_, __, runs) => held.pass().then(() => runs))
    const first = task(w.a, 1)
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'unrelated' })
    const second = task.lookup(w.a, 1)
    await w.quiet()
    held.release()
    is(await second, 'joined', { value: await first })
  },

  async 'waiters share a failure, and the next call starts afresh'(w) {
    const held = hold()
    const task = w.task((_, __, runs) =>
      held.pass().then(() => (runs === 1 ? Promise.reject(new Error('boom')) : runs)),
    )
    const calls = [1, 2, 3].map(() => assert.rejects(task(w.a, 1), /boom/))
    await held.reached
    await w.quiet()
    held.release()
    await Promise.all(calls)
    assert.equal(await task(w.a, 1), 2)
  },

  async "the first caller's abort leaves the work to the one that joined"(w) {
    const held = hold()
    const task = w.task((_, run) => held.pass().then(() => run.signal.aborted))
    const leaving = new AbortController()
    const first = task(w.a, 1, { signal: leaving.signal })
    await held.reached
    const second = task.lookup(w.a, 1)
    await w.quiet()
    leaving.abort(new Error('left'))
    await assert.rejects(first, /left/)
    held.release()
    is(await second, 'joined', { value: false })
    is(await task.lookup(w.a, 1), 'hit')
  },

  async "the last caller's abort ends the work, nested work too, and nothing is kept"(w) {
    const [started, aborted] = [gate(), gate()]
    const compute = (_, run, runs) => {
      if (runs > 1) return 'whole'
      run.signal.addEventListener('abort', () => aborted.open('cut short'))
      started.open()
      return aborted.opened
    }
    const child = w.task(compute, {}, w.cache, 'child')
    const parent = w.task((n, run) => child(run, n))
    const leaving = new AbortController()
    const call = assert.rejects(parent(w.a, 1, { signal: leaving.signal }), { name: 'AbortError' })
    await started.opened
    leaving.abort()
    await Promise.all([call, aborted.opened])
    is(await parent.lookup(w.a, 1), 'miss', { value: 'whole' })
  },

  async 'overlapping batches finish, in one process and in two, and compute each input once'(w) {
    for (const [caller, other] of [
      [w.a, w.cache],
      [w.b, w.process()],
    ]) {
      const computed: number[] = []
      const options = { computeMany: async (inputs) => computed.push(...inputs) && inputs.map((n) => n * 10) }
      const [first, second] = [w.cache, other].map((cache) => cache.derived('batch', options))
      const results = await Promise.all([first.many(caller, [1, 2, 3]), second.many(caller, [2, 1, 5])])
      assert.deepEqual(results, [
        [10, 20, 30],
        [20, 10, 50],
      ])
      if (other === w.cache || w.store.entries.visibility === 'immediate')
        assert.deepEqual(computed.sort(), [1, 2, 3, 5])
    }
  },

  async 'a batch task refreshes a stale entry, called with one input or several'(w) {
    let runs = 0
    const batch = w.cache.derived('batch', {
      ttl: '1m',
      staleFor: '1h',
      computeMany: (inputs) => inputs.map(() => ++runs),
    })
    await batch.many(w.a, [1, 2])
    w.advance(61_000)
    assert.deepEqual([await batch(w.a, 1), await batch.many(w.a, [2])], [1, [2]])
    while (w.events.filter((event) => event.type === 'refresh').length < 2) await w.quiet()
    assert.deepEqual((await batch.many(w.a, [1, 2])).sort(), [3, 4])
  },

  async 'a batch with the wrong number of results fails whole and blocks nobody'(w) {
    let short = true
    const batch = w.cache.derived('batch', { computeMany: (inputs) => inputs.slice(short ? 1 : 0) })
    await rejectsWith(batch.many(w.a, [1, 2]), 'invalid_result')
    short = false
    assert.deepEqual(await batch.many(w.a, [1, 2]), [1, 2])
  },
}
