// Hits on disk(): warm ones beside the in-memory peers, and ones read from the files beside the persistent peers.
import { hash as digest } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { BentoCache, bentostore } from 'bentocache'
import { fileDriver } from 'bentocache/drivers/file'
import cacache from 'cacache'
import { LRUCache } from 'lru-cache'
import { hash } from 'ohash'
import { createCache } from 'sameworld'
import { disk } from 'sameworld/disk'
import { type Contender, measure, report } from '../harness.ts'
import { type ChatRequest, type ChatResponse, chatResponse, freshly, workloads } from '../workloads.ts'

const caller = { tenant: 'acme', principal: 'u1' }
const workload = workloads.medium()
const input = freshly(workload)
const count = workload.bodies.length
const root = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))

const sha256Key = (request: ChatRequest) => `${caller.tenant}:${digest('sha256', JSON.stringify(request), 'hex')}`
const ohashKey = (request: ChatRequest) => `${caller.tenant}:${hash(request)}`

let filling = true
let computed = 0
async function compute(): Promise<ChatResponse> {
  if (!filling) throw new Error('A cache missed')
  return chatResponse(computed++)
}

const caches: { close(): Promise<void> }[] = []
function ours(): Contender<ChatRequest> {
  const cache = createCache({ store: disk(join(root, 'ours')), authorize: ({ tenant }) => tenant === 'acme' })
  const chat = cache.derived('chat', { versions: { release: 1 }, compute: (_: ChatRequest) => compute() })
  caches.push(cache)
  return { name: 'sameworld', run: (request) => chat(caller, request) }
}

/** Takes a new cache for each pass over the requests, so that no hit comes from the local tier. Opening is timed too. */
function oursCold(): Contender<ChatRequest> {
  let current: Contender<ChatRequest>
  let calls = 0
  return {
    name: 'sameworld',
    run(request) {
      if (calls++ % count === 0) {
        // Or the heap would only ever grow, which no real process's does.
        if (calls > 1) void caches.pop()?.close()
        current = ours()
      }
      return current.run(request)
    },
  }
}

// The fastest of the peers in hits.ts, with each of the keys that may be its fastest at this size.
function lru(name: string, keyOf: (request: ChatRequest) => string): Contender<ChatRequest> {
  const cache = new LRUCache<string, ChatResponse>({ max: count, fetchMethod: compute })
  return { name: `lru-cache, ${name}`, run: (request) => cache.fetch(keyOf(request)) }
}

const files = bentostore().useL2Layer(fileDriver({ directory: join(root, 'bentocache'), pruneInterval: false }))
const bento = new BentoCache({ default: 'files', stores: { files }, ttl: '1h' })

async function throughCacache(request: ChatRequest): Promise<unknown> {
  const [dir, key] = [join(root, 'cacache'), sha256Key(request)]
  if (filling) return cacache.put(dir, key, JSON.stringify(await compute()))
  return JSON.parse((await cacache.get(dir, key)).data.toString())
}

const warm = [ours(), lru('ohash', ohashKey), lru('SHA-256', sha256Key), lru('raw JSON', JSON.stringify)]
const persistent: Contender<ChatRequest>[] = [
  { name: 'bentocache file', run: (request) => bento.getOrSet({ key: sha256Key(request), factory: compute }) },
  { name: 'cacache', run: throughCacache },
]
for (const { run } of [...warm, ...persistent]) for (let index = 0; index < count; index++) await run(input(index))
filling = false

const job = { name: '4 KB', input, rounds: 11 }
report('Warm hits on disk()', [await measure({ ...job, contenders: warm, target: 2, warmUp: 20 * count })])
report('Hits read from disk', [
  await measure({ ...job, contenders: [oursCold(), ...persistent], target: 4, warmUp: 5 * count, roundMs: 250 }),
])

await Promise.all([...caches.map((cache) => cache.close()), bento.disconnectAll()])
rmSync(root, { recursive: true })
