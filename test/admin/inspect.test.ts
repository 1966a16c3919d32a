import { createCache, memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { describe, expect, it, vi } from 'vitest'
import { acme, all, contentsOf, DAY, globex, overwrite, scratch, shop } from './shop.ts'

const bob = { tenant: 'acme', principal: 'bob' }
/** Defines no tasks, like the command. */
const visitor = (store, options = {}) => createCache({ store, authorize: () => true, ...options })
const messages = ({ changes }) => changes.map(({ message }) => message)
const notFound = { code: 'not_found' }

describe('task.explain', () => {
  it('names what changed, as the result and the event do, and computes nothing', async () => {
    const store = memory({ now: () => Date.UTC(2027, 0, 2, 10, 32) })
    const first = shop({ store })
    const { input } = await first.fill(acme)
    expect(await first.summarize.explain(acme, input)).toMatchObject({ cache: 'hit', changes: [] })
    expect((await shop({ store, prompt: 'p2' }).summarize.explain(acme, input)).message).toBe('prompt changed')
    expect((await shop({ store, corpus: 'c2' }).summarize.explain(acme, input)).message).toBe(
      'nested task `search`: corpus changed',
    )
    await first.cache.invalidate(acme, { entity: 'order:42' })
    const message = 'order:42 was invalidated at 2027-01-02T10:32:00.000Z'
    expect(await first.summarize.explain(acme, input)).toMatchObject({ cache: 'miss', reason: 'invalidated', message })
    expect(first.computed).toEqual(['summarize', 'search'])

    const events: any[] = []
    first.cache.on((event) => events.push(event))
    expect(messages(await first.summarize.lookup(acme, input))).toEqual([message])
    expect(messages(events.at(-1))).toEqual([message])
  })

  it('says the same whether or not another tenant or user has asked', async () => {
    const store = memory()
    const ask = async () =>
      Promise.all([bob, globex].map((caller) => shop({ store, prompt: 'p2' }).inbox.explain(caller, 'q')))
    const before = await ask()
    await shop({ store }).inbox(acme, 'q')
    expect(await ask()).toEqual(before)
    expect(before.map(({ reason }) => reason)).toEqual(['cold', 'cold'])
  })
})

describe('an entry, seen from a process with no tasks', () => {
  it('has its manifest, input and value', async () => {
    const store = memory()
    const { input, summary } = await shop({ store }).fill(acme)
    expect(await visitor(store).entry(acme, summary.key)).toMatchObject({
      ...summary.provenance,
      validity: 'valid',
      changes: [],
      input,
      value: 'order 42: returns within 30 days',
    })
  })

  it.each([
    [{ entity: 'order:42' }, /^order:42 was invalidated at/],
    [{ task: 'search' }, /^task `search` was invalidated at/],
    [{ all: true }, /^everything was invalidated at/],
  ])('is invalidated by %j', async (target, message) => {
    const store = memory()
    const { summary } = await shop({ store }).fill(acme)
    await visitor(store).invalidate(acme, target as any)
    const entry = await visitor(store).entry(acme, summary.key)
    expect([entry.validity, messages(entry)]).toEqual(['invalidated', [expect.stringMatching(message)]])
  })

  it('is superseded by newer versions, its own or nested ones', async () => {
    const store = memory()
    const { input, ref, summary } = await shop({ store }).fill(acme)
    await shop({ store, corpus: 'c2' }).search(acme, { ref })
    expect(messages(await visitor(store).entry(acme, summary.key))).toEqual(['nested task `search`: corpus changed'])
    await shop({ store, prompt: 'p2', corpus: 'c2' }).summarize(acme, input)
    const entry = await visitor(store).entry(acme, summary.key)
    expect([entry.validity, messages(entry)]).toEqual([
      'superseded',
      ['prompt changed', 'nested task `search`: corpus changed'],
    ])
  })

  it('finds newer versions under varyBy and sample too', async () => {
    const store = memory()
    const { key } = await shop({ store }).inbox.lookup(acme, 'q', { sample: 3 })
    await shop({ store, prompt: 'p2' }).inbox(acme, 'q', { sample: 3 })
    expect((await visitor(store).entry(acme, key)).validity).toBe('superseded')
  })

  it('shows no content once expired, since retention may be what ended it', async () => {
    const store = disk(scratch())
    const later = {
      ...store,
      authority: {
        ...store.authority,
        clock: async (...given) => ({ ...(await store.authority.clock(...given)), now: Date.now() + 2 * DAY }),
      },
    }
    const writer = shop({ store, retention: () => '1d' })
    const { summary, decision } = await writer.fill(acme)
    const cache = visitor(later)
    expect(await cache.entry(acme, summary.key)).toMatchObject({ validity: 'expired', withheld: true })
    const shown = [
      await all(cache.entries(acme)),
      await cache.entry(acme, summary.key),
      await cache.lineage(acme, { key: summary.key }),
    ]
    expect(JSON.stringify(shown)).not.toMatch(/30 days|"order":42/)
    await expect(cache.lineage(acme, { key: decision.key })).rejects.toMatchObject(notFound)
    await writer.cache.close()
  })
})

describe('entries', () => {
  it('filters, and reads no more than is asked for', async () => {
    const store = memory()
    const { cache, echo, fill } = shop({ store })
    const { summary } = await fill(acme)
    await echo.many(
      acme,
      Array.from({ length: 1000 }, (_, n) => n),
    )
    await cache.invalidate(acme, { entity: 'order:42' })
    const tasks = async (filter) => (await all(cache.entries(acme, filter))).map(({ task }) => task).sort()
    expect(await tasks({ validity: 'invalidated' })).toEqual(['refund', 'summarize'])
    expect(await tasks({ layer: 'retrieval' })).toEqual(['search'])
    expect(await tasks({ keyPrefix: summary.key.slice(0, 12) })).toEqual(['summarize'])
    expect(await tasks({ task: 'echo' })).toHaveLength(1000)

    const entries = { ...store.entries, get: vi.fn(store.entries.get) }
    expect(await all(visitor({ ...store, entries }).entries(acme, { limit: 3 }))).toHaveLength(3)
    expect(entries.get.mock.calls.length).toBeLessThan(200)
  })

  it('refuses bad filters and targets', async () => {
    const { cache } = shop()
    for (const filter of [{ tasks: 'a' }, { limit: 0 }, { validity: 'ok' }, { keyPrefix: '../' }]) {
      await expect(all(cache.entries(acme, filter as any))).rejects.toMatchObject({ code: 'invalid_option' })
    }
    const invalid = { code: 'invalid_target' }
    await expect(cache.entry(acme, 'abc')).rejects.toMatchObject(invalid)
    await expect(cache.lineage(acme, { id: '' })).rejects.toMatchObject(invalid)
    await expect(all(cache.dependents(acme, {} as any))).rejects.toMatchObject(invalid)
    await expect(cache.admin.stats({} as any)).rejects.toMatchObject(invalid)
    await expect(cache.admin.stats({ tenant: undefined } as any)).rejects.toMatchObject({ code: 'invalid_caller' })
  })
})

describe('lineage', () => {
  it('goes from a decision to the raw bytes, with what is needed to run each step again', async () => {
    const { cache, fill, search } = shop()
    const { decision, input, ref } = await fill(acme)
    const lineage = await cache.lineage(acme, { key: decision.key })
    expect(lineage).toMatchObject({
      live: { policy: 'v7' },
      steps: [
        { task: 'refund', input, ownEvidence: [] },
        { task: 'summarize', input, versions: { prompt: 'p1' }, ownEvidence: [] },
        { task: 'search', input: { ref }, versions: { corpus: 'c1' }, ownEvidence: [ref] },
      ],
      artifacts: [{ ref, available: true }],
    })
    expect(await cache.lineage(acme, { id: decision.provenance.id })).toEqual(lineage)
    expect(await search.lookup(acme, lineage.steps[2].input)).toMatchObject({ cache: 'hit', key: lineage.steps[2].key })
    expect(Buffer.from(await cache.raw.get(acme, lineage.artifacts[0].ref)).toString()).toBe('returns within 30 days')
  })

  it('finds an entry by its id, and everything under a decision after all entries are evicted', async () => {
    const store = memory()
    const { cache, fill, echo } = shop({ store })
    const { decision, summary } = await fill(acme)
    const lone = await echo.lookup(acme, 'alone')
    expect((await cache.lineage(acme, { id: lone.provenance.id })).steps).toMatchObject([{ input: 'alone' }])
    const targets = [{ key: decision.key }, { key: summary.key }, { id: summary.provenance.id }]
    const read = () => Promise.all(targets.map((target) => cache.lineage(acme, target)))
    const before = await read()
    for (const place of (await contentsOf(store)).keys()) if (place.startsWith('entries')) await overwrite(store, place)
    expect(await read()).toEqual(before)
    expect(before.map(({ steps }) => steps.length)).toEqual([3, 2, 2])
  })

  it("takes an input that was too large for its parent from the step's own entry", async () => {
    const { cache } = shop()
    const size = cache.derived('size', { compute: (text: string) => text.length })
    const parent = cache.derived('parent', {
      compute: (_, run) =>
        size.many(
          run,
          [...'abc'].map((c) => c.repeat(7e6)),
        ),
    })
    const { key } = await parent.lookup(acme, 1)
    const { steps } = await cache.lineage(acme, { key })
    expect(steps.slice(1).map(({ input }: any) => input.length)).toEqual([7e6, 7e6, 7e6])
  })

  it('goes back up from an artifact or an entity, through entries and the ledger', async () => {
    const store = memory()
    const { cache, fill, echo } = shop({ store })
    const { ref, decision } = await fill(acme)
    await echo(acme, 'unrelated')
    const above = async (target) =>
      (await all(cache.dependents(acme, target))).map((run) => `${run.task} ${run.validity}`).sort()
    expect(await above({ artifact: ref })).toEqual(['refund valid', 'search valid', 'summarize valid'])
    expect(await above({ entity: 'order:42' })).toEqual(['refund valid', 'summarize valid'])
    await overwrite(
      store,
      [...(await contentsOf(store)).keys()].find((place) => place.endsWith(decision.key)),
    )
    expect(await above({ artifact: ref.id })).toEqual(['refund undefined', 'search valid', 'summarize valid'])
    expect(await above({ entity: 'order:4' })).toEqual([])
  })
})

describe('what a caller may see', () => {
  async function expectHidden(cache, caller, { key, provenance }) {
    await expect(cache.entry(caller, key)).rejects.toMatchObject(notFound)
    await expect(cache.lineage(caller, { key })).rejects.toMatchObject(notFound)
    await expect(cache.lineage(caller, { id: provenance.id })).rejects.toMatchObject(notFound)
    expect((await all<any>(cache.entries(caller))).map((entry) => entry.key)).not.toContain(key)
  }

  it("is nothing of another tenant's, another user's or the shared entries; the operator sees them all", async () => {
    const { cache, fill, inbox, rates, echo } = shop()
    await echo(globex, 1)
    const { decision, ref } = await fill(acme)
    const [mine, common] = [await inbox.lookup(acme, 'q'), await rates.lookup(acme, 'eur')]
    await expectHidden(cache, globex, decision)
    await expectHidden(cache, bob, mine)
    await expectHidden(cache, { tenant: 'acme' }, mine)
    await expectHidden(cache, acme, common)
    expect(await all(cache.dependents(globex, { artifact: ref }))).toEqual([])
    expect((await cache.entry(acme, mine.key)).value).toBe('q')
    for (const { key } of [decision, mine, common]) expect((await cache.admin.entry({ all: true }, key)).key).toBe(key)
    expect(await all(cache.admin.entries({ shared: true }))).toMatchObject([{ task: 'rates' }])
    await expect(cache.admin.entry({ tenant: 'globex' }, mine.key)).rejects.toMatchObject(notFound)
    expect((await cache.admin.ledger({ all: true })).map(({ task }) => task).sort()).toEqual(['flaky', 'refund'])
  })

  it("needs `inspect` for the data's labels and for every nested task", async () => {
    const authorize = (caller, { task, action, access }) =>
      action !== 'inspect' || ![task, ...access].includes(caller.lacks)
    const { cache, summarize } = shop({ authorize })
    const ref = await cache.raw.put(acme, 'salaries', { access: 'hr' })
    const result = await summarize.lookup(acme, { order: 1, ref })
    for (const lacks of ['hr', 'search']) {
      await expectHidden(cache, { ...acme, lacks }, result)
      expect(await all(cache.dependents({ ...acme, lacks }, { artifact: ref }))).toEqual([])
    }
    expect((await cache.stats({ ...acme, lacks: 'search' })).sites.map(({ task }) => task)).toEqual(['summarize'])
    const stranger = { ...acme, lacks: '*' }
    for (const ask of [
      () => all(cache.entries(stranger)),
      () => cache.entry(stranger, result.key),
      () => cache.lineage(stranger, { key: result.key }),
      () => all(cache.dependents(stranger, { entity: 'order:1' })),
      () => cache.stats(stranger),
    ]) {
      await expect(ask()).rejects.toMatchObject({ code: 'denied' })
    }
  })

  it("ends with today's retention, before any gc", async () => {
    let now = Date.now()
    const store = memory({ now: () => now })
    const { decision, summary, ref } = await shop({ store }).fill(acme)
    now += 2 * DAY
    const cache = visitor(store, { retention: () => '1d' })
    await expectHidden(cache, acme, decision)
    await expectHidden(cache, acme, summary)
    expect(await all(cache.admin.dependents({ all: true }, { artifact: ref }))).toEqual([])
    expect(await cache.admin.ledger({ all: true })).toEqual([])
    expect(await cache.stats(acme)).toMatchObject({ artifacts: { count: 0 }, decisions: { count: 0 } })
  })

  it('keeps a task that inspects from being stored', async () => {
    const { cache } = shop()
    const report = cache.derived('report', { compute: async (_, run) => (await cache.stats(run)).entries })
    expect((await report.lookup(acme, 1)).reason).toBe('nested_unstored')
  })
})

it("stats has each tenant's holdings and call sites, and a caller gets its own alone", async () => {
  const { cache, fill, echo, rates } = shop()
  await fill(acme)
  await echo(globex, 1)
  await rates(globex, 'eur')
  const own = await cache.stats(acme)
  expect(own).toMatchObject({
    entries: { count: 3 },
    artifacts: { count: 1, bytes: 22 },
    decisions: { count: 1 },
    failures: { count: 1 },
    totals: { spentUsd: 0.01, savedUsd: 0.01 },
  })
  expect(own.sites.find(({ task }) => task === 'summarize')).toMatchObject({
    totals: { calls: 2, hitRate: 0.5 },
    assessment: { verdict: 'not_enough_data' },
  })
  expect(JSON.stringify(own)).not.toMatch(/globex|rates/)
  expect((await cache.admin.stats()).owners.map(({ tenant, entries }) => [tenant, entries.count])).toEqual([
    [undefined, 1],
    ['acme', 3],
    ['globex', 1],
  ])
  expect((await cache.stats({ tenant: 'new' })).entries).toEqual({ count: 0, bytes: 0 })
  expect(await cache.admin.tenants()).toEqual(['acme', 'globex'])
})

it('finds what rests on an artifact by its SHA-256 as by its id', async () => {
  const app = shop()
  const { ref } = await app.fill(acme)
  const byId = await all(app.cache.dependents(acme, { artifact: ref.id }))
  expect(byId).toHaveLength(3)
  expect(await all(app.cache.dependents(acme, { artifact: ref.sha256 }))).toEqual(byId)
})
