import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { s3 } from 'sameworld/s3'
import { afterAll, describe, test } from 'vitest'
import { promiseCases } from '../promises/index.ts'
import { needsPgBouncer, needsPostgres, startPgBouncer, startPostgres } from '../support/servers/postgres.ts'
import { needsRedis, startRedis, startRedisCluster } from '../support/servers/redis.ts'
import { needsS3, startS3 } from '../support/servers/s3.ts'
import { closeStore, PATIENT, serving } from './serving.ts'

const mixed = 'promises on a mixed store'
// Started first, so that it warms up while the others run.
const bucket = needsS3(mixed) && serving(startS3)

function keepsPromises(open, options = {}) {
  let store
  afterAll(() => closeStore(store))
  for (const { name, run } of promiseCases(() => (store ??= open()), options)) test(name, run)
}

describe.runIf(needsRedis('promises on Redis'))('Redis', () => {
  const server = serving(startRedis)
  keepsPromises(() => redis(server.url, PATIENT), { lossy: true })
})

describe.runIf(needsRedis('promises on Valkey', 'valkey-server'))('Valkey', () => {
  const server = serving(() => startRedis([], 'valkey-server'))
  keepsPromises(() => redis(server.url, PATIENT), { lossy: true })
})

describe.runIf(needsRedis('promises on Redis Cluster'))('Redis Cluster', () => {
  const cluster = serving(startRedisCluster)
  keepsPromises(() => redis(cluster.url, PATIENT), { lossy: true })
})

describe.runIf(needsPostgres('promises on Postgres'))('Postgres', () => {
  const server = serving(startPostgres)
  keepsPromises(() => postgres(server.url, PATIENT))

  describe.runIf(needsPgBouncer('promises behind PgBouncer'))('behind PgBouncer', () => {
    const pooler = serving(() => startPgBouncer(server))
    keepsPromises(() => postgres(pooler.url, { ...PATIENT, schema: 'pooled' }))
  })

  describe.runIf(needsRedis(mixed) && bucket)('as authority, with entries on Redis and artifacts on S3', () => {
    const entries = serving(startRedis)
    keepsPromises(() => ({
      entries: redis(entries.url, PATIENT).entries,
      authority: postgres(server.url, { ...PATIENT, schema: 'mixed' }).authority,
      artifacts: s3({ ...bucket.options, ...PATIENT }),
    }))
  })
})
