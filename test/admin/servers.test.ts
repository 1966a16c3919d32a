import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { createCache } from 'sameworld'
import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { expect, it, onTestFinished } from 'vitest'
import { needsPostgres, startPostgres } from '../support/servers/postgres.ts'
import { needsRedis, startRedis } from '../support/servers/redis.ts'
import { acme, all, bytesOf, shop } from './shop.ts'

async function listedBy(url: string) {
  const args = ['--import', 'tsx', 'src/cli/main.ts', 'ls', '--json', '--store', url]
  return JSON.parse((await promisify(execFile)(process.execPath, args)).stdout).map(({ task }) => task)
}

async function exportOf(fill: (app: ReturnType<typeof shop>) => Promise<any>) {
  const app = shop()
  return { filled: await fill(app), file: await bytesOf(app.cache.admin.export('acme')) }
}

it.runIf(needsPostgres("A tenant's life on Postgres"))("runs a tenant's life on Postgres", async () => {
  const server = await startPostgres()
  onTestFinished(server.stop)
  const { cache, refund } = shop({ store: postgres(server.url), mode: 'replay' })
  const { filled, file } = await exportOf((app) => app.fill(acme))
  await cache.admin.import(file)
  expect((await refund.lookup(acme, filled.input)).cache).toBe('hit')
  expect((await cache.lineage(acme, { key: filled.decision.key })).steps).toHaveLength(3)
  await cache.invalidate(acme, { entity: 'order:42' })
  expect(await cache.admin.gc()).toMatchObject({ entries: 2, artifacts: 0, orphanedParts: 0 })
  expect(await listedBy(server.url)).toEqual(['search'])
  expect(await cache.admin.verify()).toMatchObject({ ok: true })
  expect(await shop().cache.admin.import(await bytesOf(cache.admin.export('acme')))).toMatchObject({
    entries: 1,
    decisions: 1,
  })
  expect(await cache.admin.rotateKey({ to: 'k'.repeat(32) })).toEqual({ rotated: 2 })
  await cache.admin.erase('acme')
  expect(await cache.admin.tenants()).toEqual([])
  await cache.close()
})

it.runIf(needsRedis("A tenant's life on Redis"))(
  'runs it on Redis, which takes no artifacts or decisions',
  async () => {
    const server = await startRedis()
    onTestFinished(server.stop)
    const cache = createCache({ store: redis(server.url), mode: 'replay', authorize: () => true })
    const echo = cache.derived('echo', { versions: { code: 1 }, compute: (input) => input })
    const withDecisions = await exportOf((app) => app.fill(acme))
    await expect(cache.admin.import(withDecisions.file)).rejects.toMatchObject({ code: 'unsafe_store' })
    await cache.admin.import((await exportOf((app) => app.echo(acme, 1))).file)
    expect(await echo(acme, 1)).toBe(1)
    expect(await listedBy(server.url)).toEqual(['echo'])
    expect(await cache.admin.verify()).toMatchObject({ ok: true })
    await cache.admin.erase('acme')
    expect(await all(cache.entries(acme))).toEqual([])
    expect(await cache.admin.gc()).toMatchObject({ leftovers: 0 })
    await cache.close()
  },
)
