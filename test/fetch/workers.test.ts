import { setTimeout as pause } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Miniflare } from 'miniflare'
import { expect, it, onTestFinished } from 'vitest'
import { answer, startUpstream } from '../support/upstream.ts'
import { CHAT, chat, HIT } from './support.ts'

const WORKER = `
  import { waitUntil } from 'cloudflare:workers'
  import { createCache, local } from 'sameworld'
  import { cachedFetch } from 'sameworld/fetch'
  let cached
  export default {
    fetch(request, { UPSTREAM }) {
      cached ??= cachedFetch(createCache({ waitUntil }), { caller: ({ method }) => method && local, prefix: 'auto' })
      return cached(new Request(UPSTREAM + new URL(request.url).pathname, request))
    },
  }`

const REQUESTS = [
  [CHAT, chat()],
  [CHAT, chat({ stream: true })],
  ['/v1/embeddings', { model: 'e', input: ['a', 'b'] }],
] as const

async function startWorker(respond?) {
  const upstream = await startUpstream(respond)
  onTestFinished(() => upstream.close())
  const { outputFiles } = await build({
    stdin: { contents: WORKER, resolveDir: fileURLToPath(new URL('.', import.meta.url)) },
    tsconfig: fileURLToPath(new URL('../../tsconfig.json', import.meta.url)),
    bundle: true,
    write: false,
    format: 'esm',
    conditions: ['workerd', 'worker'],
    external: ['node:crypto', 'node:buffer', 'cloudflare:workers'],
  })
  const worker = new Miniflare({
    modules: [{ type: 'ESModule', path: 'worker.js', contents: outputFiles[0].text }],
    compatibilityDate: '2026-04-01',
    compatibilityFlags: ['nodejs_compat'],
    bindings: { UPSTREAM: upstream.url },
    cf: false,
    host: '127.0.0.1',
  })
  onTestFinished(() => worker.dispose())
  const origin = await worker.ready
  const send = async (path: string, body: object) => {
    const response = await fetch(new URL(path, origin), { method: 'POST', body: JSON.stringify(body) })
    return { status: response.headers.get('cache-status'), text: await response.text() }
  }
  return { upstream, send }
}

it('serves answers, streams and embeddings on Workers, as responses that a Worker may return', async () => {
  const { upstream, send } = await startWorker()
  for (const [path, body] of REQUESTS) {
    const [{ text }, other] = await Promise.all([send(path, body), send(path, body)])
    expect(other.text).toBe(text)
    for (let i = 0; i < 2; i++) expect(await send(path, body)).toEqual({ status: HIT, text })
  }
  expect(upstream.calls).toHaveLength(3)
  expect(await send(CHAT, chat({ web_search_options: {} }))).toEqual({
    status: 'sameworld; fwd=bypass; detail=hosted_tool',
    text: expect.stringContaining('answer 4'),
  })
})

it.each(REQUESTS)(
  'keeps a request alive while it waits for a slow answer that another began: %s %j',
  async (path, body) => {
    async function* slowly(whole) {
      for (const piece of typeof whole === 'string' ? [whole.slice(0, 9), whole.slice(9)] : whole) {
        await pause(25)
        yield piece
      }
    }
    const { upstream, send } = await startWorker(async (call) => {
      await pause(25)
      const reply = answer(call)
      return { ...reply, body: slowly(reply.body) }
    })
    const [first, ...others] = await Promise.all([0, 10, 35, 60].map((ms) => pause(ms).then(() => send(path, body))))
    for (const other of others) expect(other.text).toBe(first.text)
    expect(upstream.calls).toHaveLength(1)
  },
)
