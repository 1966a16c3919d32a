import { execFile } from 'node:child_process'
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { expect, it, onTestFinished, vi } from 'vitest'
import { chat, gate, HIT } from '../fetch/support.ts'
import { scratchFolder } from '../support/servers/process.ts'
import { answer } from '../support/upstream.ts'
import { FROM_SOURCE, serveFlags, startServer } from './process.ts'
import { clientOf, startProvider } from './support.ts'

it('shares entries, single flight, invalidation and revocation between two gateways', {
  timeout: 120_000,
}, async () => {
  const provider = await startProvider()
  const folder = scratchFolder('gateway')
  onTestFinished(() => rmSync(folder, { recursive: true }))
  const [dir, config] = [join(folder, 'store'), join(folder, 'config.json')]
  writeFileSync(config, JSON.stringify({ upstreams: { openai: { keyEnv: 'HELD_KEY' } } }))
  const token = async (...args: string[]) =>
    JSON.parse(
      (await promisify(execFile)(process.execPath, [...FROM_SOURCE, 'token', ...args, '--dir', dir, '--json'])).stdout,
    )
  async function start() {
    const args = [...FROM_SOURCE, ...serveFlags(dir, provider.url), '--config', config]
    const server = await startServer(args, { env: { HELD_KEY: 'sk-held' } })
    onTestFinished(async () => void (await server.stop()))
    return { ...server, ...clientOf(server.url) }
  }
  const [a, b, { token: key, id }] = await Promise.all([start(), start(), token('create', 'acme')])
  expect(a.printed).toContain(`export OPENAI_BASE_URL=${a.url}/openai/v1`)
  expect((await a.api('me', /#token=(\S+)/.exec(a.printed)?.[1])).role).toBe('operator')

  let held = gate()
  provider.respond = (call) => held.opened.then(() => answer(call))
  const first = a.ask(chat(), { key })
  await vi.waitUntil(() => provider.posts().length === 1, 30_000)
  const second = b.ask(chat(), { key })
  await b.api('me', key)
  held.open()
  expect((await second).text).toBe((await first).text)
  expect(provider.posts()).toHaveLength(1)

  await a.api('invalidate', key, { all: true })
  expect((await b.ask(chat(), { key })).text).not.toBe((await first).text)
  expect((await a.ask(chat(), { key })).status).toBe(HIT)

  const own = { path: '/anthropic/v1/messages' }
  await a.ask(chat(), own)
  expect((await b.ask(chat(), own)).status).toBe(HIT)

  expect(await token('list')).toMatchObject([{ id, tenant: 'acme' }])
  await token('revoke', id)
  for (const { ask } of [a, b]) expect((await ask(chat(), { key })).code).toBe(401)

  held = gate()
  const last = a.ask(chat({}, 'last'), own)
  await vi.waitUntil(() => provider.posts().length === 4, 30_000)
  const [draining, exited] = [a.untilPrinted(/Finishing/), a.stop()]
  await draining
  held.open()
  expect([(await last).code, await exited]).toEqual([200, 0])

  for (const file of readdirSync(dir, { recursive: true, withFileTypes: true }).filter((each) => each.isFile())) {
    const bytes = readFileSync(join(file.parentPath, file.name))
    for (const secret of [key, 'sk-held', 'sk-first']) expect(bytes.includes(secret)).toBe(false)
  }
})
