// Nothing here connects: every store is refused, or made and never used.
import pg from 'pg'
import { createCache } from 'sameworld'
import { cacheApi, cloudflare, durableObjects, kv, r2 } from 'sameworld/cloudflare'
import { postgres } from 'sameworld/postgres'
import { redis } from 'sameworld/redis'
import { s3 } from 'sameworld/s3'
import { expect, test } from 'vitest'
import { storeFromUrl } from '../../src/stores/from-url.ts'

const REDIS = 'redis://me:hunter2@127.0.0.1:0'
const POSTGRES = 'postgres://me:hunter2@127.0.0.1:0/app'
const bucket = {
  endpoint: 'http://127.0.0.1:0',
  bucket: 'evidence',
  credentials: { accessKeyId: 'a', secretAccessKey: 'hunter2' },
}
const kvBinding: any = { getWithMetadata() {} }

const refusals: [string, () => unknown, string?][] = [
  ['a redis:// or rediss:// URL', () => redis(POSTGRES)],
  ['or an ioredis client', () => redis(undefined as any)],
  ["Did you mean 'prefix'?", () => redis(REDIS, { prefx: 'a' } as any)],
  ['The prefix of redis()', () => redis(REDIS, { prefix: '{a}*' })],
  ['not a duration', () => redis(REDIS, { deadline: '5' })],
  ['finite and above zero', () => postgres(POSTGRES, { deadline: Infinity })],
  ['a postgres:// URL', () => postgres(REDIS)],
  ['A single Client will not do', () => postgres(new pg.Client(POSTGRES))],
  ['The schema of postgres()', () => postgres(POSTGRES, { schema: 'a"; --' })],
  ['not a pool', () => postgres(POSTGRES).within(new pg.Pool({ connectionString: POSTGRES }))],
  ['The bucket of s3()', () => s3({ ...bucket, bucket: '../other' })],
  ['The prefix of s3()', () => s3({ ...bucket, prefix: 'a/../b' })],
  ['The endpoint of s3()', () => s3({ ...bucket, endpoint: 'http://me:hunter2@127.0.0.1:0' })],
  ['The credentials of s3()', () => s3({ ...bucket, credentials: {} as any })],
  ['a KV namespace', () => kv(undefined as any)],
  ['an R2 bucket', () => r2(kvBinding)],
  ['a Durable Object namespace', () => cloudflare({} as any)],
  ['start with redis://', () => storeFromUrl('mysql://me:hunter2@127.0.0.1:0')],
  ['Workers KV cannot be the authority', () => durableObjects(kvBinding), 'unsafe_store'],
  [
    'cannot be the authority',
    () => createCache({ store: { entries: cacheApi(), authority: kv(kvBinding) as any } }),
    'unsafe_store',
  ],
  [
    'can lose acknowledged writes',
    () => createCache({ store: { ...redis(REDIS), artifacts: s3(bucket) } }),
    'unsafe_store',
  ],
]

test.each(refusals)('refused with: %s', async (reason, make, code = 'invalid_option') => {
  const error: any = await (async () => make())().catch((error) => error)
  expect(error).toMatchObject({ code, message: expect.stringContaining(reason) })
  expect(error.message).not.toContain('hunter2')
})

test.each([
  ['redis', 'redis'],
  ['rediss', 'redis'],
  ['postgres', 'postgres'],
  ['postgresql', 'postgres'],
])('a %s:// URL gives the %s preset, which refuses calls once closed', async (protocol, name) => {
  const { authority } = await storeFromUrl(`${protocol}://127.0.0.1:0`)
  expect(authority.name).toBe(name)
  await authority.close?.()
  await expect(authority.clock('s', [])).rejects.toMatchObject({ code: 'closed' })
})
