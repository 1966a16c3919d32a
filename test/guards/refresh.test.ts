// A refresh ends what it replaces, in every process, and nothing else.
import assert from 'node:assert/strict'
import { absent, incomplete } from 'sameworld'
import { describe, test } from 'vitest'
import { down, is } from '../promises/world.ts'
import { counting, Rig } from './rig.ts'

const directly = (w, task) => task.lookup(w.a, 1, { refresh: true })
const nested = (w, task) => w.child((n, run) => task.lookup(run, n, { refresh: true }).then(() => null))(w.a, 1)

for (const refresh of [directly, nested]) {
  describe(`called ${refresh.name}, a refresh`, () => {
    test('ends the successor that another process stored', async () => {
      const w = new Rig({ onDrop: undefined })
      const [task, second, third] = [w.task(counting), w.elsewhere(() => 'second'), w.elsewhere(() => 'third')]
      const { key } = await task.lookup(w.a, 1)
      const holder = w.elsewhere(counting)
      await holder(w.a, 1)
      w.store.entries.delete(w.scopeOf(), `e${key}`)
      await second(w.a, 1)
      assert.equal(await third(w.a, 1), 'second')
      await refresh(w, task)
      assert.deepEqual([await holder(w.a, 1), await second(w.a, 1), await third(w.a, 1)], [2, 2, 2])
    })

    test('ends the old entry when it finds nothing, and leaves it when it finds a part', async () => {
      for (const [result, cache] of [
        [absent({ source: 's' }), 'miss'],
        [incomplete({ source: 's' }), 'hit'],
      ] as const) {
        const w = new Rig()
        const task = w.task((_, __, runs) => (runs === 1 ? 'old' : result))
        await task(w.a, 1)
        await refresh(w, task)
        is(await task.explain(w.a, 1), cache)
      }
    })

    test('says when it cannot end the old entry, and does not try without a clock', async () => {
      const w = new Rig()
      const task = w.task(counting)
      await task(w.a, 1)
      w.faults['authority.mark'] = down
      await refresh(w, task)
      is(w.eventsOf('store_error')[0], undefined, { role: 'authority' })
      w.faults['authority.clock'] = down
      const marks = w.spy('authority.mark')
      await refresh(w, task)
      assert.deepEqual([task.runs, marks], [3, []])
    })
  })
}

test('a plain miss ends nothing, absent or not', async () => {
  for (const [compute, options] of [
    [counting, { ttl: 10, staleFor: 10 }],
    [() => absent({ source: 's' }), { absentFor: 10 }],
  ] as const) {
    const w = new Rig()
    const [task, marks] = [w.task(compute, options), w.spy('authority.mark')]
    await task.lookup(w.a, 1)
    w.advance(20)
    is(await task.lookup(w.a, 1), 'miss')
    assert.deepEqual(marks, [])
  }
})

test('a refresh that is only explained, or made in off mode, leaves the entry', async () => {
  const w = new Rig()
  const decide = w.decision(counting)
  await decide(w.a, 1)
  await directly(w, w.decision(counting, {}, w.process({ mode: 'off' })))
  is(await decide.lookup(w.a, 1), 'hit')
  is(await decide.explain(w.a, 1, { refresh: true }), 'miss', {
    reason: 'refresh',
    message: 'the caller asked for a refresh',
  })
})

async function withOldBytes(options) {
  const w = new Rig({ visibility: 'eventual' })
  const task = w.task(counting, options)
  const name = `e${(await task.lookup(w.a, 1)).key}`
  return { w, task, old: w.store.entries.get(w.scopeOf(), name) }
}

test("a lagging store's older entry does not displace the one held here", async () => {
  const { w, old } = await withOldBytes({ ttl: 10 })
  w.advance(10)
  await w.task(() => 'newer', { ttl: 10 })(w.a, 1)
  w.advance(10)
  w.faults['entries.get'] = () => old
  is(await w.task(down, { ttl: 10, staleFor: '1h' }).lookup(w.a, 1), 'stale', { value: 'newer' })
})

test("a new clock's entry does, though its time is behind", async () => {
  const { w, task } = await withOldBytes({})
  w.loseClock()
  w.advance(-10)
  await w.elsewhere(() => 'successor')(w.a, 1)
  is(await task.lookup(w.a, 1), 'hit', { value: 'successor' })
})
