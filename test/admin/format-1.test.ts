import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { gunzipSync } from 'node:zlib'
import { createCache, memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import { caller, DOCUMENT, EVERY_TYPE, MASTER_KEY, pipeline } from '../fixtures/format-1/pipeline.ts'
import { all, scratch } from './shop.ts'

const fixture = (name: string) => readFileSync(new URL(`../fixtures/format-1/${name}`, import.meta.url))
const { madeAt, files } = JSON.parse(gunzipSync(fixture('store.json.gz')).toString())
const replaying = (store) => createCache({ store, masterKey: MASTER_KEY, authorize: () => true, mode: 'replay' })

// Some records have a lifetime.
beforeEach(() => void vi.spyOn(Date, 'now').mockReturnValue(madeAt))
afterEach(() => void vi.restoreAllMocks())

async function expectWhole(cache) {
  expect(await cache.admin.verify()).toMatchObject({ ok: true })
  expect(await pipeline(cache).ask()).toStrictEqual({
    chunks: ['one', 'two'],
    reply: 'Hello',
    echo: EVERY_TYPE,
    inbox: 'ann',
    order: 'absent',
    refund: true,
  })
  const ledger = await cache.ledger(caller)
  expect(ledger).toMatchObject([
    { task: 'refund', input: 42, live: { policy: 7 }, cost: { usd: 0.25 } },
    { task: 'flaky', status: 'partial', value: ['part'] },
  ])
  const { steps, artifacts } = await cache.lineage(caller, { id: ledger[0].id })
  expect(steps[1]).toMatchObject({ task: 'search', input: 'returns', entities: ['order:42'], access: ['staff'] })
  expect(Buffer.from(await cache.raw.get(caller, artifacts[0].ref)).toString()).toBe(DOCUMENT)
  expect(await all(cache.entries(caller, { validity: 'valid' }))).toHaveLength(7)
  await expect(pipeline(cache).revoked(caller, 1)).rejects.toMatchObject({ code: 'replay_miss' })
}

it('opens a disk store of format 1', async () => {
  const dir = scratch()
  for (const [name, content] of Object.entries<string>(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true })
    writeFileSync(join(dir, name), content, 'base64')
  }
  const cache = replaying(disk(dir, { create: false }))
  expect(await cache.admin.tenants()).toEqual(['acme'])
  expect((await cache.stats(caller)).totals.spentUsd).toBe(0.25)
  await expectWhole(cache)
  const { rates, revoked } = pipeline(cache)
  expect(await rates(caller, 'eur')).toBe(1.1)
  expect((await revoked.explain(caller, 1)).message).toMatch(/^order:41 was invalidated/)
  expect(await cache.admin.gc()).toMatchObject({ entries: 1, artifacts: 0, decisions: 0 })
  await cache.close()
})

it('imports an export of format 1', async () => {
  const cache = replaying(memory())
  await cache.admin.import(fixture('acme.swx'))
  await expectWhole(cache)
})
