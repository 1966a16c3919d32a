import { randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { describe, expect, it } from 'vitest'
import { acme, all, contentsOf, DAY, filesIn, flipped, globex, overwrite, scratch, shop } from './shop.ts'

const NOTHING = { entries: 0, artifacts: 0, decisions: 0, failures: 0, orphanedParts: 0, leftovers: 0, marks: 0 }

/** Its entries outlive their lifetimes, as they may in any store. */
function timed() {
  const time = { now: Date.now() }
  return { time, store: { ...memory({ now: () => time.now }), entries: memory().entries } }
}

const placeOf = async (store, pattern: RegExp) => [...(await contentsOf(store))].find(([place]) => pattern.test(place))

describe('gc', () => {
  it('removes what is expired or invalidated, and nothing that can still be served', async () => {
    const { store, time } = timed()
    const { cache, fill, brief, summarize, inbox } = shop({ store })
    const patient = cache.derived('patient', { ttl: '1h', staleFor: '1d', compute: () => 1 })
    await fill(acme)
    const { input } = await fill(globex)
    await Promise.all([brief(acme, 1), patient(acme, 1), inbox(acme, 1)])
    await shop({ store, prompt: 'p2' }).inbox(acme, 1)
    expect(await cache.admin.gc()).toEqual(NOTHING)

    await cache.invalidate(acme, { entity: 'order:42' })
    time.now += 2 * 3_600_000
    expect(await cache.admin.gc({ tenant: 'globex' })).toEqual(NOTHING)
    expect(await cache.admin.gc()).toEqual({ ...NOTHING, entries: 3 })
    expect((await all(cache.entries(acme))).map(({ task }) => task).sort()).toEqual([
      'inbox',
      'inbox',
      'patient',
      'search',
    ])
    expect(await cache.ledger(acme)).toHaveLength(2)
    expect((await summarize.lookup(globex, input)).cache).toBe('hit')
  })

  it("applies each tenant's retention to entries, artifacts and the ledger", async () => {
    const { store, time } = timed()
    await shop({ store }).fill(acme)
    await shop({ store }).fill(globex)
    time.now += 2 * DAY
    const { cache } = shop({ store, retention: (tenant) => (tenant === 'acme' ? '1d' : '1y') })
    expect(await cache.admin.gc()).toEqual({ ...NOTHING, entries: 3, artifacts: 1, decisions: 1, failures: 1 })
    const names = [...(await contentsOf(store)).keys()].filter((place) => /^(entries|artifacts)| [ad]\//.test(place))
    expect(new Set(names.map((place) => place.split(' ')[1])).size).toBe(1)
    expect(await cache.stats(globex)).toMatchObject({ entries: { count: 3 }, artifacts: { count: 1 } })
  })

  it('keeps the evidence of a retained decision, also when retention came later', async () => {
    const { store, time } = timed()
    const app = shop({ store })
    const ref = await app.cache.raw.put(acme, 'terms')
    time.now += 20 * DAY
    const { key } = await app.refund.lookup(acme, { order: 1, ref })
    time.now += 20 * DAY
    const { cache } = shop({ store, retention: () => '30d' })
    expect(await cache.admin.gc()).toEqual(NOTHING)
    expect((await cache.lineage(acme, { key })).artifacts).toEqual([{ ref, available: true }])
  })

  it('removes parts without a record after a day, unless a record is damaged', async () => {
    const { store, time } = timed()
    const { cache } = shop({ store })
    const orphan = await cache.raw.put(acme, 'orphan')
    const kept = await cache.raw.put(acme, 'kept')
    await overwrite(store, (await placeOf(store, new RegExp(orphan.id)))[0])
    expect(await cache.admin.gc()).toEqual(NOTHING)
    time.now += 2 * DAY
    const [place, record] = await placeOf(store, new RegExp(kept.id))
    await overwrite(store, place, flipped(record, 3))
    expect(await cache.admin.gc()).toEqual(NOTHING)
    await overwrite(store, place, record)
    expect(await cache.admin.gc()).toEqual({ ...NOTHING, orphanedParts: 1 })
    expect(await cache.raw.get(acme, kept)).toHaveLength(4)
  })

  it('prunes old marks without reviving what they ended', async () => {
    const store = memory()
    const { cache, fill, summarize } = shop({ store })
    const { input } = await fill(acme)
    await cache.invalidate(acme, { entity: 'order:42' })
    const scope = (await placeOf(store, /^entries/))[0].split(' ')[1]
    for (let n = 0; n < 100_001; n++) store.authority.mark(scope, ['eother'])
    expect((await cache.admin.gc()).marks).toBe(1)
    expect((await summarize.lookup(acme, input)).cache).toBe('miss')
  })
})

describe('verify', () => {
  async function filled(store) {
    const app = shop({ store, masterKey: 'k'.repeat(32) })
    await app.fill(acme)
    await app.rates(acme, 'eur')
    await app.cache.admin.stats()
    return app
  }

  it('finds a flipped byte in anything sealed, wherever it is, and changes nothing', async () => {
    const store = memory()
    const { cache } = await filled(store)
    const whole = await contentsOf(store)
    const sealed = [...whole].filter(([place]) => !place.startsWith('secret'))
    expect(await cache.admin.verify()).toEqual({ ok: true, checked: sealed.length, damaged: 0, problems: [] })
    const kinds = new Set()
    for (const [place, bytes] of sealed) {
      // The format, the key's id, the salt, the content and the tag.
      for (const at of [0, 1, 8, 9, 32, 33, bytes.length >> 1, bytes.length - 17, bytes.length - 1]) {
        await overwrite(store, place, flipped(bytes, at))
        const { ok, problems } = await cache.admin.verify()
        expect([ok, problems.length, problems[0].scope], `${place} at ${at}`).toEqual([false, 1, place.split(' ')[1]])
        kinds.add(problems[0].kind)
      }
      expect(await contentsOf(store)).toEqual(new Map(whole).set(place, flipped(bytes, bytes.length - 1)))
      await overwrite(store, place, bytes)
    }
    expect([...kinds].sort()).toEqual(['artifact', 'decision', 'entry', 'failure', 'part', 'pointer', 'record'])
  })

  it('names the artifact that lacks a part', async () => {
    const store = memory()
    const { cache } = shop({ store })
    const ref = await cache.raw.put(acme, randomBytes(5 * 2 ** 20))
    await overwrite(store, (await placeOf(store, /^artifacts .*-1$/))[0])
    expect((await cache.admin.verify()).problems).toMatchObject([{ tenant: 'acme', name: ref.id, fault: 'missing' }])
  })

  it("finds bytes flipped in a disk store's own files", async () => {
    const dir = scratch()
    const store = disk(dir)
    const { cache } = await filled(store)
    const targets = [
      await placeOf(store, /^entries \w{32} e/),
      await placeOf(store, / d\//),
      await placeOf(store, /^artifacts/),
    ]
    await cache.close()
    for (const [path, content] of filesIn(dir)) {
      for (const [, sealed] of targets) {
        for (
          let at = content.indexOf(sealed.subarray(0, 64));
          at >= 0;
          at = content.indexOf(sealed.subarray(0, 64), at + 1)
        )
          content[at + 40] ^= 1
      }
      writeFileSync(path, content)
    }
    const verify = async () => {
      const visitor = shop({ store: disk(dir), masterKey: 'k'.repeat(32) }).cache
      return (await visitor.admin.verify().finally(visitor.close)).problems.map(({ kind }) => kind)
    }
    expect(await verify()).toEqual(['entry', 'decision', 'part'])
    const [keyFile] = [...filesIn(dir)].find(([, content]) => content.includes('"acme"'))
    writeFileSync(keyFile, flipped(readFileSync(keyFile), 90))
    expect(await verify()).toEqual(['key'])
  })

  it('takes a wrong master key for what it is', async () => {
    const store = memory()
    await filled(store)
    const { admin } = shop({ store, masterKey: 'x'.repeat(32) }).cache
    await expect(admin.verify()).rejects.toMatchObject({ code: 'wrong_master_key' })
    await expect(admin.gc()).rejects.toMatchObject({ code: 'wrong_master_key' })
  })
})

describe('rotateKey', () => {
  const [OLD, NEW] = ['o'.repeat(32), 'n'.repeat(32)]
  const outcome = (store, masterKey, caller = acme) =>
    shop({ store, masterKey })
      .echo.lookup(caller, 1)
      .then(
        ({ cache }) => cache,
        ({ code }) => code,
      )
  async function filled(masterKey, store: any = memory()) {
    for (const caller of [acme, globex]) await outcome(store, masterKey, caller)
    return store
  }
  const data = async (store) => [...(await contentsOf(store))].filter(([place]) => /^(entries|artifacts)/.test(place))

  it('changes the key and no data, beside a process that holds both', async () => {
    const dir = scratch()
    const store = await filled(OLD, disk(dir))
    const before = await data(store)
    const oldSecrets = [...(await contentsOf(store))].filter(([place]) => place.startsWith('secret'))
    const seen: string[] = []
    const rewrap = async (...given) => {
      seen.push(await outcome(store, [NEW, OLD]), await outcome(store, [NEW, OLD], globex))
      return store.authority.rewrap(...given)
    }
    const { cache } = shop({ store: { ...store, authority: { ...store.authority, rewrap } }, masterKey: [NEW, OLD] })
    expect(await cache.admin.rotateKey()).toEqual({ rotated: 3 })
    expect(seen).toEqual(Array(6).fill('hit'))
    expect(await data(store)).toEqual(before)
    expect([await outcome(store, NEW), await outcome(store, OLD)]).toEqual(['hit', 'wrong_master_key'])
    expect(await outcome(store, OLD, { ...acme, tenant: 'newcomer' })).toBe('wrong_master_key')
    await cache.close()
    expect(oldSecrets.filter(([, secret]) => [...filesIn(dir).values()].some((file) => file.includes(secret)))).toEqual(
      [],
    )
  })

  it('goes on where it was cut short', async () => {
    const store = await filled(OLD)
    let allowed = 2
    const rewrap = (...given) => (allowed-- > 0 ? store.authority.rewrap(...given) : Promise.reject(new Error('down')))
    const { admin } = shop({ store: { ...store, authority: { ...store.authority, rewrap } }, masterKey: OLD }).cache
    await expect(admin.rotateKey({ to: NEW })).rejects.toThrow('down')
    allowed = 3
    await admin.rotateKey({ to: NEW })
    expect([await outcome(store, NEW), await outcome(store, NEW, globex)]).toEqual(['hit', 'hit'])
  })

  it('adds a key, gives each tenant its own, changes one of those, and removes them', async () => {
    const store = await filled(undefined)
    const { admin } = shop({ store }).cache
    const own = (tenant) => `key of ${tenant}`.padEnd(32)
    await admin.rotateKey({ to: OLD })
    expect([await outcome(store, OLD), await outcome(store, undefined)]).toEqual(['hit', 'wrong_master_key'])
    await admin.rotateKey({ from: OLD, to: own })
    expect([await outcome(store, own), await outcome(store, own('globex'))]).toEqual(['hit', 'wrong_master_key'])
    expect(await admin.rotateKey({ tenant: 'acme', from: own, to: NEW })).toEqual({ rotated: 1 })
    expect([await outcome(store, NEW), await outcome(store, own, globex)]).toEqual(['hit', 'hit'])
    await admin.rotateKey({ from: (tenant) => [NEW, own(tenant)], to: null })
    expect(await outcome(store, undefined)).toBe('hit')
  })

  it('changes nothing if any key does not open', async () => {
    const store = await filled(OLD)
    const { admin } = shop({ store, masterKey: OLD }).cache
    await admin.rotateKey({ tenant: 'globex', to: 'x'.repeat(32) })
    const before = await contentsOf(store)
    await expect(admin.rotateKey({ to: NEW })).rejects.toMatchObject({ code: 'wrong_master_key' })
    await expect(admin.rotateKey({ to: '' })).rejects.toMatchObject({ code: 'invalid_option' })
    expect([...(await contentsOf(store))].filter(([place]) => place.startsWith('secret'))).toEqual(
      [...before].filter(([place]) => place.startsWith('secret')),
    )
  })
})

it.each(['gc', 'verify', 'rotateKey'])('%s refuses bad options and reports its progress', async (call) => {
  const { cache, fill } = shop()
  await fill(acme)
  await expect(cache.admin[call]({ tenant: '' })).rejects.toMatchObject({ code: 'invalid_caller' })
  await expect(cache.admin[call]({ tennant: 'acme' })).rejects.toThrow(/Did you mean 'tenant'/)
  const steps: number[] = []
  await cache.admin[call]({ onProgress: (done) => steps.push(done) })
  expect(steps.slice(0, 2)).toEqual([1, 2])
})
