import { fileURLToPath } from 'node:url'
import { expect, it, onTestFinished } from 'vitest'
import { chat, HIT } from '../fetch/support.ts'
import { startWorker } from '../support/servers/workerd.ts'
import { CHAT, startProvider } from './support.ts'

it('runs on Workers', async () => {
  const provider = await startProvider()
  const worker = await startWorker(fileURLToPath(new URL('worker.ts', import.meta.url)), { UPSTREAM: provider.url })
  onTestFinished(worker.stop)
  async function post(path: string, body: unknown) {
    const headers = { authorization: 'Bearer sk-first' }
    const response = await worker.request(path, { method: 'POST', headers, body: JSON.stringify(body) })
    return { status: response.headers.get('cache-status'), text: await response.text() }
  }
  for (const body of [chat(), chat({ stream: true })]) {
    const { text } = await post(CHAT, body)
    expect(text).toContain('chat.completion')
    expect(await post(CHAT, body)).toEqual({ status: HIT, text })
  }
  expect((await post('/api/invalidate', { all: true })).text).toBe('{"invalidated":true}')
  expect((await post(CHAT, chat())).status).toContain('invalidated')
})
