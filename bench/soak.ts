// Mixed traffic from 1,000 tenants through `sameworld serve`, to see whether its memory and disk level off.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { setTimeout as pause } from 'node:timers/promises'
import { parseArgs } from 'node:util'
import { FROM_SOURCE, serveFlags, startServer } from '../test/gateway/process.ts'
import { median } from './harness.ts'

const TENANTS = 1000
const CLIENTS = 20
/** The most that the last quarter of the run may lie above the quarter before it. */
const LEVEL = 1.05

const flags = parseArgs({
  options: { minutes: { type: 'string', default: '20' }, rate: { type: 'string', default: '100' } },
}).values
const [minutes, rate] = [Number(flags.minutes), Number(flags.rate)]
if (!(minutes >= 1 && rate > 0)) throw new Error('Give --minutes, 1 or more, and --rate in requests per second.')

const FILLER = 'The quick brown fox jumps over the lazy dog. '.repeat(45)
const below = (limit: number) => Math.floor(Math.random() * limit)

// Its answers name the key and the question, so a client can tell one that was not meant for it.
const upstream = createServer(async (request, response) => {
  const { authorization = '' } = request.headers
  const asked = JSON.parse((await text(request).catch(() => '')) || '{}')
  const send = (status: number, body: object) =>
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body))
  if (!authorization.startsWith('Bearer good-')) return send(401, { error: { message: 'Unknown key.' } })
  if (request.method === 'GET') return send(200, { data: [] })
  if (asked.model === 'failing') return send(500, { error: { message: 'Failed.' } })
  const head = { model: asked.model, usage: { prompt_tokens: 500, completion_tokens: 500 } }
  if (asked.input) {
    const data = asked.input.map((_: string, index: number) => ({ index, embedding: Array(256).fill(0.25) }))
    return send(200, { ...head, data })
  }
  const message = { role: 'assistant', content: `${authorization}/${asked.messages[1].content}/${FILLER}` }
  if (!asked.stream) return send(200, { ...head, choices: [{ index: 0, message, finish_reason: 'stop' }] })
  response.writeHead(200, { 'content-type': 'text/event-stream' })
  for (const choice of [{ delta: message }, { delta: {}, finish_reason: 'stop' }]) {
    response.write(`data: ${JSON.stringify({ ...head, choices: [{ index: 0, ...choice }] })}\n\n`)
    await pause(20)
  }
  return response.end('data: [DONE]\n\n')
})
await once(upstream.listen(0, '127.0.0.1'), 'listening')

const folder = mkdtempSync(join(tmpdir(), 'sameworld-soak-'))
const [dir, config] = [join(folder, 'store'), join(folder, 'config.json')]
writeFileSync(config, JSON.stringify({ maxBytes: '8MB', retention: '5m' }))
const origin = `http://127.0.0.1:${(upstream.address() as AddressInfo).port}`
const gateway = await startServer([...FROM_SOURCE, ...serveFlags(dir, origin), '--config', config])

const counts = { requests: 0, hits: 0, wrong: 0 }

async function sendOne(): Promise<void> {
  // A few tenants are busy, and most are not.
  const key = `Bearer good-${Math.floor(TENANTS * Math.random() ** 3)}`
  const kind = below(100)
  const question = kind < 50 ? `common ${below(3)}` : `rare ${below(1e9)}`
  const messages = [
    { role: 'system', content: FILLER },
    { role: 'user', content: question },
  ]
  const chat = { model: 'gpt-4o', messages, stream: kind % 4 === 0 }
  async function post(path: string, body: object, status = 200, authorization = key): Promise<Response> {
    const headers = { authorization, 'sameworld-entities': `order:${kind % 2}` }
    const response = await fetch(gateway.url + path, { method: 'POST', headers, body: JSON.stringify(body) })
    counts.requests++
    if (response.headers.get('cache-status') === 'sameworld; hit') counts.hits++
    if (response.status !== status) counts.wrong++
    return response
  }
  const path = '/openai/v1/chat/completions'
  const input = [question, `common ${below(3)}`]
  if (kind < 80) {
    if (!(await (await post(path, chat)).text()).includes(`${key}/${question}/`)) counts.wrong++
  } else if (kind < 88) await (await post('/openai/v1/embeddings', { model: 'text-embedding-3-small', input })).text()
  else if (kind < 91) await (await post(path, { ...chat, stream: true })).body?.cancel()
  else if (kind < 94) await (await post(path, { ...chat, temperature: 1 })).text()
  else if (kind < 96) await (await post(path, { ...chat, model: 'failing' }, 500)).text()
  else if (kind < 98) await (await post(path, chat, 401, `Bearer bad-${below(1e9)}`)).text()
  else await (await post('/api/invalidate?upstream=openai', { entity: `order:${below(2)}` })).text()
}

let isRunning = true
const clients = Array.from({ length: CLIENTS }, async () => {
  while (isRunning) await Promise.all([sendOne().catch(() => counts.wrong++), pause((1000 * CLIENTS) / rate)])
})

const memoryBytes = () => 1024 * Number(execFileSync('ps', ['-o', 'rss=', '-p', String(gateway.pid)]))
const diskBytes = () =>
  readdirSync(dir, { recursive: true, encoding: 'utf8' }).reduce(
    (sum, file) => sum + 512 * (statSync(join(dir, file), { throwIfNoEntry: false })?.blocks ?? 0),
    0,
  )

const samples = { memory: [] as number[], disk: [] as number[] }
const row = (...cells: unknown[]) => console.log(cells.map((cell) => String(cell).padStart(10)).join(''))
const megabytes = (bytes = 0) => (bytes / 2 ** 20).toFixed(1)
try {
  row('minute', 'requests', 'hits', 'wrong', 'RSS, MB', 'disk, MB')
  for (let seconds = 10; seconds <= minutes * 60; seconds += 10) {
    await pause(10_000)
    samples.memory.push(memoryBytes())
    samples.disk.push(diskBytes())
    if (seconds % 60 > 0) continue
    row(seconds / 60, ...Object.values(counts), megabytes(samples.memory.at(-1)), megabytes(samples.disk.at(-1)))
  }
} finally {
  isRunning = false
  await Promise.all(clients)
  await gateway.stop()
  upstream.close()
  rmSync(folder, { recursive: true })
}

for (const [name, series] of Object.entries(samples)) {
  const quarter = Math.floor(series.length / 4)
  const growth = median(series.slice(-quarter)) / median(series.slice(-2 * quarter, -quarter))
  const verdict = growth <= LEVEL ? 'levels off' : 'is still growing'
  console.log(`The ${name} ${verdict}: the last quarter is ${growth.toFixed(2)} times the one before.`)
  if (growth > LEVEL) process.exitCode = 1
}
if (counts.wrong > 0) process.exitCode = 1
