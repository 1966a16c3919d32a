// cachedFetch: hits beside a plain wrapper over bentocache, and what a miss adds to the first byte on disk().
import { hash as digest } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { hash } from 'ohash'
import { createCache, local } from 'sameworld'
import { disk } from 'sameworld/disk'
import { cachedFetch } from 'sameworld/fetch'
import { measure, median, report } from '../harness.ts'
import { chatRequests, chatResponse, type Workload, workloads } from '../workloads.ts'

type Fetch = (url: string, init: RequestInit) => Promise<Response>

const URL = 'https://provider.invalid/v1/chat/completions'
const HEADERS = { 'content-type': 'application/json', authorization: 'Bearer sk-benchmark' }
const ANSWER = JSON.stringify(chatResponse())
const STREAM = [
  { choices: [{ index: 0, delta: { content: 'Hello' }, finish_reason: null }] },
  { choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] },
].map((chunk) => `data: ${JSON.stringify({ model: 'gpt-5.6', ...chunk })}\n\n`)

const answered = () => new Response(ANSWER, { headers: { 'content-type': 'application/json' } })

function streamed(): Response {
  const events = ReadableStream.from([...STREAM, 'data: [DONE]\n\n'].map((text) => Buffer.from(text)))
  return new Response(events, { headers: { 'content-type': 'text/event-stream' } })
}

/** What people write by hand: no tenants, no check of the answer, no invalidation. */
function overBentocache(upstream: Fetch, keyOf: (url: string, body: string) => string): Fetch {
  const memory = bentostore().useL1Layer(memoryDriver({ maxItems: 10_000, serialize: false }))
  const cache = new BentoCache({ default: 'memory', stores: { memory }, ttl: '24h' })
  return async (url, init) => {
    const factory = async () => (await upstream(url, init)).text()
    const text = await cache.getOrSet({ key: keyOf(url, init.body as string), factory })
    return new Response(text, { headers: { 'content-type': 'application/json' } })
  }
}

const wrappers: Record<string, (upstream: Fetch) => Fetch> = {
  sameworld: (fetch) => cachedFetch(createCache(), { caller: local, fetch: fetch as typeof globalThis.fetch }),
  'bentocache, stable hash': (fetch) => overBentocache(fetch, (url, body) => hash([url, JSON.parse(body)])),
  'bentocache, SHA-256 of the text': (fetch) => overBentocache(fetch, (url, body) => digest('sha256', url + body)),
}

async function hits({ name, bodies }: Workload) {
  const contenders = []
  for (const [wrapper, wrap] of Object.entries(wrappers)) {
    let calls = 0
    const fetch = wrap(async () => {
      if (++calls > bodies.length) throw new Error(`${wrapper} missed on ${name}`)
      return answered()
    })
    const run = async (body: string) => (await fetch(URL, { method: 'POST', headers: HEADERS, body })).json()
    for (const body of [...bodies, ...bodies]) await run(body)
    contenders.push({ name: wrapper, run })
  }
  // A new string each time, as from an SDK, so that no comparison can end at the pointer.
  const input = (index: number) => Buffer.from(bodies[index % bodies.length] as string).toString()
  return measure({ name, input, contenders, target: 2, rounds: 15, roundMs: 100 })
}

/** Milliseconds to the first byte of the body, one request at a time, with and without the cache in turn. */
async function firstByte(size: number, stream: boolean): Promise<string> {
  const directory = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
  const cache = createCache({ store: disk(directory) })
  const upstream = async () => (stream ? streamed() : answered())
  const lanes = [cachedFetch(cache, { caller: local, fetch: upstream }), upstream].map((fetch: Fetch) => ({
    fetch,
    times: [] as number[],
  }))
  for (const request of chatRequests(size, 500)) {
    const body = JSON.stringify({ ...JSON.parse(request), stream })
    for (const { fetch, times } of lanes) {
      const start = performance.now()
      const reader = (await fetch(URL, { method: 'POST', headers: HEADERS, body })).body?.getReader()
      await reader?.read()
      times.push(performance.now() - start)
      while ((await reader?.read())?.done === false);
      await sleep(2)
    }
  }
  await cache.close()
  rmSync(directory, { recursive: true })
  const [cached = 0, direct = 0] = lanes.map(({ times }) => median(times.slice(200)))
  const added = cached - direct
  const name = `${size / 1024} KB, ${stream ? 'stream' : 'JSON'}`
  return `| ${name} | ${added.toFixed(2)} | 1 ms ${added < 1 ? 'met' : 'MISSED'} |`
}

report('cachedFetch hits, read as JSON', [await hits(workloads.medium()), await hits(workloads.large())])

console.log("\n## Added to a miss's first byte on disk()\n\n| request | median ms | target |\n| --- | --- | --- |")
for (const size of [4096, 65_536]) for (const stream of [true, false]) console.log(await firstByte(size, stream))
