import assert from 'node:assert/strict'
import { denied } from 'sameworld'
import { type Cases, hold, is, rejectsWith } from './world.ts'

const grantsLabels = (caller, { access }) => access.every((label) => caller.labels?.includes(label))

export const isolated: Cases = {
  async 'a tenant repeating a request gets its own computation, later or at once'(w) {
    const held = hold()
    const task = w.task((_, run) => held.pass().then(() => run.caller.tenant))
    const first = task.lookup(w.a, 'same')
    await held.reached
    is(await task.lookup(w.b, 'same'), 'miss', { value: w.b.tenant, reason: 'cold' })
    held.release()
    is(await first, 'miss', { value: w.a.tenant })
    is(await task.lookup(w.caller('c'), 'same'), 'miss', { reason: 'cold' })
  },

  async 'clearing one tenant leaves the others, whatever their names'(w) {
    const callers = ['a', 'a:b', '*', 'a}{', '{a}', 'a/../b', '%', '\0', '\ud800', '\ud801', 'A'].map((name) =>
      w.caller(name),
    )
    const task = w.task((_, run) => run.caller.tenant)
    await Promise.all(callers.map((caller) => task(caller, 1)))
    for (const cleared of callers.slice(0, 4)) {
      await w.cache.invalidate(cleared, { all: true })
      for (const caller of callers)
        is(await task.lookup(caller, 1), caller === cleared ? 'miss' : 'hit', { value: caller.tenant })
    }
  },

  async 'a run sees the keyed fields alone, and the context is neither keyed nor kept'(w) {
    const task = w.task((_, run) => ({ ...run.caller, hadContext: run.context !== undefined }), { varyBy: ['locale'] })
    const german = w.caller('a', { locale: 'de', principal: 'u1', context: { token: 's3cret', db() {} } })
    const result = await task.lookup(german, 1)
    assert.deepEqual(result.value, { tenant: w.a.tenant, locale: 'de', hadContext: true })
    is(await task.lookup({ ...german, principal: 'u2', context: undefined }, 1), 'hit')
    is(await task.lookup({ ...german, locale: 'fr' }, 1), 'miss', { reason: 'cold' })
    assert.doesNotMatch(JSON.stringify([result, w.events]), /s3cret|"u1"/)
  },

  async 'a caller object that is reused for the next tenant does not lend it its context'(w) {
    const task = w.task((_, run) => run.context)
    const caller = {}
    const calls = [w.a, w.b].map(({ tenant }) => task(Object.assign(caller, { tenant, context: tenant }), 1))
    assert.deepEqual(await Promise.all(calls), [w.a.tenant, w.b.tenant])
  },

  async 'a shared task sees no tenant and no context, and says why it is shared'(w) {
    const task = w.task((_, run) => [run.caller, run.context], { shared: 'public data' })
    await task(w.caller('a', { context: 'secret' }), 1)
    const result = await task.lookup(w.b, 1)
    is(result, 'hit', { value: [{}, undefined] })
    assert.deepEqual(result.provenance.owner, { shared: 'public data' })
  },

  async 'a revoked caller is denied on a hit, before any read'(w) {
    const task = w.task(() => 'secret')
    await task(w.a, 1)
    for (const role of ['entries', 'authority']) w.faults[`${role}.*`] = () => assert.fail('read')
    for (const verdict of [false, 'yes', 1, undefined, Promise.resolve('true')]) {
      w.allow = () => verdict
      is(await task.lookup(w.a, 1), 'bypass', { state: 'denied', value: undefined, provenance: undefined })
    }
    await rejectsWith(task(w.a, 1), 'denied')
    await rejectsWith(task.explain(w.a, 1), 'denied')
    await rejectsWith(w.cache.invalidate(w.a, { all: true }), 'denied')
    await rejectsWith(w.cache.ledger(w.a), 'denied')
    assert.deepEqual(
      w.events.filter((event) => event.type === 'store_error'),
      [],
    )
  },

  async "a parent's hit needs its nested task's permission and labels, asked of the original caller"(w) {
    const salary = w.task((_, run) => run.requires('hr') ?? 100, {}, w.cache, 'salary')
    const report = w.task((input, run) => salary(run, input))
    const hr = w.caller('a', { labels: ['hr'] })
    w.allow = grantsLabels
    const filled = await report.lookup(hr, 1)
    await rejectsWith(report(w.a, 1), 'denied')
    is(await report.explain(w.a, 1), 'miss', { reason: 'cold', provenance: undefined })
    w.allow = (caller, { task }) => caller === hr && task !== 'salary'
    await rejectsWith(report(hr, 1), 'denied')
    w.allow = grantsLabels
    is(await report.lookup(hr, 1), 'hit', { provenance: filled.provenance })
  },

  async 'a refused label means computing again, which may not need it'(w) {
    let restricted = true
    const task = w.task((_, run) => (restricted ? (run.requires('hr') ?? 'secret') : 'public'))
    w.allow = grantsLabels
    await task(w.caller('a', { labels: ['hr'] }), 1)
    is(await task.lookup(w.a, 1), 'miss', { state: 'denied', value: undefined, provenance: undefined })
    restricted = false
    is(await task.lookup(w.a, 1), 'miss', { value: 'public' })
  },

  async 'a waiter without the label does not get the result that it waited for'(w) {
    const held = hold()
    const task = w.task((_, run) => held.pass().then(() => run.requires('hr') ?? 'secret'))
    w.allow = grantsLabels
    const first = task(w.caller('a', { labels: ['hr'] }), 1)
    await held.reached
    const waiter = task.lookup(w.a, 1)
    await w.quiet()
    held.release()
    assert.equal(await first, 'secret')
    is(await waiter, 'miss', { state: 'denied', value: undefined })
  },

  async "one caller's denial, even a nested and caught one, is not handed to a waiter"(w) {
    const child = w.task((_, run) => (run.context ? 'full' : denied({ source: 'crm' })), {}, w.cache, 'child')
    for (const [input, nested] of [child, (run, n) => child(run, n).catch(() => 'reduced')].entries()) {
      const held = hold()
      const task = w.task((n, run) => held.pass().then(() => nested(run, n)))
      const first = task(w.a, input).catch((error) => error.code)
      await held.reached
      const waiter = task(w.caller('a', { context: 'token' }), input)
      await w.quiet()
      held.release()
      assert.deepEqual([await first, await waiter], [['denied', 'reduced'][input], 'full'])
    }
  },

  async 'one foreign chunk fails a retrieval and raises an event'(w) {
    let chunks: any[] = []
    const search = w.cache.retrieval('search', { versions: { corpus: 1, ranker: 1 }, compute: () => chunks })
    const own = [{ tenant: w.a.tenant, access: ['hr'] }, { shared: true }]
    for (const foreign of [{ tenant: w.b.tenant }, { tenant: w.b.tenant, shared: true }, {}, null]) {
      chunks = [...own, foreign]
      await rejectsWith(search(w.a, 'q'), 'foreign_chunk')
    }
    const raised = w.events.filter((event) => event.type === 'foreign_chunk')
    assert.deepEqual(raised, Array(4).fill({ type: 'foreign_chunk', tenant: w.a.tenant, task: 'search', index: 2 }))
    chunks = own
    assert.deepEqual((await search.lookup(w.a, 'q')).provenance.access, ['hr'])
    w.allow = grantsLabels
    await rejectsWith(search(w.a, 'q'), 'denied')
  },

  async "an entry moved to another tenant's address does not open"(w) {
    const task = w.task((_, run) => run.caller.tenant)
    const written: Uint8Array[] = []
    w.faults['entries.set'] = (real, _, __, write) => written.push(write.bytes()) && real()
    await task(w.a, 1)
    await task(w.b, 2)
    for (const [index, sealed] of [...written].entries()) {
      w.faults['entries.get'] = () => sealed
      is(await task.lookup(w.b, 10 + index), 'miss', { value: w.b.tenant })
    }
    assert.ok(written.every((sealed) => !Buffer.from(sealed).includes(w.id)))
  },

  async 'after an erasure nothing is served, and running work stores nothing at any depth'(w) {
    const held = hold()
    const child = w.task((_, __, runs) => runs, {}, w.cache, 'child')
    const parent = w.task((n, run) => held.pass().then(() => child(run, n)))
    await Promise.all([child(w.a, 1), child(w.b, 1)])
    const running = parent.lookup(w.a, 2)
    await held.reached
    await w.process().admin.erase(w.a.tenant)
    const writes: string[] = []
    for (const write of ['entries.set', 'authority.create']) w.faults[write] = (real) => writes.push(write) && real()
    held.release()
    is(await running, 'miss', { state: 'found' })
    assert.deepEqual(writes, [])
    is(await child.lookup(w.a, 1), 'miss')
    is(await child.lookup(w.b, 1), 'hit')
  },
}
