// Hits through `sameworld serve` with its default settings, beside a node:http server that sends the same reply.
import { execFile } from 'node:child_process'
import { closeSync, existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { FROM_SOURCE, serveFlags, startServer } from '../../test/gateway/process.ts'
import { median, report } from '../harness.ts'

const ROUNDS = 5
const text = 'The quick brown fox jumps over the lazy dog. '.repeat(91)
const choices = [{ index: 0, message: { role: 'assistant', content: text }, finish_reason: 'stop' }]
const reply = JSON.stringify({ model: 'gpt-4o', choices, usage: { prompt_tokens: 1000, completion_tokens: 1000 } })
const request = JSON.stringify({ model: 'gpt-4o', messages: [{ role: 'user', content: text }] })
const headers = { 'content-type': 'application/json', authorization: 'Bearer sk-bench' }

// It is the gateway's upstream as well, so its list of models takes one key only.
const FIXED = `
  const reply = Buffer.from(${JSON.stringify(reply)})
  const server = require('node:http').createServer((request, response) => {
    const status = request.method === 'GET' && request.headers.authorization !== '${headers.authorization}' ? 401 : 200
    request.resume().on('end', () => {
      response.writeHead(status, { 'content-type': 'application/json', 'content-length': reply.length }).end(reply)
    })
  })
  server.listen(0, '127.0.0.1', () => console.error('http://127.0.0.1:' + server.address().port))`

const folder = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
const script = join(folder, 'post.lua')
writeFileSync(script, `wrk.method = 'POST'\nwrk.body = [==[${request}]==]\n`)

/** Linux counts a process's time in hundredths of a second. */
function cpuSecondsOf(pid: number): number {
  const fields = existsSync('/proc') ? readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') : []
  return (Number(fields?.[11]) + Number(fields?.[12])) / 100
}

/** By wrk: a generator in JavaScript is slower than the fixed server, which would flatter the ratio. */
async function load({ url, pid }: { url: string; pid: number }) {
  const cpuBefore = cpuSecondsOf(pid)
  const sent = Object.entries(headers).flatMap(([name, value]) => ['-H', `${name}: ${value}`])
  const { stdout } = await promisify(execFile)('wrk', [
    '-t1',
    '-c64',
    '-d2s',
    '--timeout',
    '10s',
    '-s',
    script,
    ...sent,
    url,
  ]).catch((cause) => Promise.reject(new Error('This benchmark needs wrk on the PATH.', { cause })))
  if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout)
  return {
    '4 KB request, 4 KB reply': Number(/Requests\/sec:\s+(\S+)/.exec(stdout)?.[1]),
    // Time that a server spent waiting for the generator, or for a core, is not in this one.
    'the same, per second of CPU': Number(/(\d+) requests in/.exec(stdout)?.[1]) / (cpuSecondsOf(pid) - cpuBefore),
  }
}

type Rates = Record<string, number>

const built = fileURLToPath(new URL('../../dist/cli.js', import.meta.url))
const command = process.env.npm_lifecycle_event === 'bench' && existsSync(built) ? [built] : FROM_SOURCE
const log = openSync(join(folder, 'log'), 'w')
const fixed = await startServer(['-e', FIXED], { ready: /\n/ })
const gateway = await startServer([...command, ...serveFlags(join(folder, 'store'), fixed.url)], { stdout: log }).catch(
  (error) => fixed.stop().then(() => Promise.reject(error)),
)
try {
  const url = `${gateway.url}/openai/v1/chat/completions`
  const lanes = [
    { name: 'sameworld serve', url, pid: gateway.pid, rounds: [] as Rates[] },
    { name: 'fixed reply', url: `${fixed.url}/v1/chat/completions`, pid: fixed.pid, rounds: [] as Rates[] },
  ]
  await (await fetch(url, { method: 'POST', headers, body: request })).text()
  for (let round = 0; round <= ROUNDS; round++) for (const lane of lanes) lane.rounds.push(await load(lane))

  const operator = { authorization: `Bearer ${/#token=(\S+)/.exec(gateway.printed)?.[1]}` }
  const stats = await fetch(`${gateway.url}/api/stats`, { headers: operator })
  const { totals } = (await stats.json()) as { totals: { calls: number; hits: number } }
  if (totals.hits !== totals.calls - 1) throw new Error(`Only ${totals.hits} of ${totals.calls} calls were hits.`)

  const rows = Object.keys(lanes[0]?.rounds[0] ?? {}).map((row) => {
    const rates = lanes.map(({ name, rounds }) => ({
      name,
      perSecond: median(rounds.slice(1).map((all) => all[row] ?? 0)),
    }))
    return { name: row, rates, ratio: (rates[0]?.perSecond ?? 0) / (rates[1]?.perSecond ?? 0), target: 0.4 }
  })
  report(
    'Gateway hits on disk(), 64 connections',
    rows.filter(({ ratio }) => ratio > 0),
  )
} finally {
  await Promise.all([gateway.stop(), fixed.stop()])
  closeSync(log)
  rmSync(folder, { recursive: true })
}
