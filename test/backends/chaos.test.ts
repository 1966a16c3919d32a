// Under traffic: no wrong value, no hung call, and hits again once the store is back.
import { Redis } from 'ioredis'
import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { needsPostgres, startPostgres } from '../support/servers/postgres.ts'
import { until } from '../support/servers/process.ts'
import { needsRedis, startRedis, startRedisCluster } from '../support/servers/redis.ts'
import { startRelay } from '../support/servers/relay.ts'
import { forTest } from './serving.ts'
import { startTraffic } from './traffic.ts'

const QUICK = { deadline: 250 }

async function trafficOn(open, options = {}) {
  const traffic = await forTest(Promise.resolve(startTraffic(open, options)))
  await traffic.healthy()
  return traffic
}

function usersClient(url) {
  const client = new Redis(url).on('error', () => {})
  onTestFinished(() => client.disconnect())
  return client
}

describe.runIf(needsRedis('Redis under faults'))('Redis', () => {
  describe.each([
    ['a URL', (url) => url],
    ["the user's client, which queues and resends", usersClient],
  ])('through %s', (_, reach) => {
    test('is killed, and comes back from a snapshot that lacks invalidations', async () => {
      const server = await forTest(startRedis())
      const traffic = await trafficOn(() => redis(reach(server.url), QUICK))
      await server.command('save')
      await traffic.healthy()
      await server.kill()
      await traffic.outage()
      await server.start()
      await traffic.healthy()
    })

    test('freezes and thaws', async () => {
      const server = await forTest(startRedis())
      const traffic = await trafficOn(() => redis(reach(server.url), QUICK))
      server.freeze()
      await traffic.outage()
      server.thaw()
      await traffic.healthy()
    })
  })

  test('fails over to a lagging replica, and back to another', async () => {
    const [first, second] = await Promise.all([forTest(startRedis()), forTest(startRedis())])
    const [address, link] = await Promise.all([forTest(startRelay(first)), forTest(startRelay(first))])
    await second.follow(link)
    const traffic = await trafficOn(() => redis(`redis://127.0.0.1:${address.port}`, QUICK))
    for (const [master, replica] of [
      [first, second],
      [second, first],
    ]) {
      await master.command('wait', 1, 1000)
      link.pointAt()
      await traffic.healthy()
      // The demoted master still has its clients, and must not answer them.
      await master.command('replicaof', '127.0.0.1', link.port)
      await traffic.outage()
      await replica.command('replicaof', 'no', 'one')
      address.pointAt(replica)
      await traffic.healthy()
      link.pointAt(replica)
      await master.follow(link)
    }
  })

  test('runs out of memory under allkeys-lru', async () => {
    const server = await forTest(startRedis(['--maxmemory', '3mb', '--maxmemory-policy', 'allkeys-lru']))
    const traffic = await trafficOn(() => redis(server.url, QUICK), { padding: 50_000 })
    for (let round = 0; round < 3; round++) {
      // Below what the server needs when empty, so that the clocks go too.
      await server.command('config', 'set', 'maxmemory', '100kb')
      await until('every key is evicted', async () => (await server.command('dbsize')) === '0')
      await server.command('config', 'set', 'maxmemory', '3mb')
      await traffic.healthy()
    }
    expect(Number(/evicted_keys:(\d+)/.exec(await server.command('info'))?.[1])).toBeGreaterThan(100)
  })

  test('refuses writes under noeviction, and is flushed with its scripts', async () => {
    const server = await forTest(startRedis())
    const traffic = await trafficOn(() => redis(server.url, QUICK))
    await server.command('config', 'set', 'maxmemory', '100kb')
    await traffic.sees({ rejected: 10 })
    await server.command('config', 'set', 'maxmemory', 0)
    await traffic.healthy()
    await server.command('flushall')
    await server.command('script', 'flush')
    await traffic.healthy()
  })

  test('vanishes without closing its connections', async () => {
    const address = await forTest(startRelay(await forTest(startRedis())))
    const traffic = await trafficOn(() => redis(`redis://127.0.0.1:${address.port}`, QUICK))
    address.swallow()
    await traffic.outage()
    await traffic.healthy()
  })

  test('loses one master of a Cluster, which comes back from an old snapshot', async () => {
    const cluster = await forTest(startRedisCluster())
    const traffic = await trafficOn(() => redis(cluster.url, QUICK))
    const lost = cluster.nodes[1]
    await lost.command('save')
    await traffic.healthy()
    await lost.kill()
    await traffic.sees({ bypass: 10, rejected: 1 })
    await lost.start()
    await cluster.whole()
    await traffic.healthy()
  })
})

describe.runIf(needsPostgres('Postgres under faults'))('Postgres', () => {
  test('crashes and restarts, though told not to wait for the disk', async () => {
    const server = await forTest(startPostgres())
    await server.query('ALTER DATABASE postgres SET synchronous_commit = off')
    const traffic = await trafficOn(() => postgres(server.url, QUICK))
    for (let round = 0; round < 2; round++) {
      await server.kill()
      await traffic.outage()
      await server.start()
      await traffic.healthy()
    }
  })

  test('vanishes without closing its connections', async () => {
    const address = await forTest(startRelay(await forTest(startPostgres())))
    const traffic = await trafficOn(() => postgres(`postgres://postgres@127.0.0.1:${address.port}/postgres`, QUICK))
    address.swallow()
    await traffic.outage()
    await traffic.healthy()
  })
})
