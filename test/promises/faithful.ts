import assert from 'node:assert/strict'
import { type Cases, hold, is, sharesEntries } from './world.ts'

const VALUES = () => [
  0,
  -0,
  false,
  '',
  [],
  Number.NaN,
  '\ud800 lone',
  2n ** 70n,
  new Date(1e12),
  Buffer.from('bytes'),
  new Uint8Array([1, 2]),
  new Float32Array([0.5, -1]),
  new Map<unknown, unknown>([[{ a: 1 }, new Set([1n, 'x'])]]),
  { nested: [{ gone: undefined, at: new Date(0) }], z: 1, a: 2 },
  JSON.parse('{"__proto__":{"polluted":true}}'),
]

export const faithful: Cases = {
  async 'a hit equals the miss, types included, here and in another process'(w) {
    const compute = (index) => VALUES()[index]
    const [here, there] = [w.task(compute), w.task(compute, {}, w.process())]
    for (const [index, value] of VALUES().entries()) {
      const { provenance } = await here.lookup(w.a, index)
      is(await here.lookup(w.a, index), 'hit', { value, provenance })
      if (sharesEntries(w)) is(await there.lookup(w.a, index), 'hit', { value, provenance })
    }
  },

  async 'editing a miss, a joined result, a hit or the original changes no later read'(w) {
    const held = hold()
    const make = () => ({ deep: { list: [1], bytes: new Uint8Array([1]), map: new Map([[1, [1]]]) } })
    const original = make()
    const task = w.task(() => held.pass().then(() => original))
    const calls = [task.lookup(w.a, 1), task.lookup(w.a, 1)]
    await held.reached
    await w.quiet()
    held.release()
    const results = [...(await Promise.all(calls)), await task.lookup(w.a, 1)]
    assert.deepEqual(results.map((result) => result.cache).sort(), ['hit', 'joined', 'miss'])
    for (const value of [original, ...results.map((result) => result.value)]) {
      assert.deepEqual(value, make())
      value.deep.list.push(2)
      value.deep.bytes[0] = 2
      value.deep.map.get(1).push(2)
    }
    assert.throws(() => results[2].provenance.entities.push('x'), TypeError)
    assert.deepEqual(await task(w.a, 1), make())
  },

  async 'a class instance goes to its own caller unstored, with one warning that has the path'(w) {
    class Client {}
    const task = w.task(() => ({ parts: [new Client()] }))
    const results = await Promise.all([1, 2, 3].map(() => task.lookup(w.a, 1)))
    for (const result of results) is(result, 'miss', { state: 'found', reason: 'unstorable' })
    assert.equal(new Set(results.map(({ value }) => value.parts[0]).filter((part) => part instanceof Client)).size, 3)
    const warnings = w.events.filter((event) => event.type === 'warning')
    assert.equal(warnings.length, 1)
    assert.match(warnings[0].message, /Client at value\.parts\[0\]/)
  },

  async 'a batch sends only its misses, and each result lands on its own input'(w) {
    const batches: string[][] = []
    const embed = w.cache.derived('embed', {
      batchSize: 2,
      computeMany(texts, run) {
        batches.push(texts)
        run.cost({ usd: texts.length })
        return texts.map((text) => `<${text}>`)
      },
    })
    await embed(w.a, 'b')
    assert.deepEqual(await embed.many(w.a, ['a', 'b', 'c', 'a', 'd']), ['<a>', '<b>', '<c>', '<a>', '<d>'])
    assert.deepEqual(
      batches.map((batch) => batch.length),
      [1, 2, 1],
    )
    assert.deepEqual(batches.flat().sort(), ['a', 'b', 'c', 'd'])
    assert.deepEqual((await embed.lookup(w.a, 'c')).provenance.cost, { usd: 1 })
    assert.deepEqual(await embed.many(w.a, []), [])
  },

  async 'money is counted when the caller that spent it has left, and under a background refresh'(w) {
    const held = hold()
    const child = w.task((_, run) => held.pass().then(() => run.cost({ usd: 1 }) ?? 1), { ttl: '1m' }, w.cache, 'child')
    const leaving = new AbortController()
    const left = assert.rejects(child(w.a, 1, { signal: leaving.signal }))
    await held.reached
    const parent = w.task((n, run) => child(run, n), { staleFor: '1h' })
    const stayed = parent(w.a, 1)
    await w.quiet()
    leaving.abort()
    await left
    held.release()
    await stayed
    w.advance(61_000)
    is(await parent.lookup(w.a, 1), 'stale')
    await w.cache.close()
    const spent = w.events.filter((event) => event.spentUsd > 0)
    assert.deepEqual(spent, Array(2).fill({ type: 'spend', tenant: w.a.tenant, task: 'child', spentUsd: 1 }))
    assert.equal(w.events.filter((event) => event.type === 'lookup' && event.task === 'child').length, 2)
  },

  async 'money is counted once, through nesting, joining and hits'(w) {
    const child = w.task((_, run) => run.cost({ usd: 1 }) ?? 1, {}, w.cache, 'child')
    const parent = w.task((n, run) => run.cost({ usd: 2 }) ?? child(run, n))
    await Promise.all([parent(w.a, 1), parent(w.a, 1)])
    assert.deepEqual((await parent.lookup(w.a, 1)).provenance.cost, { usd: 3 })
    assert.equal(
      w.events.reduce((sum, event) => sum + (event.spentUsd ?? 0), 0),
      3,
    )
  },
}
