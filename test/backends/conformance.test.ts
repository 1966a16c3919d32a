import { Redis } from 'ioredis'
import pg from 'pg'
import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { s3 } from 'sameworld/s3'
import { storeConformance } from 'sameworld/testing'
import { afterAll, beforeAll, describe, test } from 'vitest'
import { needsPgBouncer, needsPostgres, startPgBouncer, startPostgres } from '../support/servers/postgres.ts'
import { needsRedis, startRedis, startRedisCluster } from '../support/servers/redis.ts'
import { needsS3, startS3 } from '../support/servers/s3.ts'
import { serving } from './serving.ts'

// Started first, so that it warms up while the others run.
const bucket = needsS3('S3 conformance') && serving(startS3)

function conforms(open) {
  for (const { name, run } of storeConformance(open, { shared: true })) test(name, run)
}

describe.runIf(needsRedis('Redis conformance'))('Redis', () => {
  const server = serving(startRedis)
  conforms(() => redis(server.url))
})

describe.runIf(needsRedis('Valkey conformance', 'valkey-server'))(
  "Valkey, on the user's client with a key prefix",
  () => {
    const server = serving(() => startRedis([], 'valkey-server'))
    let client
    beforeAll(() => {
      client = new Redis(server.url, { keyPrefix: 'app[1]*:', lazyConnect: true, stringNumbers: true })
    })
    afterAll(() => client.disconnect())
    conforms(() => redis(client))
  },
)

describe.runIf(needsRedis('Redis Cluster conformance'))('Redis Cluster', () => {
  const cluster = serving(startRedisCluster)
  conforms(() => redis(cluster.url))
})

describe.runIf(needsPostgres('Postgres conformance'))('Postgres', () => {
  const server = serving(startPostgres)
  conforms(() => postgres(server.url))

  describe.runIf(needsPgBouncer('PgBouncer conformance'))('behind PgBouncer in transaction mode', () => {
    const pooler = serving(() => startPgBouncer(server))
    conforms(() => postgres(pooler.url, { schema: 'pooled' }))
  })

  describe("on the user's pool, serializable by default and with its own type parsers", () => {
    let pool
    beforeAll(() => {
      const options = '-c default_transaction_isolation=serializable -c bytea_output=escape'
      pool = new pg.Pool({ connectionString: server.url, options, types: { getTypeParser: () => () => 'parsed' } })
    })
    afterAll(() => pool.end())
    conforms(() => postgres(pool, { schema: 'user' }))
  })
})

describe.runIf(bucket)('S3', () => {
  conforms(() => ({ artifacts: s3(bucket.options) }))
})
