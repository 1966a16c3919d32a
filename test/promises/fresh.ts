import assert from 'node:assert/strict'
import { type Cases, hold, is, rejectsWith, sharesEntries } from './world.ts'

const counting = (input, run, runs) => {
  run.dependsOn(`order:${input}`)
  return runs
}

export const fresh: Cases = {
  async 'each kind of invalidation ends what it names and nothing else'(w) {
    const task = w.task(counting)
    const other = w.task(counting, {}, w.cache, 'other')
    const states = async () => [await task.lookup(w.a, 1), await task.lookup(w.a, 2), await other.lookup(w.a, 1)]
    const [{ key }] = await states()
    for (const [target, expected] of [
      [{ entity: 'order:1' }, 'miss hit miss'],
      [{ entity: ['order:2', 'order:9'] }, 'hit miss hit'],
      [{ key }, 'miss hit hit'],
      [{ task: 'task' }, 'miss miss hit'],
      [{ all: true }, 'miss miss miss'],
      [{ entity: 'unrelated' }, 'hit hit hit'],
    ]) {
      await w.cache.invalidate(w.a, target)
      assert.equal((await states()).map((result) => result.cache).join(' '), expected)
    }
  },

  async "an input's own entity ends its result and its parents, and no other in the batch"(w) {
    const computeMany = (ids, run) => {
      run.dependsOn('index')
      for (const [index, id] of ids.entries()) if (id !== 'plain') run.inputDependsOn(index, `doc:${id}`, 'some')
      return ids
    }
    const embed = w.cache.derived('embed', { versions: { code: 1 }, computeMany })
    const parent = w.task((id, run) => embed(run, id))
    const states = async () => [...(await embed.lookupMany(w.a, ['a', 'b', 'plain'])), await parent.lookup(w.a, 'b')]
    assert.deepEqual(
      (await states()).map(({ provenance }) => provenance.entities.join()),
      ['index,doc:a,some', 'index,doc:b,some', 'index', 'index,doc:b,some'],
    )
    for (const [entity, expected] of [
      ['doc:a', 'miss hit hit hit'],
      ['doc:a', 'miss hit hit hit'],
      ['doc:b', 'hit miss hit miss'],
      ['some', 'miss miss hit miss'],
      ['index', 'miss miss miss miss'],
    ]) {
      await w.cache.invalidate(w.a, { entity })
      assert.equal((await states()).map((result) => result.cache).join(' '), expected)
    }
  },

  async "an input's own entity that is invalidated during the batch keeps that result from being stored"(w) {
    const held = hold()
    const computeMany = async (ids, run) => {
      await held.pass()
      for (const [index, id] of ids.entries()) run.inputDependsOn(index, `doc:${id}`)
      return ids
    }
    const embed = w.cache.derived('embed', { versions: { code: 1 }, computeMany })
    const first = embed.lookupMany(w.a, ['a', 'b'])
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'doc:b' })
    held.release()
    is((await first)[1], 'miss', { reason: 'invalidated' })
    const again = await embed.lookupMany(w.a, ['a', 'b'])
    assert.equal(again.map((result) => result.cache).join(' '), 'hit miss')
  },

  async "another process's invalidation reaches a warm local tier"(w) {
    const task = w.task(counting)
    await task(w.a, 1)
    is(await task.lookup(w.a, 1), 'hit')
    await w.process().invalidate(w.a, { entity: 'order:1' })
    const result = await task.lookup(w.a, 1)
    is(result, 'miss', { value: 2, reason: 'invalidated' })
    assert.match(result.changes[0].message, /^order:1 was invalidated at \d{4}-/)
  },

  async 'a reader that begins after an invalidation does not wait for the old computation'(w) {
    const held = hold()
    const task = w.task(async (input, run, runs) => {
      counting(input, run, runs)
      await held.pass()
      return runs
    })
    const old = task.lookup(w.a, 1)
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 2 })
    held.release()
    is(await old, 'miss', { value: 1, reason: 'invalidated' })
    is(await task.lookup(w.a, 1), 'hit', { value: 2 })
  },

  async 'nor does it take the old result when the entity is named only at the end'(w) {
    const held = hold()
    const task = w.task(async (input, run, runs) => {
      await held.pass()
      return counting(input, run, runs)
    })
    const old = task(w.a, 1)
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    const later = [task(w.a, 1), task(w.a, 1)]
    await w.quiet()
    held.release()
    assert.deepEqual(await Promise.all([old, ...later, old.then(() => task(w.a, 1))]), [1, 2, 2, 2])
  },

  async 'nor does a reader in another process'(w) {
    const held = hold()
    const compute = (value) => async (input, run) => {
      counting(input, run, 0)
      await held.pass()
      return value
    }
    const old = w.task(compute('old'))(w.a, 1)
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    const elsewhere = w.task(compute('new'), {}, w.process())
    assert.equal(await elsewhere(w.a, 1), 'new')
    held.release()
    assert.equal(await old, 'old')
    assert.equal(await elsewhere(w.a, 1), 'new')
  },

  async 'an invalidation during a background refresh is not undone by it'(w) {
    const held = hold()
    const compute = async (input, run, runs) => {
      counting(input, run, runs)
      if (runs === 2) await held.pass()
      return runs
    }
    const task = w.task(compute, { ttl: '1m', staleFor: '1h' })
    await task(w.a, 1)
    w.advance(61_000)
    is(await task.lookup(w.a, 1), 'stale', { value: 1, reason: 'expired' })
    await held.reached
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 3 })
    held.release()
    await w.quiet()
    is(await task.lookup(w.a, 1), 'hit', { value: 3 })
  },

  async 'an invalidated entry is never served stale'(w) {
    const task = w.task(counting, { ttl: '1m', staleFor: '1h' })
    await task(w.a, 1)
    w.advance(61_000)
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 2, reason: 'invalidated' })
  },

  async 'a stale entry is served while one refresh replaces it, and not past its window'(w) {
    const held = hold()
    const task = w.task((_, __, runs) => (runs === 2 ? held.pass().then(() => runs) : runs), {
      ttl: '1m',
      staleFor: '1m',
    })
    await task(w.a, 1)
    w.advance(61_000)
    for (const result of await Promise.all([task.lookup(w.a, 1), task.lookup(w.a, 1)]))
      is(result, 'stale', { value: 1 })
    await held.reached
    held.release()
    await w.quiet()
    is(await task.lookup(w.a, 1), 'hit', { value: 2 })
    w.advance(121_000)
    is(await task.lookup(w.a, 1), 'miss', { value: 3, reason: 'expired' })
  },

  async 'a pruned mark still ends the entries that it was made for'(w) {
    const task = w.task(counting)
    const unnamed = w.task(() => 1, {}, w.cache, 'unnamed')
    await Promise.all([task(w.a, 1), unnamed(w.a, 1)])
    w.faults['authority.mark'] = async (real, scope) => w.store.authority.prune(scope, (await real()).revision)
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 2, reason: 'marks_pruned' })
    is(await unnamed.lookup(w.a, 1), 'hit')
  },

  async 'a lost clock revives nothing'(w) {
    const task = w.task(counting)
    await task(w.a, 1)
    w.faults['authority.mark'] = (real, scope) => Promise.resolve(real()).then(() => w.store.authority.reset(scope))
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 2, reason: 'clock_lost' })
    is(await task.lookup(w.a, 1), 'hit', { value: 2 })
  },

  async 'an entry store that serves old bytes causes no old answer'(w) {
    const written = new Map()
    w.faults['entries.set'] = (real, _, name, write) => {
      if (!written.has(name)) written.set(name, write.bytes())
      return real()
    }
    w.faults['entries.get'] = (_, __, name) => written.get(name)
    await w.task((input, run) => counting(input, run, 'old'))(w.a, 1)
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await w.task(() => 'new', {}, w.process()).lookup(w.a, 1), 'miss', { value: 'new', reason: 'invalidated' })
  },

  async 'a lifetime does not start again in another process'(w) {
    await w.task(() => 'first', { ttl: '100s' })(w.a, 1)
    const elsewhere = w.task(() => 'second', { ttl: '100s' }, w.process())
    if (!sharesEntries(w)) return
    w.advance(90_000)
    is(await elsewhere.lookup(w.a, 1), 'hit', { value: 'first' })
    w.advance(20_000)
    is(await elsewhere.lookup(w.a, 1), 'miss', { value: 'second', reason: 'expired' })
  },

  async 'a refresh replaces the entry in every process, and a failed one leaves it'(w) {
    let value: unknown = 'old'
    const compute = () => (value instanceof Error ? Promise.reject(value) : value)
    const [here, there] = [w.task(compute), w.task(compute, {}, w.process())]
    await here(w.a, 1)
    await there(w.a, 1)
    value = new Error('down')
    await assert.rejects(here(w.a, 1, { refresh: true }), /down/)
    is(await here.lookup(w.a, 1), 'hit', { value: 'old' })
    value = 'new'
    is(await here.lookup(w.a, 1, { refresh: true }), 'miss', { value: 'new', reason: 'refresh' })
    is(await here.lookup(w.a, 1), 'hit', { value: 'new' })
    if (sharesEntries(w)) is(await there.lookup(w.a, 1), 'hit', { value: 'new' })
  },

  async 'a refresh ends the parents of an entry that it cannot find, and a nested one does not end its own'(w) {
    const parent = w.task((n, run) => child(run, n), {}, w.cache, 'parent')
    const child = w.task(() => 'old')
    await parent(w.a, 1)
    w.faults['entries.get'] = () => undefined
    await w.task(() => 'new', {}, w.process())(w.a, 1, { refresh: true })
    is(await parent.explain(w.a, 1), 'miss', { reason: 'invalidated' })
    const refreshing = w.task((n, run) => child(run, n, { refresh: true }), {}, w.cache, 'refreshing')
    await refreshing(w.a, 1)
    is(await refreshing.lookup(w.a, 1), 'hit')
  },

  async "a shared value and the tenants' parents of it yield to the operator alone"(w) {
    const rates = w.task(counting, { shared: 'public rates' }, w.cache, 'rates')
    const quote = w.task((input, run) => rates(run, input))
    assert.deepEqual([await quote(w.a, w.id), await quote(w.b, w.id)], [1, 1])
    await rejectsWith(w.cache.invalidate(w.a, { task: 'rates' }), 'shared_target')
    await rejectsWith(w.cache.invalidate(w.a, { key: (await rates.lookup(w.a, w.id)).key }), 'shared_target')
    await rejectsWith(rates(w.a, w.id, { refresh: true }), 'shared_target')
    await w.cache.invalidate(w.a, { all: true })
    assert.equal(await quote(w.a, w.id), 1)
    await w.process().admin.invalidate({ entity: `order:${w.id}` })
    assert.deepEqual([await quote(w.a, w.id), await quote(w.b, w.id), await rates(w.b, w.id)], [2, 2, 2])
  },

  async "maxLag puts off another process's invalidation, but not this one's or a parent's"(w) {
    const task = w.task(counting, { maxLag: '1h' })
    const parent = w.task((input, run) => task(run, input), {}, w.cache, 'parent')
    await task(w.a, 1)
    await task(w.a, 1)
    await w.process().invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'hit', { value: 1 })
    assert.equal(await parent(w.a, 1), 2)
    await task(w.a, 1)
    await w.cache.invalidate(w.a, { entity: 'order:1' })
    is(await task.lookup(w.a, 1), 'miss', { value: 3 })
  },
}
