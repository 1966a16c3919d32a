// Hits on a Redis server that this suite starts. See ../remote.ts for the job.
import KeyvRedis from '@keyv/redis'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { redisBusDriver, redisDriver } from 'bentocache/drivers/redis'
import { createCache as createCacheManager } from 'cache-manager'
import { Cacheable } from 'cacheable'
import { Keyv } from 'keyv'
import { redis } from 'sameworld/redis'
import { needsRedis, startRedis } from '../../test/support/servers/redis.ts'
import { report } from '../harness.ts'
import { COLD, hits, keyOf, type Open, sameworld, WARM } from '../remote.ts'

if (!needsRedis('the Redis benchmark')) process.exit()

const server = await startRedis()
const connection = { host: '127.0.0.1', port: server.port }
const toClose: (() => unknown)[] = []
const nextPrefix = () => `cache${toClose.length}`

const ours: Open = (compute) => {
  const store = redis(server.url, { prefix: nextPrefix() })
  toClose.push(() => store.entries.close?.())
  return sameworld(store)(compute)
}

function keyv(): Keyv {
  const store = new Keyv({ store: new KeyvRedis(server.url), namespace: nextPrefix() })
  toClose.push(() => store.disconnect())
  return store
}

const plainKeyv: Open = (compute) => {
  const store = keyv()
  return async (question) => {
    const key = keyOf(question)
    return (await store.get(key)) ?? store.set(key, await compute())
  }
}

const cacheManager =
  (twoTiers: boolean): Open =>
  (compute) => {
    const local = new Keyv({ serialize: undefined, deserialize: undefined })
    const cache = createCacheManager({ stores: twoTiers ? [local, keyv()] : [keyv()] })
    return (question) => cache.wrap(keyOf(question), compute)
  }

const cacheable =
  (twoTiers: boolean): Open =>
  (compute) => {
    const cache = new Cacheable({ tags: true, [twoTiers ? 'secondary' : 'primary']: keyv() })
    return (question) => cache.getOrSet(keyOf(question), compute, { tags: question.entities, throwErrors: true })
  }

const bentocache =
  (twoTiers: boolean, tagged: boolean): Open =>
  (compute) => {
    const tiers = bentostore().useL2Layer(redisDriver({ connection }))
    if (twoTiers)
      tiers.useL1Layer(memoryDriver({ maxItems: COLD, serialize: false })).useBus(redisBusDriver({ connection }))
    const cache = new BentoCache({ default: 'tiers', stores: { tiers }, prefix: nextPrefix(), ttl: '1h' })
    toClose.push(() => cache.disconnectAll())
    return (question) =>
      cache.getOrSet({ key: keyOf(question), factory: compute, tags: tagged ? question.entities : [] })
  }

const redisOnly = {
  sameworld: ours,
  keyv: plainKeyv,
  'cache-manager': cacheManager(false),
  bentocache: bentocache(false, false),
  'cacheable, 3 tags': cacheable(false),
  'bentocache, 3 tags': bentocache(false, true),
}

try {
  report('Hits on Redis, against peers with Redis only', [
    await hits({ name: 'warm local tier', entries: WARM, target: 2, caches: redisOnly }),
    await hits({ name: 'warm, 100 tenants', entries: WARM, tenants: 100, caches: redisOnly }),
    await hits({
      name: 'cold local tier',
      entries: COLD,
      target: 2,
      caches: { sameworld: ours, 'bentocache, 3 tags': bentocache(false, true) },
    }),
  ])
  // cache-manager and bentocache answer these from memory alone, so they can miss another process's invalidation.
  report('Hits on Redis, against peers with two tiers', [
    await hits({
      name: 'warm local tier',
      entries: WARM,
      caches: {
        sameworld: ours,
        'cache-manager': cacheManager(true),
        'cacheable, 3 tags': cacheable(true),
        'bentocache, 3 tags': bentocache(true, true),
      },
    }),
  ])
} finally {
  await Promise.all(toClose.map((close) => close()))
  await server.stop()
}
