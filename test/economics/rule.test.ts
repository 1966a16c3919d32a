import { assess, estimateStaleRate, proportion } from 'sameworld/economics'
import { describe, expect, test } from 'vitest'
import { seeded } from '../analyze/random.ts'

describe('the rule', () => {
  test('gives the net saving and both break-even points', () => {
    const result = assess({ hitRate: 0.4, callCost: 0.02, staleRate: 0.01, staleCost: 0.5, overhead: 0.001 })
    expect(result).toMatchObject({ verdict: 'cache', decidedBy: 'callCost' })
    for (const figure of Object.values(result.netSaving)) expect(figure).toBeCloseTo(0.005, 12)
    expect(result.breakEven.hitRate).toBeCloseTo(0.001 / 0.015, 12)
    expect(result.breakEven.staleLoss).toBeCloseTo(0.0175, 12)
  })

  test('counts the wait as part of the cost', () => {
    expect(assess({ hitRate: 0.5, callCost: 0.01, latency: 2000, usdPerSecond: 0.02 }).callCost).toBeCloseTo(0.05)
    expect(assess({ hitRate: 0.5, latency: 2000 }).callCost).toBeNull()
  })

  test.each([
    ['do_not_cache', 'staleRate', { hitRate: 0.9, callCost: 0.02, staleRate: 0.01, staleCost: 50 }],
    ['do_not_cache', 'hitRate', { hitRate: 0.001, callCost: 0.02, overhead: 0.001 }],
    ['do_not_cache', 'hitRate', { hitRate: 0 }],
    ['do_not_cache', 'overhead', { hitRate: 0.9, callCost: 0.0001, overhead: 0.001 }],
    ['do_not_cache', 'callCost', { hitRate: 0.9, callCost: 0 }],
    ['not_enough_data', 'callCost', { hitRate: 0.9, staleRate: 0 }],
    ['not_enough_data', 'staleCost', { hitRate: 0.9, callCost: 1 }],
    ['not_enough_data', 'staleCost', { hitRate: 0.9, callCost: 1, staleRate: { compared: 1e6, differed: 0 } }],
    ['not_enough_data', 'staleRate', { hitRate: 0.9, callCost: 1, staleCost: 5 }],
    [
      'not_enough_data',
      'staleRate',
      { hitRate: 0.9, callCost: 1, staleCost: 5, staleRate: { compared: 3, differed: 0 } },
    ],
    ['not_enough_data', 'hitRate', { hitRate: { hits: 0, calls: 0 }, callCost: 1, staleRate: 0 }],
    ['not_enough_data', 'hitRate', { hitRate: { hits: 1, calls: 4 }, callCost: 1, staleRate: 0, overhead: 0.1 }],
    ['cache', 'callCost', { hitRate: 0.9, callCost: 1, staleRate: 0 }],
    ['cache', 'callCost', { hitRate: 0.9, callCost: 1, staleCost: 0 }],
    ['cache', 'callCost', { hitRate: 0.9, callCost: 1, staleCost: 0.5 }],
  ])('%s, by %s: %j', (verdict, decidedBy, terms) => {
    const result = assess(terms)
    expect(result).toMatchObject({ verdict, decidedBy })
    expect(JSON.parse(JSON.stringify(result))).toEqual(result)
  })

  test('with s and L unknown, gives no saving but says how large s·L may be', () => {
    const result = assess({ hitRate: 0.5, callCost: 0.02, overhead: 0.001 })
    expect(result.netSaving).toEqual({ value: null, low: null, high: expect.closeTo(0.009) })
    expect(result.breakEven).toEqual({ hitRate: null, staleLoss: expect.closeTo(0.018) })
    expect(result.reason).toContain('$0.018')
  })

  test.each([
    [{ hitRate: 0.5, staleRate: { value: 0.1, low: 0.2, high: 0.3 } }, /an interval/],
    [{ hitRate: 40 }, /hitRate must be a fraction/],
    [{}, /hitRate must be/],
    [{ hitRate: null }, /hitRate takes an object/],
    [{ hitRate: { hits: 5, calls: 4 } }, /hitRate.hits/],
    [{ hitRate: 0.5, callCost: Number.NaN }, /callCost/],
    [{ hitRate: 0.5, staleCost: '1' }, /staleCost/],
    [{ hitRate: 0.5, stalecost: 1 }, /Did you mean 'staleCost'/],
    [{ hitRate: 0.5, staleRate: { compared: 5, differed: 1, freshDiffered: 1 } }, /freshDiffered/],
  ])('refuses %j', (terms: any, message) => expect(() => assess(terms)).toThrow(message))
})

describe('the stale rate', () => {
  test('leaves out the differences that chance explains', () => {
    const { value } = estimateStaleRate({ compared: 1000, differed: 370, freshPairs: 1000, freshDiffered: 300 })
    expect(value).toBeCloseTo(0.1)
  })

  test('may be zero without fresh pairs, and anything when fresh answers never agree', () => {
    expect(estimateStaleRate({ compared: 1000, differed: 370 })).toMatchObject({ value: 0.37, low: 0 })
    const neverAgree = estimateStaleRate({ compared: 500, differed: 500, freshPairs: 500, freshDiffered: 500 })
    expect(neverAgree).toMatchObject({ low: 0, high: 1 })
  })
})

test('a proportion matches the worked example of Newcombe (1998)', () => {
  expect(proportion(81, 263)).toMatchObject({ low: expect.closeTo(0.2535, 4), high: expect.closeTo(0.3682, 4) })
})

describe('on simulated traffic', () => {
  const ROUNDS = 2000
  test.each([
    { h: 0.3, s: 0.05, noise: 0, calls: 1000, audits: 200 },
    { h: 0.3, s: 0.2, noise: 0.3, calls: 1000, audits: 300 },
    { h: 0.8, s: 0.5, noise: 0.1, calls: 500, audits: 400 },
    { h: 0.02, s: 0.01, noise: 0.05, calls: 2000, audits: 30 },
    { h: 0.5, s: 0, noise: 0.6, calls: 40, audits: 15 },
  ])('the intervals cover the truth 95 times in 100: %j', ({ h, s, noise, calls, audits }) => {
    const random = seeded(7)
    const draw = (trials: number, happens: () => boolean) => Array.from({ length: trials }).filter(happens).length
    const truth = { hitRate: h, staleRate: s, netSaving: h * (0.02 - s * 0.1) - 0.001 }
    const covered = { hitRate: 0, staleRate: 0, netSaving: 0 }
    for (let round = 0; round < ROUNDS; round++) {
      const result: any = assess({
        hitRate: { hits: draw(calls, () => random() < h), calls },
        staleRate: {
          compared: audits,
          differed: draw(audits, () => random() < s || random() < noise),
          freshPairs: audits,
          freshDiffered: draw(audits, () => random() < noise),
        },
        callCost: 0.02,
        staleCost: 0.1,
        overhead: 0.001,
      })
      for (const [name, value] of Object.entries(truth)) {
        if (result[name].low <= value && value <= result[name].high) covered[name]++
      }
    }
    for (const times of Object.values(covered)) {
      expect(times / ROUNDS).toBeGreaterThan(0.94)
      // With enough data, and no rate at the edge of its range, they must not get there by being wide.
      if (audits >= 200 && noise > 0) expect(times / ROUNDS).toBeLessThan(0.99)
    }
  })
})

test('the estimate of s lies within its interval, whatever the counts', () => {
  const shares = [0, 0.01, 0.5, 0.99, 1]
  for (const [compared, freshPairs] of [1, 30, 5000].flatMap((n) => [0, 1, 30, 5000].map((pairs) => [n, pairs]))) {
    for (const [stored, fresh] of shares.flatMap((a) => shares.map((b) => [a, b]))) {
      const counts = { compared, differed: compared * stored, freshPairs, freshDiffered: freshPairs * fresh }
      const { value, low, high } = assess({ hitRate: 0.5, staleRate: counts }).staleRate
      expect(low <= value && value <= high, JSON.stringify(counts)).toBe(true)
    }
  }
})
