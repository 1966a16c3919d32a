import { execFileSync } from 'node:child_process'
import { describe, expect, it } from 'vitest'
import { deferred } from '../../src/base/maybe.ts'
import { figuresOf, noteEconomics, readSites } from '../../src/economics/live.ts'
import { Vault } from '../../src/engine/vault.ts'
import { passThrough } from '../../src/layers/builtin.ts'
import { acme, createWorld, DAY, HOUR, MINUTE, SECOND } from './world.ts'

const priced = (world, cache, options = {}, name = 'answer') =>
  cache.derived(name, {
    ...options,
    compute(input, run) {
      run.cost({ usd: 0.25 })
      world.skip(200)
      return `answer to ${input}`
    },
  })

describe('what is counted', () => {
  it('counts hits, joins, misses and pass-throughs, with money and time, as plain JSON', async () => {
    const world = createWorld()
    const { cache, engine, sites } = world.open()
    const answer = priced(world, cache, { economics: { staleRate: 0.01, staleCost: 1 } })
    await Promise.all([answer(acme, 1), answer(acme, 1)])
    for (let call = 0; call < 100; call++) await answer(acme, 1)
    await cache.invalidate(acme, { task: 'answer' })
    await answer(acme, 1)
    await passThrough(engine, acme, 'answer', 'variety')

    const [site, ...others] = await sites()
    expect(others).toEqual([])
    expect(site.totals).toMatchObject({ calls: 104, hits: 100, joined: 1, misses: 2, passedThrough: 1 })
    expect(site.totals).toMatchObject({ spentUsd: 0.5, savedUsd: 25.25, savedMs: 20_000, hitRate: 101 / 103 })
    expect(site.totals).toMatchObject({ hitLatencyMs: 0, missLatencyMs: 200, passReasons: { variety: 1 } })
    expect(site.totals.missReasons).toEqual({ cold: 1, invalidated: 1 })
    expect(site.terms).toMatchObject({ hitRate: { hits: 101, calls: 103 }, callCost: 0.25, latency: 200 })
    expect(site.assessment.verdict).toBe('cache')
    expect(JSON.parse(JSON.stringify(site))).toStrictEqual(site)
  })

  it('counts each dollar and millisecond once across nested tasks', async () => {
    const world = createWorld()
    const { cache, sites } = world.open()
    const inner = priced(world, cache)
    const outer = cache.derived('outer', {
      async compute(_, run) {
        run.cost({ usd: 1 })
        return inner(run, 1)
      },
    })
    for (const input of ['a', 'a', 'b']) await outer(acme, input)
    const all = figuresOf((await sites()).map(({ totals }) => totals))
    // Without a cache: three calls at 1.25.
    expect(all).toMatchObject({ spentUsd: 2.25, savedUsd: 1.5, spentMs: 200, savedMs: 400 })
  })

  it('sets a background refresh against what the stale answer saved', async () => {
    const world = createWorld()
    const { cache, sites } = world.open()
    const answer = priced(world, cache, { ttl: '1s', staleFor: '1m' })
    await answer(acme, 1)
    world.skip(2 * SECOND)
    await answer(acme, 1)
    const [{ totals, terms }] = await sites()
    expect(totals).toMatchObject({ stale: 1, spentUsd: 0.5, savedUsd: 0.25, netSavedUsd: 0 })
    expect(terms.overhead).toBe(0.125)
  })

  it('takes a call without a cost as unpriced, not free', async () => {
    const { cache, sites } = createWorld().open()
    const answer = cache.derived('answer', { compute: () => 1 })
    for (let call = 0; call < 3; call++) await answer(acme)
    const [{ totals, assessment }] = await sites()
    expect(totals).toMatchObject({ unpriced: 3, priced: 0 })
    expect(assessment).toMatchObject({ verdict: 'not_enough_data', decidedBy: 'callCost' })
  })

  it('keeps the provider’s prefix cache apart, with the latest diagnoses', async () => {
    const world = createWorld()
    const { cache, engine, sites } = world.open()
    await priced(world, cache)(acme, 1)
    const site = { tenant: 'acme', task: 'answer' }
    for (const savedUsd of [0.5, undefined]) {
      engine.events.emit({ type: 'prefix', ...site, inputTokens: 100, readTokens: 80, writtenTokens: 5, savedUsd })
    }
    for (const path of 'abcdefgg') {
      engine.events.emit({ type: 'prefix_break', ...site, cause: 'timestamp', path, message: 'm', lostTokens: 9 })
    }
    const [{ totals, prefixBreaks }] = await sites()
    expect(totals).toMatchObject({ prefixReadTokens: 160, prefixSavedUsd: 0.5, prefixUnpriced: 1 })
    expect(totals).toMatchObject({ hits: 0, savedUsd: 0 })
    expect(prefixBreaks.map(({ path }) => path).join('')).toBe('cdefg')
  })

  it('counts a shared task once for all tenants, and gives none of them a clock', async () => {
    const world = createWorld()
    const { cache, sites } = world.open()
    const answer = priced(world, cache, { shared: 'public' })
    for (const tenant of ['a', 'b', 'c']) await answer({ tenant }, 1)
    expect(await sites(null)).toMatchObject([{ tenant: null, totals: { hits: 2, misses: 1 } }])
    const scopes = []
    for await (const id of world.store.authority.scopes()) scopes.push(id)
    expect(scopes.filter((id) => id !== 'system')).toEqual(['shared'])
  })

  it('counts nothing for a refused caller, in another tenant, or in off mode', async () => {
    const world = createWorld()
    const { cache, sites } = world.open({ authorize: (caller) => !caller.stranger })
    const answer = priced(world, cache)
    await answer(acme, 1)
    await answer({ tenant: 'other' }, 1)
    await answer.lookup({ ...acme, stranger: true }, 1)
    const off = world.open({ mode: 'off' })
    await priced(world, off.cache)(acme, 1)
    await off.cache.close()
    expect(await sites()).toMatchObject([{ totals: { calls: 1 } }])
  })
})

describe('writing', () => {
  it('adds up processes and restarts, and a reader that defines no task gets the verdict', async () => {
    const world = createWorld()
    const processes = [world.open(), world.open(), world.open()]
    for (const { cache } of processes) {
      const answer = priced(world, cache, { economics: { staleRate: 0.5, staleCost: 10 } })
      for (let call = 0; call < 50; call++) await answer(acme, 1)
    }
    await Promise.all(processes.map(({ cache }) => cache.close()))
    const { engine } = world.open()
    const [site] = await readSites(await Vault.open(engine, { id: engine.scopes.of('acme').id, tenant: undefined }))
    expect(site).toMatchObject({ tenant: 'acme', totals: { calls: 150, hits: 149 } })
    expect(site.assessment).toMatchObject({ verdict: 'do_not_cache', decidedBy: 'staleRate' })
    expect(world.timers.size).toBe(0)
  })

  it('starts no timer until there is a count, and only one that lets the process exit', async () => {
    const world = createWorld()
    const { cache, idle, stored } = world.open()
    expect(world.timers.size).toBe(0)
    await priced(world, cache)(acme, 1)
    expect([...world.timers].map(({ background }) => background)).toEqual([true])
    expect(await stored()).toEqual([])
    world.pass(10 * SECOND)
    await idle()
    expect(await stored()).toMatchObject([{ totals: { calls: 1 } }])
    expect(world.timers.size).toBe(0)
  })

  it('writes at a later call when the host has dropped the timer', async () => {
    const world = createWorld()
    const { cache, idle, stored } = world.open()
    const answer = priced(world, cache)
    await answer(acme, 1)
    world.timers.clear()
    world.skip(MINUTE)
    await answer(acme, 1)
    await idle()
    expect(await stored()).toMatchObject([{ totals: { calls: 1 } }])
  })

  it('keeps a serverless host waiting until the counts are written', async () => {
    const world = createWorld()
    const held = []
    const { cache, stored } = world.open({ waitUntil: (work) => held.push(work) })
    await priced(world, cache)(acme, 1)
    world.pass(SECOND)
    await Promise.all(held)
    expect(await stored()).toMatchObject([{ totals: { calls: 1 } }])
  })

  it('writes the counts of a script that forgets close, and lets it end', () => {
    const script = `
      import { createCache, local, memory } from 'sameworld'
      const store = memory()
      const swap = (scope, name, ...rest) => {
        if (name.startsWith('m/')) console.log('written')
        return store.authority.swap(scope, name, ...rest)
      }
      const cache = createCache({ store: { entries: store.entries, authority: { ...store.authority, durable: true, swap } } })
      await cache.derived('answer', { compute: () => 1 })(local)
      console.log('done')`
    const output = execFileSync(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script])
    expect(String(output)).toBe('done\nwritten\n')
  })

  it('reports a failed write as an event, and still closes', async () => {
    const world = createWorld()
    const swap = (scope, name, ...rest) =>
      name.startsWith('m/') ? Promise.reject(new Error('down')) : world.store.authority.swap(scope, name, ...rest)
    const { cache, eventsOf } = world.open({ store: { ...world.store, authority: { ...world.store.authority, swap } } })
    await priced(world, cache)(acme, 1)
    await cache.close()
    expect(eventsOf('store_error')).toMatchObject([{ tenant: 'acme', role: 'authority' }])
  })

  it('stores the settings noted for a built-in task', async () => {
    const world = createWorld()
    const { cache, engine, sites } = world.open()
    await priced(world, cache)(acme, 1)
    noteEconomics(engine, 'chat', { staleCost: 3 })
    await passThrough(engine, acme, 'chat', 'variety')
    expect(await sites('acme', { task: 'chat' })).toMatchObject([{ economics: { staleCost: 3 } }])
  })
})

describe('erasure and retention', () => {
  it.each(['this', 'another'])('brings no count back after %s process erases the tenant', async (which) => {
    const world = createWorld()
    const [first, second] = [world.open(), world.open()]
    await priced(world, first.cache, {}, 'before')(acme, 1)
    await (which === 'this' ? first : second).cache.admin.erase('acme')
    await priced(world, second.cache, {}, 'after')(acme, 1)
    await first.cache.close()
    expect((await second.sites()).map(({ task }) => task)).toEqual(['after'])
  })

  it('does not count a call that was under way at the erasure', async () => {
    const world = createWorld()
    const { cache, sites } = world.open()
    const [started, gate] = [deferred(), deferred()]
    const slow = cache.derived('slow', { compute: () => started.resolve() ?? gate.promise })(acme)
    await started.promise
    await cache.admin.erase('acme')
    await priced(world, cache)(acme, 1)
    gate.resolve('late')
    await slow
    expect((await sites()).map(({ task }) => task)).toEqual(['answer'])
  })

  it('shows nothing older than the retention, and lets an idle record go', async () => {
    const world = createWorld()
    const { cache, engine, sites } = world.open({ retention: () => '1d' })
    const answer = priced(world, cache)
    for (let hour = 0; hour < 72; hour++) {
      await answer(acme, hour)
      world.pass(HOUR)
    }
    expect(await sites()).toMatchObject([{ totals: { calls: 23 } }])
    world.skip(12 * HOUR)
    expect(await world.open().sites()).toMatchObject([{ totals: { calls: 11 } }])
    world.skip(12 * HOUR)
    for await (const { name } of world.store.authority.list(engine.scopes.of('acme').id, 'm/')) expect.fail(name)
  })
})

describe('bounds', () => {
  it('widens old windows and loses no count in doing so', async () => {
    const world = createWorld()
    const { cache, idle, sites } = world.open()
    const answer = priced(world, cache)
    const steps = [...Array(300).fill(DAY), ...Array(100).fill(HOUR), ...Array(200).fill(MINUTE)]
    for (const step of steps) {
      await answer(acme, 1)
      world.pass(step)
      await idle()
    }
    const [{ totals, windows }] = await sites()
    expect(totals.calls).toBe(steps.length)
    expect(windows.length).toBeLessThan(260)
    expect(new Set(windows.map(({ start, end }) => end - start))).toEqual(new Set([30 * DAY, DAY, HOUR, MINUTE]))
    expect(windows.filter((window, at) => window.start < windows[at - 1]?.end)).toEqual([])
    const [lately] = await sites('acme', { since: world.host.now() - 10 * MINUTE })
    expect(lately.totals.calls).toBe(10)
  })

  it('counts names past the limit together, across processes, but never a defined task', async () => {
    const world = createWorld()
    for (const process of ['a', 'b']) {
      const { cache, engine } = world.open()
      const answer = priced(world, cache, {}, `defined ${process}`)
      await answer(acme, 1)
      for (let name = 0; name < 500; name++)
        await passThrough(engine, acme, `${process}${name}`.padEnd(5000), 'variety')
      await cache.close()
    }
    const sites = await world.open().sites()
    expect(sites.length).toBeLessThanOrEqual(202)
    expect(sites.map(({ task }) => task)).toEqual(expect.arrayContaining(['(other)', 'defined a', 'defined b']))
    expect(Math.max(...sites.map(({ task }) => task.length))).toBe(200)
    expect(figuresOf(sites.map(({ totals }) => totals)).calls).toBe(1002)
  })

  it('writes many tenants a share at a time, and all at close', async () => {
    const world = createWorld()
    const { cache, idle, stored } = world.open()
    const answer = cache.derived('answer', { compute: () => 1 })
    for (let tenant = 0; tenant < 1000; tenant++) await answer({ tenant: `t${tenant}` })
    world.pass(10 * SECOND)
    await idle()
    expect([(await stored('t0')).length, (await stored('t999')).length]).toEqual([1, 0])
    await cache.close()
    expect(await world.open().stored('t999')).toMatchObject([{ totals: { calls: 1 } }])
  })
})
