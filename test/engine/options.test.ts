import { createCache, local, memory, perTenant } from 'sameworld'
import { lowerCase, trim } from 'sameworld/normalize'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { z } from 'zod'
import { realHost } from '../../src/base/host.ts'
import { createCacheOn } from '../../src/cache.ts'
import { collect, hold, World } from '../promises/world.ts'

const counting = (_, __, runs) => runs

describe('mode', () => {
  test('off computes every call and reads nothing, but still authorizes and records invalidations', async () => {
    const w = new World(memory())
    const on = w.task(() => 'stored')
    await on(w.a, 1)
    const cache = w.process({ mode: 'off' })
    const off = w.task(counting, {}, cache)
    expect(await Promise.all([off.lookup(w.a, 1), off(w.a, 1)])).toMatchObject([
      { cache: 'bypass', reason: 'mode_off', value: 1 },
      2,
    ])
    expect(await on(w.a, 1)).toBe('stored')
    await cache.invalidate(w.a, { task: 'task' })
    expect((await on.lookup(w.a, 1)).reason).toBe('invalidated')
    w.allow = () => false
    expect((await off.lookup(w.a, 1)).state).toBe('denied')
  })

  test('observe computes every call, and says which would have hit', async () => {
    const w = new World(memory())
    const task = w.task(counting, {}, w.process({ mode: 'observe' }))
    for (const value of [1, 2, 3])
      expect(await task.lookup(w.a, 1)).toMatchObject({ cache: 'bypass', reason: 'observe', value })
    expect(w.events.filter((event) => event.type === 'lookup').map((event) => event.wouldHit)).toEqual([
      false,
      true,
      true,
    ])
    expect(await w.task(counting).lookup(w.a, 1)).toMatchObject({ cache: 'hit', value: 1 })
  })

  test('replay serves hits, and a miss throws its reason without computing', async () => {
    const w = new World(memory())
    await w.task(() => 'recorded')(w.a, 1)
    const cache = w.process({ mode: 'replay' })
    const task = w.task(counting, {}, cache)
    expect(await task(w.a, 1)).toBe('recorded')
    await expect(task.lookup(w.a, 2)).rejects.toMatchObject({ code: 'replay_miss' })
    await expect(task(w.a, 1, { refresh: true })).rejects.toMatchObject({ code: 'replay_miss' })
    await expect(w.task(counting, { versions: { code: 2 } }, cache)(w.a, 1)).rejects.toThrow(/code changed/)
    const stream = cache.stream('stream', { async *compute() {}, complete: () => true })
    await expect(collect(stream(w.a, 1))).rejects.toMatchObject({ code: 'replay_miss' })
    expect(task.runs).toBe(0)
  })

  test.each(['off', 'observe'])('%s still rechecks a decision and puts it in the ledger', async (mode) => {
    const cache = createCache({ mode } as any)
    const rules = {
      versions: { code: 1 },
      live: () => ({ policy: 1 }) as any,
      compute: (n) => n,
      recheck: (n) => n > 1,
    }
    const decide = cache.decision('decide', rules)
    expect([(await decide.lookup(local, 1)).state, await decide(local, 2), await decide(local, 2)]).toEqual([
      'denied',
      2,
      2,
    ])
    expect(await cache.ledger(local)).toHaveLength(3)
  })
})

describe('masterKey', () => {
  const [right, wrong] = ['a'.repeat(32), 'b'.repeat(32)]
  const taskOn = (store, masterKey) =>
    createCache({ store, masterKey, authorize: () => true }).derived('task', { compute: () => 1 })

  test.each([
    [right, wrong],
    [right, undefined],
    [undefined, right],
    ['short', 'shirt'],
  ])('a store written with %s refuses %s, for new tenants too, and loses nothing', async (written, given) => {
    const store = memory()
    await taskOn(store, written)({ tenant: 'old' })
    for (const tenant of ['old', 'new']) {
      await expect(taskOn(store, given)({ tenant })).rejects.toMatchObject({ code: 'wrong_master_key' })
    }
    expect((await taskOn(store, written).lookup({ tenant: 'old' })).cache).toBe('hit')
    expect((await taskOn(store, written).lookup({ tenant: 'new' })).cache).toBe('miss')
  })

  test('any key of a list opens, and a function gives each tenant its own', async () => {
    const store = memory()
    await taskOn(store, async (tenant) => (tenant === 'a' ? right : wrong))({ tenant: 'a' })
    expect((await taskOn(store, [wrong, Buffer.from(right)]).lookup({ tenant: 'a' })).cache).toBe('hit')
    await expect(taskOn(store, () => wrong)({ tenant: 'a' })).rejects.toMatchObject({ code: 'wrong_master_key' })
  })
})

test('normalize is off by default, gives compute its result, and is part of the code', async () => {
  const cache = createCache()
  const compute = (text) => text
  expect(await cache.derived('task', { compute })(local, ' A ')).toBe(' A ')
  const trimmed = cache.derived('task', { compute, normalize: trim })
  const parent = cache.derived('parent', { compute: (text, run) => child(run, text) })
  let child = trimmed
  expect(await parent(local, ' A ')).toBe('A')
  expect(await trimmed.lookup(local, 'A  ')).toMatchObject({ cache: 'hit', value: 'A' })
  child = cache.derived('task', { compute, normalize: lowerCase })
  expect(await parent(local, ' A ')).toBe(' a ')
})

test('the output schema is keyed', async () => {
  const cache = createCache()
  const withSchema = (output) => cache.derived('task', { output, compute: () => ({ a: 1, b: 2 }) }).lookup(local)
  expect((await withSchema(z.object({ a: z.number() }))).value).toEqual({ a: 1 })
  expect((await withSchema(z.object({ a: z.number() }))).cache).toBe('hit')
  expect(await withSchema(z.object({ b: z.number() }))).toMatchObject({
    value: { b: 2 },
    changes: [{ name: 'output schema' }],
  })
})

test('versions are copied at definition, and no run can edit them', async () => {
  const params = { effort: 'low' }
  const task = createCache().derived('task', {
    versions: { params },
    compute: (_: number, run) => {
      const seen = run.versions.params.effort
      run.versions.params.effort = 'edited'
      return seen
    },
  })
  params.effort = 'high'
  expect(await task.many(local, [1, 2])).toEqual(['low', 'low'])
})

test('provenance tells how a value was made', async () => {
  const w = new World(memory({ now: () => 1000 }))
  const child = w.task((_, run) => run.evidence('https://example.com/terms') ?? 1, { ttl: 500 }, w.cache, 'child')
  const versions = { model: 'm', prompt: 'long '.repeat(20), params: null, code: 1 }
  const task = w.task((n, run) => run.dependsOn('order:1') ?? child(run, n), { versions, varyBy: ['locale'] })
  const { key, provenance } = await task.lookup({ ...w.a, locale: 'de' }, 1, { sample: 2 })
  expect(provenance).toEqual({
    id: expect.stringMatching(/^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}$/),
    key,
    owner: { tenant: w.a.tenant, varyBy: { locale: 'de' } },
    task: 'task',
    layer: 'derived',
    inputHash: expect.stringMatching(/^[0-9a-f]{64}$/),
    sample: 2,
    versions: { ...versions, prompt: expect.stringMatching(/^sha256:/), 'cache version': w.id },
    entities: ['order:1'],
    access: [],
    evidence: ['https://example.com/terms'],
    nested: [{ task: 'child', id: expect.any(String), key: expect.any(String) }],
    producedAt: 1000,
    expiresAt: 1500,
    status: 'complete',
    cost: undefined,
    durationMs: expect.any(Number),
  })
})

test("a shorter ttl applies to what is already stored, a parent's too", async () => {
  const w = new World(memory())
  let child = w.task(counting, {}, w.cache, 'child')
  const parent = w.task((n, run) => child(run, n))
  await parent(w.a, 1)
  w.advance(2000)
  child = w.task(counting, { ttl: '1s' }, w.cache, 'child')
  expect([(await child.explain(w.a, 1)).reason, (await parent.explain(w.a, 1)).reason]).toEqual(['expired', 'expired'])
})

test('maxLag ends when it says, counted from the read', async () => {
  let elapsed = 0
  const store = memory()
  const cache = createCacheOn({ ...realHost, elapsed: () => elapsed }, { store })
  const task = cache.derived('task', { maxLag: '1s', compute: () => elapsed })
  await task(local)
  await task(local)
  await createCache({ store }).invalidate(local, { all: true })
  elapsed = 999
  expect(await task(local)).toBe(0)
  elapsed = 1000
  expect(await task(local)).toBe(1000)
})

test('waitUntil is given a background refresh, and close waits for it', async () => {
  const w = new World(memory())
  const held = hold()
  const kept: Promise<unknown>[] = []
  const cache = w.process({ waitUntil: (work) => kept.push(work) })
  const task = w.task(
    (_, __, runs) => (runs > 1 ? held.pass().then(() => runs) : runs),
    { ttl: '1m', staleFor: '1h' },
    cache,
  )
  await task(w.a, 1)
  w.advance(61_000)
  await task(w.a, 1)
  await held.reached
  const refreshes = () => w.events.filter((event) => event.type === 'refresh')
  const seen = [Promise.all(kept).then(refreshes), cache.close().then(refreshes)]
  held.release()
  expect(await Promise.all(seen)).toMatchObject([[{ stored: true }], [{ stored: true }]])
})

test('two caches on one memory store share a computation', async () => {
  const store = memory()
  let runs = 0
  const call = () => createCache({ store }).derived('task', { compute: async () => ++runs })(local)
  expect(await Promise.all([call(), call()])).toEqual([1, 1])
})

test('a listener can be bound to a tenant or removed, and one that throws breaks no call', async () => {
  const w = new World(memory())
  const heard: string[] = []
  const stop = w.cache.on((event) => heard.push(event.tenant), { tenant: w.b.tenant })
  w.cache.on(() => Promise.reject(new Error('broken listener')))
  const task = w.task(counting)
  await Promise.all([task(w.a, 1), task(w.b, 1)])
  stop()
  expect(await task(w.b, 2)).toBe(3)
  expect(heard).toEqual([w.b.tenant])
})

test('dates are keyed and stored under fake timers, and time follows them', async () => {
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  const task = createCache().derived('task', { ttl: '1m', compute: (at: Date) => at })
  await task(local, new Date(5))
  expect(await task.lookup(local, new Date(5))).toMatchObject({ cache: 'hit', value: new Date(5) })
  vi.advanceTimersByTime(60_000)
  expect((await task.lookup(local, new Date(5))).reason).toBe('expired')
})

test('a waitUntil that throws stops no work', async () => {
  const w = new World(memory())
  const cache = w.process({ waitUntil: () => expect.unreachable('outside a request') })
  const task = w.task(counting, {}, cache)
  expect([await task(w.a, 1), await task(w.a, 1)]).toEqual([1, 1])
  await cache.close()
})

test('a signal ends a call that waits for authorize, a version or recheck', async () => {
  const never = () => new Promise<never>(() => {})
  const rules = { versions: { code: 1 }, live: () => ({ policy: 1 }) as any, compute: () => 1, recheck: never }
  for (const task of [
    createCache({ authorize: never }).derived('task', { compute: () => 1 }),
    createCache().derived('task', { versions: { index: perTenant(never) }, compute: () => 1 }),
    createCache().decision('task', rules),
  ]) {
    await expect(task(local, 1, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({ name: 'TimeoutError' })
  }
})

test('close waits for calls that have only just begun', async () => {
  const w = new World(memory())
  w.allow = () => new Promise((allow) => setTimeout(allow, 1, true))
  const ended: string[] = []
  w.task(counting)(w.a, 1).then(() => ended.push('call'))
  w.cache.raw.put(w.a, 'x').then(() => ended.push('put'))
  w.cache.invalidate(w.a, { entity: 'x' }).then(() => ended.push('invalidate'))
  await w.cache.close()
  expect(ended.sort()).toEqual(['call', 'invalidate', 'put'])
})

test('editing the options after definition changes nothing', async () => {
  const options = { compute: () => 'first' }
  const task = createCache().derived('task', options)
  options.compute = () => 'second'
  expect(await task(local)).toBe('first')
})

test('a long chain keeps every entity, without each step repeating them', async () => {
  const cache = createCache()
  const turn = cache.derived('turn', {
    compute: async (n: number, run) => run.dependsOn(`turn:${n}`) ?? (n && turn(run, n - 1)),
  })
  const { key, provenance } = await turn.lookup(local, 299)
  const { steps: runs } = await cache.lineage(local, { key })
  expect([provenance.entities.length, runs.length]).toEqual([300, 300])
  expect(runs.reduce((sum, run) => sum + run.entities.length, 0)).toBeLessThanOrEqual(10_300)
})
