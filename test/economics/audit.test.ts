import { absent, unavailable } from 'sameworld'
import { describe, expect, it, vi } from 'vitest'
import { deferred } from '../../src/base/maybe.ts'
import { acme, createWorld, SECOND } from './world.ts'

/** A task that gives these answers in turn, and then the last one for ever. */
function scripted(answers, options = {}, cacheOptions = {}) {
  const world = createWorld()
  const process = world.open(cacheOptions)
  const computed = { count: 0 }
  const define = (cache, more) =>
    cache.derived('answer', {
      ...more,
      compute(_, run) {
        run.cost({ usd: 1 })
        const answer = answers[Math.min(computed.count++, answers.length - 1)]
        return typeof answer === 'function' ? answer() : answer
      },
    })
  const answer = define(process.cache, { audit: 1, ...options })
  const twice = async () => {
    const results = [await answer.lookup(acme), await answer.lookup(acme)]
    await process.idle()
    return results
  }
  return { ...process, world, computed, define, answer, twice }
}

describe('an audit', () => {
  const throws = () => Promise.reject(new Error('down'))
  it.each([
    ['same', ['a', 'a'], 1],
    ['stale', ['a', 'b', 'b'], 2],
    ['stale', ['a', absent({ source: 'db' })], 2],
    ['chance', ['a', 'b', 'a'], 2],
    ['varies', ['a', 'b', 'c'], 2],
    ['failed', ['a', throws], 1],
    ['failed', ['a', unavailable({ source: 'db' })], 1],
    ['failed', ['a', null], 1],
    ['failed', ['a', 'b', throws], 2],
  ])('finds %s in %j, and counts what it spent', async (finding, answers, spentUsd) => {
    const { twice, eventsOf, sites, answer } = scripted(answers)
    expect((await twice())[1]).toMatchObject({ cache: 'hit', value: 'a' })
    expect(eventsOf('audit')).toMatchObject([{ finding, spentUsd, dropped: finding === 'stale' }])
    const [{ totals }] = await sites()
    const compared = finding === 'failed' ? 0 : 1
    expect(totals).toMatchObject({ calls: 2, compared, spentUsd: 1 + spentUsd, backgroundUsd: spentUsd })
    expect((await answer.explain(acme)).cache).toBe(finding === 'stale' ? 'miss' : 'hit')
  })

  it('drops a stale entry, and what was built on it, in every process', async () => {
    const { world, define, answer, idle } = scripted(['old', 'new'])
    const { cache } = world.open()
    const elsewhere = define(cache)
    const parent = cache.derived('parent', { compute: (_, run) => elsewhere(run) })
    expect(await parent(acme)).toBe('old')
    await answer(acme)
    await idle()
    expect([await parent(acme), await elsewhere(acme)]).toEqual(['new', 'new'])
  })

  it('uses the task’s own same, on copies', async () => {
    const same = async (a, b) => a.pop().toLowerCase() === b.pop().toLowerCase()
    const { twice, eventsOf, answer } = scripted([['Yes'], ['YES']], { same })
    await twice()
    expect(eventsOf('audit')).toMatchObject([{ finding: 'same' }])
    expect(await answer(acme)).toEqual(['Yes'])
  })

  it('is no evidence when same fails, or the world is invalidated meanwhile', async () => {
    vi.spyOn(console, 'warn').mockImplementation(() => {})
    const broken = scripted(['a', 'b'], { same: () => undefined })
    const moved = scripted(['a', () => moved.cache.invalidate(acme, { all: true }).then(() => 'b')])
    for (const { twice, eventsOf } of [broken, moved]) {
      await twice()
      expect(eventsOf('audit')).toMatchObject([{ finding: 'failed' }])
    }
    expect(broken.eventsOf('warning')).toMatchObject([{ code: 'same_failed' }])
  })

  it('keeps no caller waiting, and eight run at most', async () => {
    const gate = deferred()
    const { answer, idle, computed } = scripted(['a', () => gate.promise])
    for (let call = 0; call < 50; call++) await answer(acme)
    gate.resolve('a')
    await idle()
    expect(computed.count).toBe(9)
  })

  it('takes its share of hits, and none in replay mode', async () => {
    const { world, define, answer, idle, computed } = scripted(['a'], { audit: 0.1 })
    for (let call = 0; call < 2000; call++) await answer(acme).then(idle)
    const audits = computed.count - 1
    expect(Math.abs(audits - 200)).toBeLessThan(45)
    const replay = world.open({ mode: 'replay' })
    await define(replay.cache, { audit: 1 })(acme)
    await replay.idle()
    expect(computed.count - 1).toBe(audits)
  })
})

describe('observe mode', () => {
  it('measures h and s while serving nothing, at no extra cost', async () => {
    const { answer, sites, computed } = scripted([...'aaab'], { audit: 0 }, { mode: 'observe' })
    const values = []
    for (let call = 0; call < 5; call++) values.push(await answer(acme))
    const [{ totals, assessment }] = await sites()
    expect([values.join(''), computed.count]).toEqual(['aaabb', 5])
    expect(totals).toMatchObject({ observed: 5, wouldHit: 4, hitRate: 0.8, savedUsd: 0, wouldSaveUsd: 4 })
    // With no fresh pairs, the differences may all be chance.
    expect(assessment.staleRate).toMatchObject({ value: 0.5, low: 0 })
  })

  it('tells stale from chance when the task has audit, and drops nothing', async () => {
    const { twice, eventsOf } = scripted(['a', 'b'], {}, { mode: 'observe' })
    await twice()
    expect(eventsOf('audit')).toMatchObject([{ finding: 'stale', dropped: false, spentUsd: 1 }])
  })
})

it.each([
  [0.2, 0],
  [0.2, 0.2],
  [0, 0.3],
])('covers the true h and s with its intervals, at s = %d and with %d of answers odd by chance', async (s, noise) => {
  const [h, trials, calls] = [0.7, 40, 150]
  const covered = { h: 0, s: 0 }
  let estimates = 0
  for (let trial = 0; trial < trials; trial++) {
    const world = createWorld(trial + 1)
    const { cache, idle, sites } = world.open()
    let truth = 0
    const compute = () => `${truth}${world.random() < noise ? '?' : ''}`
    const measured = cache.derived('answer', { audit: 1, compute })
    // Fills entries as another process would, whose counts are never written.
    const unmeasured = world.open().cache.derived('answer', { compute })
    for (let input = 0; input < calls; input++) {
      if (world.random() < h) await unmeasured(acme, input)
      if (world.random() < s) truth++
      await measured(acme, input).then(idle)
    }
    const [{ assessment }] = await sites()
    const holds = ({ low, high }, value) => Number(low <= value && value <= high)
    covered.h += holds(assessment.hitRate, h)
    covered.s += holds(assessment.staleRate, s)
    estimates += assessment.staleRate.value / trials
  }
  // At a true 95%, fewer than 35 of 40 has a chance of 1.4%.
  expect(Math.min(covered.h, covered.s)).toBeGreaterThanOrEqual(35)
  expect(Math.abs(estimates - s)).toBeLessThan(0.06)
})

it('says once, in one process, that staleness has made a cache stop paying', async () => {
  const world = createWorld()
  const processes = [world.open(), world.open()]
  let truth = 0
  const compute = (_, run) => run.cost({ usd: 1 }) ?? truth
  const tasks = processes.map(({ cache }) =>
    cache.derived('answer', { audit: 0.1, economics: { staleCost: 5 }, compute }),
  )
  const traffic = async (calls, change) => {
    for (let call = 0; call < calls; call++) {
      change()
      await tasks[call % 2](acme)
      world.pass(SECOND / 10)
      await Promise.all(processes.map(({ idle }) => idle()))
    }
    return (await processes[0].sites())[0].assessment.verdict
  }
  const raised = () => processes.flatMap(({ eventsOf }) => eventsOf('not_paying'))
  expect([await traffic(1000, () => {}), raised()]).toEqual(['cache', []])
  expect(await traffic(2000, () => truth++)).toBe('do_not_cache')
  expect(raised()).toMatchObject([{ tenant: 'acme', task: 'answer', decidedBy: 'staleRate' }])
})
