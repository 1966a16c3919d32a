import { absent, createCache, local, memory, perTenant, unavailable } from 'sameworld'
import { describe, expect, test, vi } from 'vitest'
import { z } from 'zod'

const compute = (input) => input
const acme = { tenant: 'acme' }
const open = (options = {}): any => createCache({ authorize: () => true, ...options })
const coded = (code, message) => expect.objectContaining({ code, message: expect.stringMatching(message) })
const nestedTo = (depth) => Array.from({ length: depth }).reduce((inner) => [inner], 1)
const decision = { versions: { code: 1 }, live: () => ({ policy: 1 }), compute, recheck: () => true }

describe('a caller', () => {
  test.each([
    [undefined, /must be a caller/],
    ['acme', /must be a caller/],
    [{}, /tenant is missing/],
    [{ tenant: '' }, /tenant is empty/],
    [{ tenant: ' ' }, /tenant is empty/],
    [{ tenant: 7 }, /not a string/],
  ])('%j is refused by every entry point', async (caller, message) => {
    const cache = open()
    const task = cache.derived('task', { compute })
    const calls = [task(caller, 1), task.many(caller, []), task.explain(caller, 1), cache.raw.put(caller, 'x')]
    for (const call of [...calls, cache.invalidate(caller, { all: true }), cache.ledger(caller)].map((c) =>
      c.catch(compute),
    )) {
      expect(await call).toEqual(coded('invalid_caller', message))
    }
  })

  test('must have each varyBy field, though it may be null', async () => {
    const task = open().derived('task', { varyBy: ['locale'], compute })
    await expect(task(acme, 1)).rejects.toEqual(coded('invalid_caller', /varies by 'locale'/))
    const statuses: string[] = []
    for (const locale of [null, 'null', 1, '1', ['1'], null])
      statuses.push((await task.lookup({ ...acme, locale }, 1)).cache)
    expect(statuses.join(' ')).toBe('miss miss miss miss miss hit')
  })

  test('must be `local` itself when there is no authorize', async () => {
    const task = createCache().derived('task', { compute })
    expect(await task(local, 1)).toBe(1)
    for (const caller of [acme, { ...local }]) {
      await expect(task(caller, 1)).rejects.toEqual(coded('authorize_required', /`authorize`.*`local`/))
    }
  })

  test("may not be another cache's run", async () => {
    const foreign = open().derived('foreign', { compute })
    const task = open().derived('task', { compute: (n, run) => foreign(run, n).catch((error) => error.code) })
    expect(await task.lookup(acme, 1)).toMatchObject({ value: 'invalid_caller', reason: 'nested_failed' })
  })
})

describe('an input', () => {
  const cyclic: any = { list: [] }
  cyclic.list.push(cyclic)
  test.each([
    [{ tools: [{ run() {} }] }, /function at \.tools\[0\]\.run/],
    [{ db: new (class Pool {})() }, /Pool at \.db/],
    [cyclic, /cycle/],
  ])('that cannot be keyed is refused with its path', async (input, message) => {
    await expect(open().derived('task', { compute })(acme, input)).rejects.toEqual(coded('unkeyable_input', message))
  })

  test('is taken up to the limits and refused past them', async () => {
    const task = open().derived('task', { compute: () => 1 })
    for (const input of ['x'.repeat(64e6), nestedTo(256)]) {
      await task(acme, input)
      expect((await task.lookup(acme, input)).cache).toBe('hit')
    }
    for (const input of ['x'.repeat(2 ** 26 + 1), nestedTo(257), nestedTo(100_000)]) {
      await expect(task(acme, input)).rejects.toEqual(coded('input_too_large', /64 MB and 256 levels/))
    }
  })
})

test('a value is stored up to the limits, and returned unstored past them', async () => {
  vi.spyOn(console, 'warn').mockImplementation(() => {})
  const store = memory()
  const values = [new Uint8Array(64e6), nestedTo(256), new Uint8Array(2 ** 26 + 1), nestedTo(257)]
  const define = () => open({ store }).derived('task', { compute: (index) => values[index] })
  for (const [index, expected] of ['hit', 'hit', 'too_large', 'too_large'].entries()) {
    await define()(acme, index)
    const { cache, reason, value } = await define().lookup(acme, index)
    expect([reason ?? cache, value.length]).toEqual([expected, (values[index] as any).length])
  }
})

describe('a definition', () => {
  test.each([
    ['derived', { compute, tll: '5m' }, 'invalid_option', /no option 'tll'. Did you mean 'ttl'/],
    ['derived', { compute, ttl: '5 minuets' }, 'invalid_option', /ttl of task 'x' is '5 minuets'/],
    ['derived', { compute, ttl: '60' }, 'invalid_option', /not a duration/],
    ['derived', { compute, staleFor: -1 }, 'invalid_option', /not a duration/],
    ['derived', { compute, timeout: Number.NaN }, 'invalid_option', /not a duration/],
    ['derived', {}, 'invalid_option', /compute/],
    ['derived', { compute, computeMany: compute }, 'invalid_option', /not both/],
    ['derived', { computeMany: compute, batchSize: 0 }, 'invalid_option', /batchSize/],
    ['derived', { compute, varyBy: 'locale' }, 'invalid_option', /list of caller fields/],
    ['derived', { compute, varyBy: ['context'] }, 'invalid_option', /never keyed/],
    ['derived', { compute, shared: true }, 'invalid_option', /the reason/],
    ['derived', { compute, shared: 'why', versions: { v: perTenant(compute) } }, 'invalid_option', /perTenant/],
    ['derived', { compute, economics: { staleRate: 5 } }, 'invalid_option', /from 0 to 1/],
    ['derived', { compute, audit: 2 }, 'invalid_option', /from 0 to 1/],
    ['derived', { compute, output: {} }, 'invalid_option', /Standard Schema/],
    ['derived', { compute, output: z.date() }, 'missing_version', /versions\.schema/],
    ['derived', { compute, versions: { prompt: () => 'p' } }, 'invalid_option', /perTenant/],
    ['derived', { compute, versions: { prompt: undefined } }, 'missing_version', /prompt .* is undefined/],
    ['derived', { compute, versions: { model: 'm', prompt: 'p' } }, 'missing_version', /versions\.params/],
    ['derived', { compute: compute.bind(null) }, 'missing_version', /versions\.code/],
    ['retrieval', { compute, versions: { corpus: 1 } }, 'missing_version', /versions\.ranker/],
    ['stream', { compute }, 'invalid_option', /complete/],
    ['decision', { ...decision, versions: {} }, 'missing_version', /versions\.code/],
    ['decision', { ...decision, recheck: undefined }, 'invalid_option', /recheck/],
    ['decision', { ...decision, shared: 'why' }, 'invalid_option', /one tenant/],
    ['decision', { ...decision, staleFor: '1m' }, 'invalid_option', /never served stale/],
    ['decision', { ...decision, maxLag: '1s' }, 'invalid_option', /every call/],
  ])('of %s with %o is refused', (layer, options, code, message) => {
    expect(() => open()[layer]('x', options)).toThrow(coded(code, message))
  })

  test('of a decision, like an artifact, needs an authority that loses nothing', async () => {
    const { entries, authority } = memory()
    const lossy = new Proxy(authority, {
      get: (real, name) => name === 'lossy' || (real[name]?.bind?.(real) ?? real[name]),
    })
    const cache = open({ store: { entries, authority: lossy } })
    expect(() => cache.decision('x', decision)).toThrow(coded('unsafe_store', /can lose/))
    await expect(cache.raw.put(acme, 'x')).rejects.toEqual(coded('unsafe_store', /can lose/))
  })
})

test.each([
  [{ authorise: () => true }, /Did you mean 'authorize'/],
  [{ mode: 'replai' }, /one of on, observe/],
  [{ masterKey: '' }, /masterKey/],
  [{ retention: '30d' }, /a function/],
])('createCache(%o) is refused', (options, message) => {
  expect(() => createCache(options as any)).toThrow(coded('invalid_option', message))
})

test.each([
  undefined,
  {},
  { entity: '' },
  { entity: [1] },
  { entities: ['a'] },
  { all: false },
  { key: 'abc' },
  { task: 'a', all: true },
])('the target %j is refused', async (target) => {
  await expect(open().invalidate(acme, target)).rejects.toEqual(coded('invalid_target', /exactly one of/))
})

test('bad call options, declarations and negative results are refused', async () => {
  const cache = open()
  const task = cache.derived('task', { compute: (index, run) => misuses[index]?.(run) })
  const misuses = [
    (run) => run.dependsOn(undefined),
    (run) => run.dependsOn(['a']),
    (run) => run.requires(''),
    (run) => run.cost({ usd: Number.NaN }),
    (run) => run.evidence(7),
    () => absent(undefined as any),
    () => unavailable({ source: 's', retryAfter: 'soon' }),
  ]
  for (const index of misuses.keys()) await expect(task(acme, index)).rejects.toMatchObject({ code: 'invalid_option' })
  for (const options of [{ refesh: true }, { sample: -1 }, { signal: {} }, { refresh: 'yes' }]) {
    await expect(task(acme, 99, options)).rejects.toMatchObject({ code: 'invalid_option' })
  }
  await cache.close()
  await expect(task(acme, 99)).rejects.toMatchObject({ code: 'closed' })
})
