import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { expect, it } from 'vitest'
import { acme, all, contentsOf, filesIn, gate, globex, scratch, shop } from './shop.ts'

const scopeOf = (contents: Map<string, Buffer>, tenant: string) =>
  [...contents].find(([place, bytes]) => place.startsWith('secret') && bytes.includes(tenant))[0].split(' ')[1]

const heldFor = async (store, scope) => [
  ...(await all(store.entries.list(scope, ''))),
  ...(await all(store.artifacts.list(scope, ''))),
  ...(await all(store.authority.list(scope, ''))),
]

it.each([undefined, 'k'.repeat(32)])(
  'leaves no key, plaintext or name in the files (master key: %s)',
  async (masterKey) => {
    const dir = scratch()
    const store = disk(dir)
    const { cache, fill, summarize } = shop({ store, masterKey })
    const doomed = { tenant: 'doomed-industries' }
    await fill(doomed, 'the plaintext of the doomed')
    const kept = await fill(acme)
    await cache.stats(doomed)
    const contents = await contentsOf(store)
    const scope = scopeOf(contents, doomed.tenant)
    const key = JSON.parse(contents.get(`secret ${scope}`).toString()).key.split(':')[1]
    const traces = [doomed.tenant, key, Buffer.from(key, 'base64'), 'the plaintext of the doomed']
    const found = () =>
      traces.filter((trace) => [...filesIn(dir)].some((file) => file.some((part) => part.includes(trace as any))))
    expect(found()).toEqual([doomed.tenant, key])

    await cache.admin.erase(doomed.tenant)
    expect(await heldFor(store, scope)).toEqual([])
    expect((await summarize.lookup(acme, kept.input)).cache).toBe('hit')
    expect(await cache.admin.verify()).toMatchObject({ ok: true })
    await cache.close()
    expect(found()).toEqual([])
  },
)

it('ends hits here, and a running computation stores nothing, when another process erases', async () => {
  const dir = scratch()
  const store = disk(dir)
  const { cache, fill, summarize } = shop({ store })
  const { input, ref, decision } = await fill(acme)
  const scope = scopeOf(await contentsOf(store), 'acme')
  const [started, erased] = [gate(), gate()]
  const slow = cache.derived('slow', {
    async compute(_, run) {
      started.open()
      await erased.opened
      await cache.raw.put(run, 'late').catch(() => {})
      return 'late'
    },
  })
  const running = slow.lookup(acme, 1)
  await started.opened
  await promisify(execFile)(process.execPath, [
    '--import',
    'tsx',
    'src/cli/main.ts',
    'erase',
    'acme',
    '--yes',
    '--dir',
    dir,
  ])
  erased.open()

  expect(await running).toMatchObject({ value: 'late', cache: 'miss' })
  expect((await summarize.explain(acme, input)).cache).toBe('miss')
  await expect(cache.raw.get(acme, ref)).rejects.toMatchObject({ code: 'artifact_missing' })
  await expect(cache.lineage(acme, { key: decision.key })).rejects.toMatchObject({ code: 'not_found' })
  expect(await cache.admin.stats()).toMatchObject({ owners: [], sites: [] })
  expect(await heldFor(store, scope)).toEqual([])
  await cache.close()
})

it('spares what a returning tenant stores while the old data is being swept', async () => {
  const store = memory()
  const app = shop({ store })
  await app.fill(acme, 'old')
  let fresh
  const artifacts = {
    ...store.artifacts,
    async *list(scope, prefix) {
      fresh = await app.fill(acme, 'new')
      yield* store.artifacts.list(scope, prefix)
    },
  }
  await shop({ store: { ...store, artifacts } }).cache.admin.erase('acme')
  expect(Buffer.from(await app.cache.raw.get(acme, fresh.ref)).toString()).toBe('new')
  expect(await app.cache.stats(acme)).toMatchObject({ entries: { count: 3 }, failures: { count: 1 } })
  expect(await app.cache.admin.verify()).toMatchObject({ ok: true })
})

it.each([undefined, (tenant) => `${tenant}`.padEnd(32)])(
  'has gc finish an erasure that was cut short',
  async (masterKey) => {
    const store = memory()
    const { cache, fill } = shop({ store, masterKey })
    await fill(acme)
    await fill(globex)
    const scope = scopeOf(await contentsOf(store), 'acme')
    const entries = { ...store.entries, delete: () => Promise.reject(new Error('down')) }
    await expect(shop({ store: { ...store, entries }, masterKey }).cache.admin.erase('acme')).rejects.toThrow('down')
    expect(await cache.admin.tenants()).toEqual(['globex'])
    expect(await cache.admin.gc()).toMatchObject({ leftovers: 7, entries: 0 })
    expect(await heldFor(store, scope)).toEqual([])
  },
)

it('needs no master key, and stops a listing that is under way', async () => {
  const store = memory()
  const { cache, echo } = shop({ store, masterKey: 'k'.repeat(32) })
  await echo.many(
    acme,
    Array.from({ length: 200 }, (_, n) => n),
  )
  const listing = cache.entries(acme)[Symbol.asyncIterator]()
  await listing.next()
  await shop({ store }).cache.admin.erase('acme')
  expect((await all({ [Symbol.asyncIterator]: () => listing })).length).toBeLessThan(64)
})

it.each([
  ['invalidate', (admin) => admin.invalidate({ task: 'echo' })],
  ['erase', (admin) => admin.erase('acme')],
])('close lets an admin.%s under way finish', async (_, act) => {
  const dir = scratch()
  const first = shop({ store: disk(dir) })
  await first.echo(acme, 'a')
  await first.cache.close()

  const { cache } = shop({ store: disk(dir) })
  await Promise.all([act(cache.admin), cache.close()])

  const later = shop({ store: disk(dir) })
  expect((await later.echo.lookup(acme, 'a')).cache).toBe('miss')
  await later.cache.close()
})
