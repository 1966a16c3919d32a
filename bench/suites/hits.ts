// Hits in memory: a tenant and a freshly parsed chat request in, a 2 KB response out, making the key included.
import { hash as digest } from 'node:crypto'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { createCache as createCacheManager } from 'cache-manager'
import { LRUCache } from 'lru-cache'
import { hash, serialize } from 'ohash'
import { createCache } from 'sameworld'
import { type Contender, type Measurement, measure, report } from '../harness.ts'
import { type ChatRequest, type ChatResponse, chatResponse, freshly, type Workload, workloads } from '../workloads.ts'

type KeyOf = (request: ChatRequest) => string
type Compute = () => Promise<ChatResponse>
type Lookup = (request: ChatRequest) => Promise<unknown>

const caller = { tenant: 'acme', principal: 'u1' }
const MAX_ENTRIES = 10_000

const keys: Record<string, KeyOf> = {
  'raw JSON': (request) => `${caller.tenant}:${JSON.stringify(request)}`,
  'SHA-256 of JSON': (request) => `${caller.tenant}:${digest('sha256', JSON.stringify(request), 'base64')}`,
  'ohash serialize': (request) => `${caller.tenant}:${serialize(request)}`,
  ohash: (request) => `${caller.tenant}:${hash(request)}`,
}

// Each peer at its fastest: none of them copies the value that it returns.
const peers: Record<string, (keyOf: KeyOf, compute: Compute) => Lookup> = {
  'lru-cache'(keyOf, compute) {
    const cache = new LRUCache<string, ChatResponse>({ max: MAX_ENTRIES, fetchMethod: compute })
    return (request) => cache.fetch(keyOf(request))
  },
  'cache-manager'(keyOf, compute) {
    const cache = createCacheManager()
    return (request) => cache.wrap(keyOf(request), compute)
  },
  bentocache(keyOf, compute) {
    const memory = bentostore().useL1Layer(memoryDriver({ maxItems: MAX_ENTRIES, serialize: false }))
    const cache = new BentoCache({ default: 'memory', stores: { memory }, ttl: '1h' })
    return (request) => cache.getOrSet({ key: keyOf(request), factory: compute })
  },
}

function ours(compute: Compute): Lookup {
  const cache = createCache({ authorize: ({ tenant }) => tenant === 'acme' })
  const chat = cache.derived('chat', { versions: { release: 1 }, compute: (_: ChatRequest) => compute() })
  return (request) => chat(caller, request)
}

/** A cache that holds the whole workload, and fails the benchmark if it computes again. */
async function filled(name: string, workload: Workload, open: (compute: Compute) => Lookup) {
  let computed = 0
  const run = open(async () => {
    if (computed === workload.bodies.length) throw new Error(`${name} missed on ${workload.name}`)
    return chatResponse(computed++)
  })
  for (const body of workload.bodies) await run(JSON.parse(body))
  return { name, run } satisfies Contender<ChatRequest>
}

async function compare(workload: Workload, target: number): Promise<Measurement> {
  const input = freshly(workload)
  const contenders = [await filled('sameworld', workload, ours)]
  const chosen: string[] = []
  for (const [name, open] of Object.entries(peers)) {
    const variants: typeof contenders = []
    for (const [keyName, keyOf] of Object.entries(keys)) {
      variants.push(await filled(keyName, workload, (compute) => open(keyOf, compute)))
    }
    const { rates } = await measure({ name, input, contenders: variants, rounds: 3, roundMs: 15, batch: 20 })
    const speeds = rates.map((rate) => rate.perSecond)
    const best = variants[speeds.indexOf(Math.max(...speeds))] as (typeof variants)[number]
    contenders.push({ name, run: best.run })
    chosen.push(`${name}: ${best.name}`)
  }
  console.log(`Fastest keys, ${workload.name}. ${chosen.join('; ')}`)
  const warmUp = 20 * workload.bodies.length
  return measure({ name: workload.name, input, contenders, target, batch: 20, warmUp, rounds: 21, roundMs: 25 })
}

report('Hits in memory', [
  await compare(workloads.small(), 1),
  await compare(workloads.medium(), 4),
  await compare(workloads.large(), 4),
  await compare(workloads.templated(), 2),
  await compare(workloads.growing(), 2),
  await compare(workloads.nonLatin(), 2),
])
