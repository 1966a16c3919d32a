import fc from 'fast-check'
import { createPrefixSimulator } from 'sameworld/prefix'
import { describe, expect, test } from 'vitest'
import { seeded } from '../../bench/workloads.ts'
import { needsData } from '../support/needs.ts'
import * as traffic from './traffic.ts'

const { conversation, costs, formats, lowerBound, MINUTE, SECOND, schedule, text } = traffic
const conversations = (count: number) => Array.from({ length: count }, (_, nth) => conversation(nth + 1, 3 + (nth % 6)))

function expectNearBest(calls, format) {
  const cost = costs(calls, format)
  expect(cost.planned).toBeGreaterThanOrEqual(cost.bound * 0.999_999)
  expect(cost.planned).toBeLessThanOrEqual(cost.bound * 1.1)
  expect(cost.planned).toBeLessThanOrEqual(cost.automatic * 1.02)
  return cost
}

describe.each(Object.entries(formats))('the planner on %s', (_, format) => {
  test.each([10 * SECOND, 10 * MINUTE])('halves automatic on a fixed prompt, %i ms apart', (gap) => {
    const { planned, automatic } = expectNearBest(
      schedule(traffic.fixedPrompt(100), () => gap),
      format,
    )
    expect(planned).toBeLessThanOrEqual(automatic / 2)
  })

  test.each([
    ['one-off prompts', traffic.oneOffs(40), SECOND, 1],
    ['a fixed prompt once a day', traffic.fixedPrompt(40), 24 * 60 * MINUTE, 1],
    ['interleaved conversations', conversations(24), 20 * SECOND, 8],
  ])('is near the best on %s', (_, runs, gap, lanes) => {
    expectNearBest(
      schedule(runs, () => gap, lanes),
      format,
    )
  })

  test('takes the long lifetime for slow conversations', () => {
    const { planned, automatic, bound } = costs(
      schedule(conversations(24), () => 8 * MINUTE, 3),
      format,
    )
    expect(planned).toBeLessThanOrEqual(automatic)
    // The bound knows which turn is the last and does not write it, which alone is a tenth of a short conversation.
    expect(planned).toBeLessThanOrEqual(bound * 1.15)
  })

  test('does not pay for the long lifetime after one pause', () => {
    let call = 0
    const gap = () => (++call === 9 ? 40 * MINUTE : 10 * SECOND)
    const { planned, automatic } = costs(schedule([conversation(1, 12)], gap), format)
    expect(planned).toBeLessThanOrEqual(automatic * 1.02)
  })

  test.runIf(needsData(traffic.TAU_BENCH, 'prefix costs'))('is near the best on tau-bench', () => {
    expectNearBest(
      schedule(traffic.trajectories(traffic.TAU_BENCH).slice(0, 40), () => 10 * SECOND),
      format,
    )
  })

  test.runIf(needsData(traffic.SWE_AGENT, 'prefix costs'))('is near the best on SWE-agent, also run by run', () => {
    const runs = traffic.trajectories(traffic.SWE_AGENT)
    for (const some of [runs, ...runs.map((run) => [run])])
      expectNearBest(
        schedule(some, () => 10 * SECOND),
        format,
      )
  })
})

test.runIf(needsData(traffic.SWE_AGENT, 'prefix costs'))('stays within 2% of automatic at random gaps', () => {
  const runs = traffic.trajectories(traffic.SWE_AGENT)
  for (const seed of [5, 6, 7, 8]) {
    const random = seeded(seed)
    const calls = schedule(runs, () => -2 * MINUTE * Math.log(1 - random()))
    const { planned, automatic } = costs(calls, formats.anthropic)
    expect(planned / automatic, `seed ${seed}`).toBeLessThanOrEqual(1.02)
  }
})

test('no placement at all beats the lower bound', () => {
  const texts = [text(1, 6000), text(2, 3000)]
  const marks = [undefined, { type: 'ephemeral' }, { type: 'ephemeral', ttl: '1h' }]
  const placements = marks.flatMap((first) => marks.map((second) => [first, second]))
  const requestOf = ({ blocks }, markers = []) => ({
    model: 'claude-sonnet-4-6',
    messages: [
      {
        role: 'user',
        content: blocks.map((which, nth) => ({ type: 'text', text: texts[which], cache_control: markers[nth] })),
      },
    ],
  })
  const call = fc.record({
    blocks: fc.tuple(fc.constantFrom(0, 0, 0, 1), fc.nat(1)),
    gap: fc.constantFrom(1, 20, 50, 90),
  })
  const property = fc.property(fc.tuple(call, call, call), (calls) => {
    const timeOf = (nth) => calls.slice(0, nth + 1).reduce((sum, { gap }) => sum + gap * MINUTE, 0)
    let best = Number.POSITIVE_INFINITY
    for (let choice = 0; choice < 9 ** 3; choice++) {
      const provider = createPrefixSimulator()
      for (const [nth, each] of calls.entries()) {
        provider.send(requestOf(each, placements[Math.floor(choice / 9 ** nth) % 9]), { time: timeOf(nth) })
      }
      best = Math.min(best, provider.total.cost)
    }
    const bound = lowerBound(calls.map((each, nth) => ({ request: requestOf(each), time: timeOf(nth) })))
    expect(bound).toBeLessThanOrEqual(best + 1e-6)
  })
  fc.assert(property, { numRuns: 12 })
})
