import { execFile, fork } from 'node:child_process'
import { on, once } from 'node:events'
import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'esbuild'
import { describe, expect, onTestFinished, test } from 'vitest'
import { needsPostgres, startPostgres } from '../support/servers/postgres.ts'
import { scratchFolder } from '../support/servers/process.ts'
import { needsRedis, startRedis, startRedisCluster } from '../support/servers/redis.ts'
import { needsS3, startS3 } from '../support/servers/s3.ts'
import { forTest, PATIENT, serving } from './serving.ts'

/** Set it to 1024 for the full size. */
const ARTIFACT_MEBIBYTES = Number(process.env.SAMEWORLD_ARTIFACT_MIB ?? 300)

/** As one file outside the repository, so that no compiler adds to its memory and no package is found by chance. */
async function bundle(file: string, external: string[] = []) {
  const folder = scratchFolder('bundle')
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const outfile = join(folder, 'main.mjs')
  const js = "import { createRequire } from 'node:module'; const require = createRequire(import.meta.url)"
  const entryPoints = [fileURLToPath(new URL(file, import.meta.url))]
  await build({
    entryPoints,
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner: { js },
    external: ['pg-native', ...external],
  })
  return outfile
}

async function output(program: string, argument: unknown) {
  return JSON.parse((await promisify(execFile)(process.execPath, [program, JSON.stringify(argument)])).stdout)
}

async function computesOnce(url: string) {
  const program = await bundle('caller-process.ts')
  const children = Array.from({ length: 4 }, () => fork(program, [url], { execArgv: [] }))
  onTestFinished(() => children.forEach((child) => void child.kill()))
  const inboxes = children.map((child) => on(child, 'message'))
  const exits = children.map((child) => once(child, 'exit'))
  const fromEach = (wanted) =>
    Promise.all(
      inboxes.map(async (inbox) => {
        for (;;) {
          const [message] = (await inbox.next()).value
          if (wanted(message)) return message
        }
      }),
    )

  await fromEach((message) => message === 'ready')
  for (const child of children) child.send('call')
  await fromEach((message) => message === 'contending')
  for (const child of children) child.send('finish')
  const reports = await fromEach((message) => message.values)

  expect(reports.map((report) => report.computed).sort()).toEqual([0, 0, 0, 1])
  const values = reports.flatMap((report) => report.values)
  expect(values).toEqual(Array(1000).fill(values[0]))
  // Closing the cache leaves nothing that keeps a process alive.
  expect(await Promise.all(exits)).toEqual(Array(4).fill([0, null]))
}

test.runIf(needsRedis('processes on Redis'))('4 processes of 250 identical calls compute once on Redis', async () => {
  await computesOnce((await forTest(startRedis())).url)
})

const endsUnclosed = async (url: string) => expect(await output(await bundle('unclosed-process.ts'), url)).toBe(1)

test.runIf(needsRedis('an unclosed Redis'))('a script that never closes Redis ends, up or down', async () => {
  const [server, cluster] = await Promise.all([forTest(startRedis()), forTest(startRedisCluster())])
  await Promise.all([server.url, cluster.url].map(endsUnclosed))
  await server.kill()
  await endsUnclosed(server.url)
})

describe.runIf(needsPostgres('processes on Postgres'))('with Postgres', () => {
  const server = serving(startPostgres)

  test('4 processes of 250 identical calls set up the schema and compute once', () => computesOnce(server.url))

  test('a script that never closes it ends', () => endsUnclosed(server.url))

  async function streams(bucket?) {
    const result = await output(await bundle('artifact-process.ts'), {
      url: server.url,
      bucket,
      mebibytes: ARTIFACT_MEBIBYTES,
    })
    if (process.env.SAMEWORLD_ARTIFACT_MIB) console.log(result)
    expect(result).toMatchObject({ size: ARTIFACT_MEBIBYTES * 2 ** 20, intact: true })
    expect(result.peakMegabytes).toBeLessThan(256)
  }

  const large = `an artifact of ${ARTIFACT_MEBIBYTES} MiB goes in and out in under 256 MB`
  test(`${large}, on Postgres`, () => streams(), 600_000)
  test.runIf(needsS3('a large artifact on S3'))(
    `${large}, on S3`,
    async () => streams({ ...(await forTest(startS3())).options, ...PATIENT }),
    600_000,
  )
})

test('a store whose client is not installed says which package to install', async () => {
  const errors = await output(await bundle('peerless-process.ts', ['ioredis', 'pg', 'aws4fetch']), null)
  expect(errors).toEqual(
    ['ioredis', 'pg', 'aws4fetch'].map((name) => ({
      code: 'missing_dependency',
      message: expect.stringContaining(`npm install ${name}`),
    })),
  )
})
