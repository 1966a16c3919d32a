import { randomBytes } from 'node:crypto'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { cachedFetch } from 'sameworld/fetch'
import { describe, expect, it } from 'vitest'
import { acme, all, bytesOf, contentsOf, DAY, globex, scratch, shop } from './shop.ts'

const KEY = 'k'.repeat(32)

async function exported(options = {}) {
  const app = shop(options)
  const filled = await app.fill(acme)
  return { ...filled, app, file: await bytesOf(app.cache.admin.export('acme')) }
}

it('moves entries, artifacts and the ledger to another store, where replay hits', async () => {
  const source = shop({ masterKey: 'm'.repeat(32) })
  const { input, decision } = await source.fill(acme)
  const large = randomBytes(5 * 2 ** 20)
  const refs = [await source.cache.raw.put(acme, large), await source.cache.raw.put(acme, '')]
  await source.fill(globex)
  await source.cache.invalidate(acme, { entity: 'unrelated' })
  const file = await bytesOf(source.cache.admin.export('acme', { key: KEY }))

  const store = disk(scratch())
  const { cache, refund, computed } = shop({ store, mode: 'replay' })
  expect(await cache.admin.import(new Blob([file]), { key: KEY })).toEqual({
    tenant: 'acme',
    entries: 3,
    artifacts: 3,
    decisions: 1,
    failures: 1,
    skipped: 0,
  })
  expect(await refund.lookup(acme, input)).toMatchObject({
    cache: 'hit',
    value: decision.value,
    provenance: decision.provenance,
  })
  expect(computed).toEqual([])
  expect(large.equals(await cache.raw.get(acme, refs[0]))).toBe(true)
  expect(await cache.raw.get(acme, refs[1])).toHaveLength(0)
  expect(await cache.ledger(acme)).toEqual(await source.cache.ledger(acme))
  expect((await shop({ store, prompt: 'p2' }).summarize.explain(acme, input)).message).toBe('prompt changed')
  expect(await cache.admin.tenants()).toEqual(['acme'])
  expect(await cache.admin.verify()).toMatchObject({ ok: true })
  await cache.invalidate(acme, { entity: 'order:42' })
  await expect(refund(acme, input)).rejects.toMatchObject({ code: 'replay_miss' })
  await cache.close()
})

it('leaves out what is invalid when exporting, and what has expired or is past retention when importing', async () => {
  let now = Date.now()
  const { cache, fill, brief } = shop({ store: memory({ now: () => now }) })
  await fill(acme)
  await brief(acme, 'expired')
  now += DAY
  await brief(acme, 'fresh')
  await cache.invalidate(acme, { entity: 'order:42' })
  const file = await bytesOf(cache.admin.export('acme'))
  const into = (options = {}) => shop({ store: memory({ now: () => now }), ...options }).cache
  const target = into()
  await target.admin.import(file)
  expect((await all(target.entries(acme))).map(({ task }) => task).sort()).toEqual(['brief', 'search'])
  now += DAY
  expect(await into().admin.import(file)).toMatchObject({ entries: 1, artifacts: 1, skipped: 1 })
  expect(await into({ retention: () => '1d' }).admin.import(file)).toMatchObject({
    entries: 0,
    artifacts: 0,
    decisions: 0,
    skipped: 5,
  })
})

it('moves shared entries on their own', async () => {
  const source = shop()
  await source.rates(acme, 'eur')
  const { cache, rates } = shop({ mode: 'replay' })
  await cache.admin.import(await bytesOf(source.cache.admin.export({ shared: true })))
  expect(await rates(globex, 'eur')).toBe('eur')
})

it("still notices after an import that a model's name has moved to a new snapshot", async () => {
  const ask = async (cache, content, model) => {
    const choices = [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content } }]
    const chat = cachedFetch(cache, { caller: acme, fetch: async () => Response.json({ model, choices }) })
    const body = JSON.stringify({ model: 'gpt-4o', messages: [{ role: 'user', content }] })
    return (await (await chat('http://127.0.0.1/v1/chat/completions', { method: 'POST', body })).json()).model
  }
  const [source, target] = [shop().cache, shop().cache]
  await ask(source, 'a', 'gpt-4o-1')
  await target.admin.import(await bytesOf(source.admin.export('acme')))
  expect(await ask(target, 'a', 'gpt-4o-2')).toBe('gpt-4o-1')
  await ask(target, 'b', 'gpt-4o-2')
  expect(await ask(target, 'a', 'gpt-4o-2')).toBe('gpt-4o-2')
})

describe('protection', () => {
  const wrongKey = (message) => ({ code: 'wrong_master_key', message: expect.stringMatching(message) })

  it('is by the master key unless another is given', async () => {
    const { file } = await exported({ masterKey: KEY })
    expect(file.includes('30 days') || file.includes('summarize')).toBe(false)
    for (const masterKey of [undefined, 'x'.repeat(32)]) {
      await expect(shop({ masterKey }).cache.admin.import(file)).rejects.toMatchObject(wrongKey(/another key/))
    }
    expect(await shop({ masterKey: KEY }).cache.admin.import(file)).toMatchObject({ entries: 3 })
  })

  it('keeps a file that anyone could have written out of a store with a key, unless asked', async () => {
    const { file } = await exported()
    const { admin } = shop({ masterKey: KEY }).cache
    await expect(admin.import(file)).rejects.toMatchObject(wrongKey(/anyone could have written/))
    expect(await admin.import(file, { key: null })).toMatchObject({ entries: 3 })
  })

  it("does not add a tenant under a master key that is not the store's", async () => {
    const { file } = await exported({ masterKey: KEY })
    const store = memory()
    await shop({ store, masterKey: 'x'.repeat(32) }).echo(globex, 1)
    const { admin } = shop({ store, masterKey: KEY }).cache
    await expect(admin.import(file)).rejects.toMatchObject({ code: 'wrong_master_key' })
    expect(await admin.tenants()).toEqual(['globex'])
  })
})

describe('an import cannot undo an invalidation', () => {
  /** Runs `meanwhile` half way through one of the two readings. */
  function interrupted(file: Buffer, reading: number, meanwhile: () => Promise<unknown>) {
    let readings = 0
    return async function* () {
      yield file.subarray(0, 300)
      if (++readings === reading) await meanwhile()
      yield file.subarray(300)
    }
  }

  it('that came before it', async () => {
    const { app, file, input } = await exported()
    await app.cache.invalidate(acme, { entity: 'order:42' })
    await expect(app.cache.admin.import(file)).rejects.toMatchObject({ code: 'tenant_exists' })
    expect((await app.summarize.explain(acme, input)).cache).toBe('miss')
  })

  it('that the operator made for all tenants while this one was away', async () => {
    let now = Date.now()
    const { cache, fill, summarize, search } = shop({ store: memory({ now: () => now }) })
    await fill(globex)
    await cache.admin.invalidate({ task: 'search' })
    now += DAY
    const { input, ref } = await fill(acme)
    const file = await bytesOf(cache.admin.export('acme'))
    await cache.admin.erase('acme')
    await cache.admin.invalidate({ entity: 'order:42' })
    expect(await cache.admin.import(file)).toMatchObject({ entries: 1, decisions: 1, skipped: 2 })
    expect((await summarize.explain(acme, input)).cache).toBe('miss')
    expect((await search.explain(acme, { ref })).cache).toBe('hit')
  })

  it('that comes while the file is being checked', async () => {
    const { file } = await exported()
    const { cache } = shop()
    const source = interrupted(file, 1, () => cache.invalidate(acme, { entity: 'order:42' }))
    await expect(cache.admin.import(source)).rejects.toThrow(/importing would undo it/)
    expect(await cache.admin.tenants()).toEqual([])
  })

  it('in a tenant that came into use while the file was being checked', async () => {
    const { file } = await exported()
    const store = memory()
    const source = interrupted(file, 1, () => shop({ store }).echo(acme, 1))
    await expect(shop({ store }).cache.admin.import(source)).rejects.toMatchObject({ code: 'tenant_exists' })
  })

  it('that another process makes while it is being stored', async () => {
    const { file, input, ref } = await exported()
    const store = memory()
    const other = shop({ store })
    await shop({ store }).cache.admin.import(
      interrupted(file, 2, () => other.cache.invalidate(acme, { entity: 'order:42' })),
    )
    expect((await other.summarize.explain(acme, input)).reason).toBe('invalidated')
    expect((await other.search.explain(acme, { ref })).cache).toBe('hit')
  })

  it('or an erasure', async () => {
    const { file } = await exported()
    const store = memory()
    const source = interrupted(file, 2, () => shop({ store }).cache.admin.erase('acme'))
    await expect(shop({ store }).cache.admin.import(source)).rejects.toMatchObject({ code: 'erased' })
    expect(await shop({ store }).cache.admin.tenants()).toEqual([])
  })
})

it('does not finish an export whose tenant is erased on the way', async () => {
  const { app } = await exported()
  const chunks = app.cache.admin.export('acme')
  await chunks.next()
  await app.cache.admin.erase('acme')
  await expect(all(chunks)).rejects.toMatchObject({ code: 'erased' })
  await expect(all(app.cache.admin.export('acme'))).rejects.toMatchObject({ code: 'not_found' })
})

it('refuses a store that cannot hold the export, and a source that cannot be read twice, before any change', async () => {
  const { file } = await exported()
  const store = memory()
  const { admin } = shop({ store: { ...store, artifacts: undefined } }).cache
  await expect(admin.import(file)).rejects.toMatchObject({ code: 'unsupported_by_store' })
  await expect(admin.import(new Blob([file]).stream() as any)).rejects.toMatchObject({ code: 'invalid_option' })
  expect((await contentsOf(store)).size).toBe(0)
})
