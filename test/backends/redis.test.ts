import { inspect } from 'node:util'
import { Cluster, Redis } from 'ioredis'
import { redis } from 'sameworld/redis'
import { describe, expect, onTestFinished, test } from 'vitest'
import { collect } from '../promises/world.ts'
import { needsRedis, startRedis, startRedisCluster } from '../support/servers/redis.ts'
import { bytes, cacheOn, closeStore, countingTask, forTest, PATIENT, serving } from './serving.ts'

const acme = { tenant: 'acme' }

function open(source, options = {}) {
  const store = redis(source, { ...PATIENT, ...options })
  onTestFinished(async () => {
    await closeStore(store)
    source.disconnect?.()
  })
  return store
}

describe.runIf(needsRedis('Redis'))('one server', () => {
  const server = serving(startRedis)

  test('warm hits made together are one command', async () => {
    const task = countingTask(cacheOn(open(server.url)))
    const callAll = () => Promise.all(Array.from({ length: 64 }, (_, n) => task.lookup({ tenant: `t${n % 8}` }, n)))
    await callAll()
    await callAll()
    await server.command('config', 'resetstat')
    expect((await callAll()).map((result) => result.cache)).toEqual(Array(64).fill('hit'))
    const stats = await server.command('info', 'commandstats')
    expect(stats).toContain('cmdstat_evalsha:calls=1,')
    expect(stats).not.toContain('cmdstat_mget')
  })

  test('a database that the server lacks is an error, and never database 0', async () => {
    await expect(open(`${server.url}/99`).authority.create('lost', 'secret')).rejects.toThrow('DB index')
    expect(await open(`${server.url}/1`).authority.create('lost', 'secret')).toBe(true)
    expect(await open(server.url).authority.clock('lost', [])).toBeUndefined()
  })

  test("works on a user's client that pipelines by itself", async () => {
    const cache = cacheOn(open(new Redis(server.url, { enableAutoPipelining: true }), { prefix: 'piped' }))
    const task = countingTask(cache)
    expect([await task(acme, 1), await task(acme, 1)]).toEqual([1, 1])
    await cache.admin.invalidate({ all: true })
    expect(await task(acme, 1)).toBe(2)
  })

  test('prefixes keep caches apart, even when one starts another', async () => {
    const [short, long] = [open(server.url, { prefix: 'app' }), open(server.url, { prefix: 'app:clock' })]
    await long.authority.create('s', 'secret')
    expect(await short.authority.clock('s', [])).toBeUndefined()
    expect(await collect(short.authority.scopes())).toEqual([])
  })

  test.each(['records', 'record-names', 'record-expiries', 'clock'])(
    'records go whole when the %s key is evicted',
    async (kind) => {
      const { authority } = open(server.url, { prefix: kind })
      await authority.create('s', 'secret')
      await authority.swap('s', 'a', undefined, bytes('old'))
      expect(await server.command('del', `${kind}:${kind}:{s}`)).toBe('1')
      await authority.create('s', 'secret')
      await authority.swap('s', 'b', undefined, bytes('new'))
      expect(await authority.get('s', 'a')).toBeUndefined()
      expect((await collect(authority.list('s', ''))).map(({ name }) => name)).toEqual(['b'])
    },
  )

  test('data of a newer format is refused and left alone', async () => {
    const { authority } = open(server.url, { prefix: 'newer' })
    await server.command('hset', 'newer:clock:{s}', '_format', 2)
    for (const call of [() => authority.clock('s', []), () => authority.create('s', 'x'), () => authority.reset('s')]) {
      await expect(call()).rejects.toMatchObject({ code: 'store_format' })
    }
    expect(await server.command('hvals', 'newer:clock:{s}')).toBe('2')
  })

  test('decisions and raw artifacts are refused, with the reason', async () => {
    const cache = cacheOn(open(server.url))
    const unsafe = { code: 'unsafe_store', message: expect.stringContaining('lose') }
    const decide = async () =>
      cache.decision('d', { versions: { code: 1 }, live: () => ({}), recheck: () => true, compute: () => 1 })(acme, {})
    await expect(decide()).rejects.toMatchObject(unsafe)
    await expect(cache.raw.put(acme, 'text')).rejects.toMatchObject(unsafe)
  })

  test("the user's client stays open", async () => {
    const client = new Redis(server.url)
    const cache = cacheOn(open(client))
    await countingTask(cache)(acme, 1)
    await cache.close()
    expect(await client.ping()).toBe('PONG')
  })

  test('a replica answers no clock read and lists no scopes', async () => {
    await open(server.url).authority.create('s', 'secret')
    const replica = await forTest(startRedis())
    await replica.follow(server)
    await expect(open(replica.url).authority.clock('s', [])).rejects.toThrow('replica')
    await expect(collect(open(replica.url).authority.scopes())).rejects.toThrow('replica')
  })

  test('a wrong password shows nowhere in the error', async () => {
    await server.command('acl', 'setuser', 'app', 'on', '>right', '~*', '+@all')
    const as = (password) =>
      cacheOn(open(server.url.replace('//', `//app:${password}@`))).invalidate(acme, { all: true })
    const error = await as('hunter2').catch((error) => error)
    expect(error).toMatchObject({ code: 'store_unavailable', message: expect.stringContaining('WRONGPASS') })
    expect(inspect(error, { depth: 10 })).not.toContain('hunter2')
    await expect(as('right')).resolves.toBeUndefined()
  })
})

describe.runIf(needsRedis('Redis Cluster'))('a Cluster', () => {
  const cluster = serving(startRedisCluster)

  test("on the user's client, the operator reaches every tenant, whatever its name", async () => {
    const cache = cacheOn(open(new Cluster([cluster.url], { scaleReads: 'all' })))
    const task = countingTask(cache)
    const tenants = ['a}{', '{}', '*', 'a:b', 'a b\n', ...Array.from({ length: 30 }, (_, n) => `t${n}`)]
    const states = async () =>
      new Set(await Promise.all(tenants.map(async (tenant) => (await task.lookup({ tenant }, 1)).cache)))
    expect([await states(), await states()]).toEqual([new Set(['miss']), new Set(['hit'])])
    await cache.admin.invalidate({ all: true })
    expect(await states()).toEqual(new Set(['miss']))
  })

  test('a client of one node is refused', async () => {
    const task = countingTask(cacheOn(open(new Redis(cluster.url))))
    await expect(task(acme, 1)).rejects.toMatchObject({
      code: 'invalid_option',
      message: expect.stringContaining('Cluster'),
    })
  })

  test('scopes are not listed while a slot moves or a master is down', async () => {
    const { authority } = open(cluster.url)
    const [from, to, last] = cluster.nodes
    await from.command('cluster', 'setslot', 0, 'migrating', await to.command('cluster', 'myid'))
    await expect(collect(authority.scopes())).rejects.toThrow('moving a slot')
    await from.command('cluster', 'setslot', 0, 'stable')
    await expect(collect(authority.scopes())).resolves.toBeInstanceOf(Array)
    await last.kill()
    await expect(collect(authority.scopes())).rejects.toThrow()
  })
})
