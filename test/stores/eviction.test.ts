import fc from 'fast-check'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { needsData } from '../support/needs.ts'
import { all, bytesIn, scratch, writeOf } from './disk-support.ts'
import { PUBLISHED, readTrace, replay, replayLru, spreadCost, TRACE } from './eviction-trace.ts'

const newDir = scratch()
const KB = 1024
const range = (length: number) => Array.from({ length }, (_, index) => index)
const coded = (code: string) => expect.objectContaining({ code })
const held = async (entries, scope: string) => (await all(entries.list(scope, ''))).map(({ name }) => name)
const flood = (entries, scope: string, count: number, write = writeOf(3000), prefix = 'e') =>
  Promise.all(range(count).map((index) => entries.set(scope, prefix + index, write)))
const skipTime = (milliseconds: number) => vi.spyOn(Date, 'now').mockReturnValue(Date.now() + milliseconds)

afterEach(() => vi.restoreAllMocks())

function onDisk(options, dir = newDir()) {
  const store = disk(dir, options)
  onTestFinished(() => store.entries.close())
  return store
}

describe.each([
  ['memory', memory],
  ['disk', (options) => onDisk(options)],
])('%s', (_, open) => {
  test('has a bounded default, reads sizes, and refuses what is not one', () => {
    expect(open({}).entries.budget).toBeLessThanOrEqual(2 ** 30)
    expect(open({ maxBytes: '1.5 MB' }).entries.budget).toBe(1536 * KB)
    for (const maxKeptBytes of ['64', '64Q', '', -1, 0, Number.NaN, null]) {
      expect(() => open({ maxKeptBytes })).toThrow(coded('invalid_option'))
    }
    expect(() => open({ maxSize: 1 })).toThrow(coded('invalid_option'))
  })

  test('a lone tenant fills the budget and no more, and every eviction is reported', async () => {
    const { entries } = open({ maxBytes: '1MB' })
    const dropped = []
    entries.onDrop((_, name) => dropped.push(name))
    await flood(entries, 'a', 400, writeOf(32_000))
    const names = await held(entries, 'a')
    expect(names.length).toBeGreaterThanOrEqual(30)
    expect(names.length).toBeLessThanOrEqual(32)
    expect([...names, ...dropped].sort()).toEqual(
      range(400)
        .map((index) => `e${index}`)
        .sort(),
    )
  })

  test('what is dear, used or small outlasts the rest, but not for ever', async () => {
    const { entries } = open({ maxBytes: '512KB' })
    for (const name of ['plain', 'read', 'touched']) await entries.set('a', name, writeOf(20_000))
    await entries.set('a', 'dear', writeOf(20_000, 0.1))
    await entries.set('a', 'small', writeOf(1000))
    for (const _ of range(9)) {
      await entries.get('a', 'read')
      entries.touch('a', 'touched')
    }
    const special = async () => (await held(entries, 'a')).filter((name) => !name.startsWith('e')).sort()
    await flood(entries, 'a', 100, writeOf(20_000))
    expect(await special()).toEqual(['dear', 'read', 'small', 'touched'])
    await flood(entries, 'a', 600, writeOf(20_000), 'ee')
    expect(await special()).toEqual([])
  })

  test('the second write of a miss never evicts the first', async () => {
    const { entries } = open({ maxBytes: '128KB' })
    await flood(entries, 'a', 400, writeOf(100, 1))
    for (const index of range(20)) {
      await Promise.all([
        entries.set('a', `new${index}`, writeOf(900, 1e-6)),
        entries.set('a', `p${index}`, writeOf(500)),
      ])
      expect(await held(entries, 'a')).toContain(`new${index}`)
    }
  })

  test.each([
    ['a few small entries', 5, 3000, 3000, 5],
    ['the whole budget', 400, 3000, 3000, 50],
    ['one huge entry', 1, 600_000, 3000, 1],
    ['a few entries, against huge ones', 5, 3000, 450_000, 5],
  ])('a flood of dear entries cannot push out a tenant that holds %s', async (_, count, size, floodSize, left) => {
    const { entries } = open({ maxBytes: '1MB' })
    await flood(entries, 'quiet', count, writeOf(size, 1e-6))
    await flood(entries, 'loud', Math.ceil(5e6 / floodSize), writeOf(floodSize, 10))
    expect((await held(entries, 'quiet')).length).toBeGreaterThanOrEqual(left)
    expect((await held(entries, 'loud')).length * floodSize).toBeGreaterThan(250 * KB)
    expect(await entries.set('loud', 'all', writeOf(1010 * KB))).toBe(false)
  })

  test('tenants that have gone quiet give up half the budget', async () => {
    const { entries } = open({ maxBytes: '4MB' })
    await Promise.all(range(20).map((tenant) => flood(entries, `t${tenant}`, 60)))
    await flood(entries, 'busy', 5000)
    expect((await held(entries, 'busy')).length).toBeGreaterThan(400)
    for (const tenant of range(20)) expect(await held(entries, `t${tenant}`)).not.toEqual([])
  })

  test('with more tenants than fit, the budget holds and a newcomer gets in', async () => {
    const { entries } = open({ maxBytes: '256KB' })
    const stored = await Promise.all(range(2000).map((tenant) => entries.set(`t${tenant}`, 'e', writeOf(3000))))
    expect(stored).not.toContain(false)
    const holders = range(2000).filter((tenant) => entries.get(`t${tenant}`, 'e'))
    expect(holders.length * 3000).toBeLessThan(256 * KB)
    expect(holders.filter((tenant) => tenant >= 1800).length).toBeGreaterThan(40)
  })

  test("maxBytesPerTenant evicts the tenant's own, and a declined write takes the old value with it", async () => {
    const { entries } = open({ maxBytesPerTenant: '100KB' })
    for (const scope of ['a', 'b']) await flood(entries, scope, 20, writeOf(32_000))
    for (const scope of ['a', 'b']) expect(await held(entries, scope)).toHaveLength(3)
    expect(await entries.set('a', 'e19', writeOf(101 * KB))).toBe(false)
    expect(await entries.get('a', 'e19')).toBeUndefined()
  })

  test('expired entries are freed by any write, before anything is evicted', async () => {
    const { entries } = open({ maxBytes: '1MB' })
    await entries.set('a', 'cheap', writeOf(3000, 1e-6))
    await flood(entries, 'b', 25, writeOf(32_000, 10, 60_000))
    const dropped = []
    entries.onDrop((scope) => dropped.push(scope))
    skipTime(60_001)
    await flood(entries, 'a', 25, writeOf(32_000))
    expect(dropped).toEqual(Array(25).fill('b'))
  })

  test('random writes and deletes keep the budget, and all of it comes back', async () => {
    const step = fc.record({
      scope: fc.nat(4),
      name: fc.nat(12),
      size: fc.nat(70_000),
      cost: fc.double(),
      remove: fc.boolean(),
    })
    const property = fc.asyncProperty(fc.array(step, { minLength: 40, maxLength: 80 }), async (steps) => {
      const { entries } = open({ maxBytes: '128KB' })
      await Promise.all(
        steps.map(({ scope, name, size, cost, remove }) =>
          remove ? entries.delete(`t${scope}`, `e${name}`) : entries.set(`t${scope}`, `e${name}`, writeOf(size, cost)),
        ),
      )
      let total = 0
      for (const scope of range(5)) {
        for (const { name, size } of await all(entries.list(`t${scope}`, ''))) {
          total += size
          await entries.delete(`t${scope}`, name)
        }
      }
      expect(total).toBeLessThanOrEqual(128 * KB)
      expect(await entries.set('t0', 'whole', writeOf(122 * KB))).toBe(true)
    })
    await fc.assert(property, { seed: 5, numRuns: 8 })
  })

  test('past a budget for what is kept, only growth is refused', async () => {
    const { artifacts, authority } = open({ maxKeptBytes: 1000, maxKeptBytesPerTenant: 600 })
    const of = (length?: number) => (length ? new Uint8Array(length) : undefined)
    const put = async (scope, name, length) => artifacts.put(scope, name, of(length))
    const swap = async (scope, from, to, lifetime?) =>
      authority.swap(scope, 'r', of(from), of(to), { budgeted: true, lifetime })
    const refused = (write) => expect(write).rejects.toThrow(coded('budget_exceeded'))
    for (const scope of ['a', 'b']) await authority.create(scope, 'secret')

    expect([await put('a', 'p', 400), await swap('a', 0, 200)]).toEqual([true, true])
    const [growth, part, mark] = await Promise.allSettled([
      swap('a', 200, 201),
      put('a', 'q', 1),
      authority.mark('a', ['a']),
    ])
    expect([growth.reason.code, part.reason.code, mark.value.revision]).toEqual([
      'budget_exceeded',
      'budget_exceeded',
      1,
    ])
    expect(await artifacts.get('a', 'q')).toBeUndefined()
    await refused(put('b', 'p', 401))
    expect(await put('a', 'p', 400)).toBe(false)
    expect(await authority.swap('a', 'free', undefined, of(5000))).toBe(true)
    expect([await swap('a', 200, 200), await swap('a', 200, 100), await swap('b', 0, 500, 600_000)]).toEqual([
      true,
      true,
      true,
    ])
    await refused(put('b', 'p', 1))

    skipTime(600_001)
    await artifacts.delete('a', 'p')
    await authority.reset('a')
    expect([await put('b', 'p', 600), await put('a', 'p', 400)]).toEqual([true, true])
  })
})

test('expired leases and counters leave the files of disk() without a reader', async () => {
  const dir = newDir()
  const { authority } = onDisk({}, dir)
  await authority.create('a', 'secret')
  for (const round of range(40)) {
    const write = (index) =>
      authority.swap('a', `r${round}-${index}`, undefined, new Uint8Array(3000), {
        lifetime: index % 2 ? 1000 : 90_000,
      })
    await Promise.all(range(50).map(write))
    skipTime(90_001)
  }
  expect(bytesIn(dir)).toBeLessThan(1500 * KB)
})

describe.runIf(needsData(TRACE, 'eviction on web07'))('web07', () => {
  test.each(PUBLISHED)(
    'at $entries entries, memory() beats LRU and keeps up with ARC',
    async ({ entries, ...published }) => {
      const [trace, open] = [readTrace(), (maxBytes) => memory({ maxBytes })]
      const lru = replayLru(trace, entries, spreadCost)
      expect(lru.hitRate).toBeCloseTo(published.lru, 3)
      const { hitRate } = await replay(open, trace, entries, () => 0.01)
      expect(hitRate).toBeGreaterThan(Math.max(lru.hitRate, published.arc - 0.01))
      expect((await replay(open, trace, entries, spreadCost)).saved / lru.saved).toBeGreaterThan(published.moneyTarget)
    },
  )

  test('disk() makes the same choices as memory()', async () => {
    const trace = readTrace().slice(0, 800)
    const expected = await replay((maxBytes) => memory({ maxBytes }), trace, 40, spreadCost)
    expect(await replay((maxBytes) => disk(newDir(), { maxBytes }), trace, 40, spreadCost)).toEqual(expected)
  })
})
