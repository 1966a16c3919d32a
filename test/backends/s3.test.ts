import { once } from 'node:events'
import { createServer } from 'node:http'
import { inspect } from 'node:util'
import { memory } from 'sameworld'
import { s3 } from 'sameworld/s3'
import { describe, expect, test } from 'vitest'
import { realHost } from '../../src/base/host.ts'
import { deferred } from '../../src/base/maybe.ts'
import { resolveStore } from '../../src/stores/roles.ts'
import { collect } from '../promises/world.ts'
import { needsS3, startS3 } from '../support/servers/s3.ts'
import { bytes, forTest, PATIENT, serving } from './serving.ts'

describe.runIf(needsS3('S3'))('S3', () => {
  const server = serving(startS3)
  const open = (options = {}) => s3({ ...server.options, ...PATIENT, ...options })

  /** A proxy in front of the server. `answer` may reply in its place, or edit the request's headers. */
  async function behind(answer: (headers, request, response) => unknown, options = {}) {
    const proxy = createServer(async (request, response) => {
      const body = Buffer.concat(await collect(request))
      const headers = { 'if-none-match': request.headers['if-none-match'] }
      const status = await answer(headers, request, response)
      if (status) return void response.writeHead(status).end('<html>No</html>')
      const path = request.url.replace(`/${server.options.bucket}`, '')
      const init = {
        method: request.method,
        headers: JSON.parse(JSON.stringify(headers)),
        ...(body.length > 0 && { body }),
      }
      const reply = await server.request(path, init)
      response.writeHead(reply.status).end(Buffer.from(await reply.arrayBuffer()))
    })
    await once(proxy.listen(0, '127.0.0.1'), 'listening')
    await forTest(Promise.resolve({ stop: () => proxy.close().closeAllConnections() }))
    return open({ endpoint: `http://127.0.0.1:${(proxy.address() as any).port}`, ...options })
  }

  test('a 403 is never "absent", and shows no credentials', async () => {
    const store = open({ credentials: async () => ({ accessKeyId: 'test-key', secretAccessKey: 'hunter2' }) })
    for (const call of [
      store.get('s', 'a'),
      store.put('s', 'a', bytes('x')),
      store.delete('s', 'a'),
      collect(store.list('s', '')),
    ].map((call) => Promise.resolve(call).catch((error) => error))) {
      expect((await call).message).toContain('403')
      expect(inspect(await call)).not.toMatch(/hunter2|test-key/)
    }
  })

  test("nor is a missing bucket, or a proxy's own page", async () => {
    await expect(open({ bucket: 'missing' }).get('s', 'a')).rejects.toThrow('404 NoSuchBucket')
    await expect((await behind(() => 404)).get('s', 'a')).rejects.toThrow('404')
    await expect(collect((await behind(() => 200)).list('s', ''))).rejects.toThrow('unexpected body')
  })

  test('conflicts and throttling are retried', async () => {
    const refusals = [409, 503]
    expect(await (await behind(() => refusals.shift())).put('s', 'retried', bytes('x'))).toBe(true)
    expect(await open().get('s', 'retried')).toEqual(bytes('x'))
  })

  test('writes to one name go out in turn, after one check of the server', async () => {
    const underWay = new Set()
    const overlaps = []
    let probes = 0
    const store = await behind((_, { url }, response) => {
      if (url.endsWith('probe')) probes++
      if (underWay.has(url)) overlaps.push(url)
      underWay.add(url)
      response.once('finish', () => underWay.delete(url))
    })
    const outcomes = await Promise.all(Array.from({ length: 8 }, (_, i) => store.put('s', 'raced', bytes(`${i}`))))
    expect(outcomes).toEqual([true, ...Array(7).fill(false)])
    expect(overlaps).toEqual([])
    expect(probes).toBeLessThanOrEqual(2)
  })

  test('a write that hangs does not hold up the next for ever', async () => {
    const hung = deferred<number>()
    let writes = 0
    const hangFirst = (_, { url }) => url.endsWith('hung') && writes++ === 0 && hung.promise
    const store = await behind(hangFirst, { deadline: 1000 })
    const first = store.put('s', 'hung', bytes('first'))
    expect(await store.put('s', 'hung', bytes('second'))).toBe(true)
    hung.resolve(412)
    expect(await first).toBe(false)
  })

  test('a server that ignores conditions is refused', async () => {
    const store = await behind((headers) => void delete headers['if-none-match'])
    await expect(store.put('s', 'b', bytes('x'))).rejects.toMatchObject({ code: 'unsafe_store' })
  })

  test('an object of a newer format is refused', async () => {
    await server.request('/sameworld/s/_newer', {
      method: 'PUT',
      body: 'x',
      headers: { 'x-amz-meta-sameworld-format': '2' },
    })
    await expect(open().get('s', 'newer')).rejects.toMatchObject({ code: 'store_format' })
  })

  test('a timeout is never "absent"', async () => {
    const store = memory()
    const authority = Object.assign(Object.create(store.authority), { durable: true })
    const { artifacts } = resolveStore({ ...store, authority, artifacts: open({ deadline: 50 }) }, realHost)
    server.freeze()
    await expect(artifacts.get('s', 'a')).rejects.toMatchObject({ code: 'store_unavailable' })
    server.thaw()
  })
})
