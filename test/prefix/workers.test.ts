import { fileURLToPath } from 'node:url'
import { build } from 'esbuild'
import { Miniflare } from 'miniflare'
import { createPrefixPlanner } from 'sameworld/prefix'
import { expect, test } from 'vitest'
import { formats, system, text, user } from './traffic.ts'

const WORKER = `
  import { diagnosePrefix, planPrefix } from 'sameworld/prefix'
  export default {
    async fetch(request) {
      const body = await request.text()
      const { cause } = diagnosePrefix(body, body.replace('10:00', '10:01'))
      return Response.json({ cause, planned: planPrefix(body, { tenant: 'acme' }).request })
    },
  }`

test('plans and diagnoses on Workers as on Node', async () => {
  const { outputFiles } = await build({
    stdin: { contents: WORKER, resolveDir: fileURLToPath(new URL('.', import.meta.url)) },
    tsconfig: fileURLToPath(new URL('../../tsconfig.json', import.meta.url)),
    bundle: true,
    write: false,
    format: 'esm',
    external: ['node:crypto'],
  })
  const worker = new Miniflare({
    modules: [{ type: 'ESModule', path: 'worker.js', contents: outputFiles[0].text }],
    compatibilityDate: '2026-01-01',
    compatibilityFlags: ['nodejs_compat'],
    cf: false,
    host: '127.0.0.1',
  })
  try {
    const body = JSON.stringify(formats.chat([system(`At 10:00. ${text(0, 8000)}`), user('Why?')]))
    const response = await worker.dispatchFetch('http://localhost/', { method: 'POST', body })
    const planned = createPrefixPlanner().plan(body, { tenant: 'acme' }).request
    expect(await response.json()).toEqual({ cause: 'timestamp', planned })
  } finally {
    await worker.dispose()
  }
})
