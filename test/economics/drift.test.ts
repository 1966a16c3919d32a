import { describe, expect, it } from 'vitest'
import { extend } from '../../src/economics/trend.ts'
import { acme, createWorld, SECOND, seeded } from './world.ts'

/** The writes at which a fall is reported, when each write has `calls` calls at `rateAt(write)`. */
function falls(seed, writes, calls, rateAt) {
  const random = seeded(seed)
  const found = []
  let blocks = []
  for (let write = 0; write < writes; write++) {
    const rate = rateAt(write, random)
    let hits = 0
    for (let call = 0; call < calls; call++) if (random() < rate) hits++
    const next = extend(blocks, { at: write * 10 * SECOND, hits, calls })
    blocks = next.blocks
    if (next.fall) found.push(write)
  }
  expect(blocks.length).toBeLessThanOrEqual(24)
  return found
}

const seeds = Array.from({ length: 10 }, (_, seed) => seed + 1)

describe('simulated hit rates', () => {
  it.each([
    ['steady', 20, () => 0.5],
    ['steady and rare', 100, () => 0.02],
    ['steady and busy', 2000, () => 0.8],
    ['warming', 100, (write) => 0.9 * (1 - Math.exp(-write / 40))],
    ['in bursts', 200, (_, random) => 0.3 + 0.4 * random()],
    ['with entries that expire together', 500, (write) => (write % 30 === 0 ? 0.4 : 0.95)],
  ])('raise nothing when %s', (_, calls, rateAt) => {
    expect(seeds.flatMap((seed) => falls(seed, 400, calls, rateAt))).toEqual([])
  })

  it.each([
    ['from 0.8 to 0.5', 100, (write) => (write < 100 ? 0.8 : 0.5), 130],
    ['from 0.1 to 0.03', 200, (write) => (write < 100 ? 0.1 : 0.03), 130],
    ['to nothing, on a quiet site', 10, (write) => (write < 100 ? 0.7 : 0), 145],
    ['after warming', 100, (write) => (write < 100 ? 0.9 * (1 - Math.exp(-write / 10)) : 0.5), 130],
    ['slowly', 100, (write) => 0.8 - 0.0015 * Math.min(100, Math.max(0, write - 100)), 260],
  ])('raise one event for a fall %s', (_, calls, rateAt, by) => {
    for (const seed of seeds) {
      const [first, ...others] = falls(seed, 300, calls, rateAt)
      expect(first).toBeGreaterThanOrEqual(100)
      expect(first).toBeLessThanOrEqual(by)
      expect(others).toEqual([])
    }
  })
})

it('warms up in silence, then reports a real drop and the end of the saving', async () => {
  const world = createWorld()
  const { cache, idle, sites, eventsOf } = world.open()
  const economics = { staleRate: 0, overhead: 0.3 }
  const answer = cache.derived('answer', { ttl: '2m', economics, compute: (_, run) => run.cost({ usd: 1 }) ?? 'a' })
  const traffic = async (calls, inputs) => {
    for (let call = 0; call < calls; call++) {
      await answer(acme, Math.floor(world.random() * inputs))
      world.pass(SECOND / 10)
      await idle()
    }
    return (await sites())[0]
  }
  expect((await traffic(6000, 200)).assessment.verdict).toBe('cache')
  expect([...eventsOf('drift'), ...eventsOf('not_paying')]).toEqual([])
  const site = await traffic(2500, 20_000)
  expect(eventsOf('drift')).toMatchObject([{ tenant: 'acme', task: 'answer', before: expect.closeTo(0.85, 1) }])
  expect(eventsOf('drift')[0].now).toBeLessThan(0.6)
  expect(eventsOf('not_paying')).toMatchObject([{ decidedBy: 'hitRate' }])
  expect(site).toMatchObject({ drifts: [{}], assessment: { verdict: 'do_not_cache' } })
})
