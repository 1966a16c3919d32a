import { createHash } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { describe, expect, test } from 'vitest'
import { hold } from '../promises/world.ts'
import { startWorker } from '../support/servers/workerd.ts'
import { serving } from './serving.ts'
import { workerCases } from './worker-cases.ts'

const pathOf = (file) => fileURLToPath(new URL(file, import.meta.url))

describe('inside workerd', () => {
  const worker = serving(() => startWorker(pathOf('worker.ts')))
  for (const [group, cases] of Object.entries(workerCases(undefined))) {
    test.each(cases.map(({ name }) => name))(`${group}: %s`, async (name) => {
      const response = await worker.request('/', { method: 'POST', body: JSON.stringify({ group, name }) })
      expect(await response.text()).toBe('passed')
    })
  }
})

describe('a request that ends in the middle of a lookup', () => {
  const worker = serving(() => startWorker(pathOf('leaving-worker.ts')))
  test.each(['create', 'secret'])('while it waits for %s, hangs no later request', async (method) => {
    expect(await (await worker.request(`/${method}?leave`)).text()).toBe('left')
    expect(await (await worker.request(`/${method}`)).text()).toBe('answer')
  })
})

describe('the example Worker', () => {
  const asked: string[] = []
  let held: ReturnType<typeof hold> | undefined

  const model = serving(async () => {
    const server = createServer(async (request, response) => {
      const { content } = ((await json(request)) as any).messages[1]
      asked.push(content)
      await held?.pass()
      response.end(JSON.stringify({ choices: [{ finish_reason: 'stop', message: { content: `about ${content}` } }] }))
    })
    await once(server.listen(0, '127.0.0.1'), 'listening')
    return { url: `http://127.0.0.1:${(server.address() as any).port}`, stop: () => server.close() }
  })
  const worker = serving(() => {
    const tenants = ['acme', 'globex'].map((name) => [createHash('sha256').update(`${name}-token`).digest('hex'), name])
    const bindings = {
      MODEL: 'm',
      MODEL_URL: model.url,
      MODEL_KEY: 'k',
      TENANTS: JSON.stringify(Object.fromEntries(tenants)),
    }
    return startWorker(pathOf('../../examples/worker/worker.ts'), bindings)
  })

  const call = (tenant, id, init = {}) =>
    worker.request(`/documents/${id}`, { headers: { authorization: `Bearer ${tenant}-token` }, ...init })
  const put = async (tenant, id, body) => expect((await call(tenant, id, { method: 'PUT', body })).status).toBe(204)
  const summary = async (tenant, id, init?): Promise<any> => (await call(tenant, id, init)).json()

  test('a summary is reused until its document changes, and by its tenant alone', async () => {
    await put('acme', 'a', 'cats')
    expect(await summary('acme', 'a')).toMatchObject({ summary: 'about cats', cache: 'miss' })
    expect(await summary('acme', 'a')).toMatchObject({ summary: 'about cats', cache: 'hit' })
    expect(await summary('globex', 'a')).toEqual({ state: 'absent' })
    expect((await call('nobody', 'a')).status).toBe(401)
    await put('acme', 'a', 'dogs')
    expect(await summary('acme', 'a')).toMatchObject({ summary: 'about dogs', cache: 'miss' })
  })

  test('concurrent requests share one computation, even when the request that began it is gone', async () => {
    await put('acme', 'b', 'birds')
    held = hold()
    const leaving = new AbortController()
    const first = summary('acme', 'b', { signal: leaving.signal }).catch((error) => error.name)
    await held.reached
    const others = Array.from({ length: 30 }, () => summary('acme', 'b'))
    leaving.abort()
    expect(await first).toBe('AbortError')
    // These round trips begin after the others, and give them time to join.
    for (let trip = 0; trip < 10; trip++) await summary('acme', 'a')
    held.release()
    const results = await Promise.all(others)
    expect(results.map((result) => result.summary)).toEqual(Array(30).fill('about birds'))
    expect(results.map((result) => result.cache)).toContain('joined')
    expect(asked.filter((content) => content === 'birds')).toHaveLength(1)
  })
})
