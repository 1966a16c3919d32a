// Everything but the plain hit, on memory(), beside bentocache: of the in-memory peers, the one that also has tags.
import { existsSync, readFileSync } from 'node:fs'
import { BentoCache, bentostore } from 'bentocache'
import { memoryDriver } from 'bentocache/drivers/memory'
import { serialize } from 'ohash'
import { createCache, memory } from 'sameworld'
import { dataPath } from '../../test/support/needs.ts'
import { type Contender, type Measurement, measure, report } from '../harness.ts'
import { type ChatRequest, chatRequests, chatResponse, freshly, prose, seeded, workloads } from '../workloads.ts'

const caller = { tenant: 'acme' }
const keyOf = (input: unknown, tenant = caller.tenant) => `${tenant}:${serialize(input)}`
const respond = async (_: unknown) => chatResponse()

/** Our cache and the peer. Unless `copies`, the peer hands every caller the same object, which is its fastest mode. */
function pair(copies = false, maxItems = 10_000) {
  const layer = bentostore().useL1Layer(memoryDriver({ maxItems, serialize: copies }))
  const bento = new BentoCache({ default: 'memory', stores: { memory: layer }, ttl: '1h' })
  return {
    cache: createCache({ store: memory({ maxBytes: Math.max(maxItems * 8192, 2 ** 28) }), authorize: () => true }),
    bento,
  }
}

type Run<I> = Contender<I>['run']
type Job<I> = { input(index: number): I; distinct?: number; target?: number; batch?: number; warmUp?: number }

/** Fills both with the job's `distinct` inputs, then times them. */
async function race<I>(name: string, { distinct = 0, ...job }: Job<I>, ours: Run<I>, peer: Run<I>) {
  for (let index = 0; index < distinct; index++) await Promise.all([ours(job.input(index)), peer(job.input(index))])
  const contenders = [
    { name: 'sameworld', run: ours },
    { name: 'bentocache', run: peer },
  ]
  const warmUp = Math.min(Math.max(5 * distinct, 200), 300_000)
  // Rounds are long enough to hold several collections of garbage.
  return measure({ name, contenders, batch: 20, warmUp, rounds: 11, roundMs: 150, ...job })
}

function miss(size: number, label: string, copies: boolean): Promise<Measurement> {
  const { cache, bento } = pair(copies)
  const chat = cache.derived('chat', { compute: respond })
  const parsed = freshly({ name: label, bodies: chatRequests(size, 50) })
  let serial = 0
  const input = (index: number) => ({ ...parsed(index), seed: serial++ })
  return race(
    `miss, ${label}${copies ? '' : ', peer not copying'}`,
    // Filled until both evict, as in a process that has run for a while.
    { input, distinct: Math.ceil(2 ** 28 / (size + 8192)), warmUp: 0, ...(size >= 4096 && { target: 1 }) },
    (request) => chat(caller, request),
    (request) => bento.getOrSet({ key: keyOf(request), factory: respond }),
  )
}

function hit(name: string, bodies: string[], tenants = 1): Promise<Measurement> {
  const distinct = bodies.length
  const { cache, bento } = pair(false, distinct)
  const compute = async (_: ChatRequest) => 'an answer'
  const chat = cache.derived('chat', { compute })
  const parsed = freshly({ name, bodies })
  return race(
    name,
    { input: (index) => ({ tenant: `t${(index % distinct) % tenants}`, request: parsed(index) }), distinct, target: 2 },
    ({ tenant, request }) => chat({ tenant }, request),
    ({ tenant, request }) => bento.getOrSet({ key: keyOf(request, tenant), factory: () => compute(request) }),
  )
}

function batch(): Promise<Measurement> {
  const { cache, bento } = pair(true)
  const random = seeded(1)
  const vector = () => Array.from({ length: 1536 }, random)
  const embed = cache.derived('embed', { computeMany: (texts: string[]) => texts.map(vector) })
  const bodies = Array.from({ length: 10 }, () => JSON.stringify(Array.from({ length: 64 }, () => prose(random, 500))))
  return race<string[]>(
    'batch of 64 embeddings, hits',
    { input: (index) => JSON.parse(bodies[index % 10] as string), distinct: 10, target: 2, batch: 2 },
    (texts) => embed.many(caller, texts),
    (texts) => Promise.all(texts.map((text) => bento.getOrSet({ key: keyOf(text), factory: vector }))),
  )
}

function stream(): Promise<Measurement> {
  const { cache, bento } = pair(true)
  const chunks = () => Array.from({ length: 200 }, (_, index) => ({ index, delta: { content: `word ${index}` } }))
  async function* each<T>(items: T[] | Promise<T[]>) {
    for (const item of await items) yield item
  }
  const chat = cache.stream('chat', { compute: (_: ChatRequest) => each(chunks()), complete: () => true })
  const drain = async (source: AsyncIterable<unknown>) => {
    for await (const _ of source);
  }
  return race(
    'stream of 200 chunks, hit',
    { input: freshly({ name: '', bodies: chatRequests(4096, 50) }), distinct: 50, target: 2 },
    (request) => drain(chat(caller, request)),
    (request) => drain(each(bento.getOrSet({ key: keyOf(request), factory: chunks }))),
  )
}

const TAGS = ['order:1', 'customer:2', 'policy:3']

async function overThreeTasks(): Promise<Measurement[]> {
  const { cache, bento } = pair()
  const steps = TAGS.map((tag) =>
    cache.derived(tag, {
      compute(_: number, run) {
        run.dependsOn(tag)
        return tag
      },
    }),
  )
  const parent = cache.derived('parent', {
    compute: (_: ChatRequest, run) => Promise.all(steps.map((step) => step(run, 1))).then(respond),
  })
  const live = async (_: ChatRequest) => ({ policy: 7, environment: 'production', approval: null })
  const decide = cache.decision('decide', {
    versions: { code: 1 },
    live,
    compute: (_, run) => Promise.all(steps.map((step) => step(run, 1))).then(respond),
    recheck: () => true,
  })
  const tagged = (key: unknown) => bento.getOrSet({ key: keyOf(key), tags: TAGS, factory: respond })
  const job = { input: freshly(workloads.medium()), distinct: 1000, target: 2 }
  return [
    await race<ChatRequest>('hit over 3 nested tasks, or 3 tags', job, (request) => parent(caller, request), tagged),
    await race<ChatRequest>(
      'decision hit, or policy in the key and 3 tags',
      job,
      (request) => decide(caller, request),
      async (request) => tagged([await live(request), request]),
    ),
    await race(
      'invalidate an entity, or a tag',
      { input: (index) => `order:${100 + (index % 1000)}`, target: 2 },
      (entity) => cache.invalidate(caller, { entity }),
      (tag) => bento.deleteByTag({ tags: [tag] }),
    ),
  ]
}

const results: Measurement[] = []
for (const [size, label] of [
  [300, '300 B'],
  [4096, '4 KB'],
  [65_536, '64 KB'],
  [655_360, '640 KB'],
] as const) {
  results.push(await miss(size, label, true), await miss(size, label, false))
}
results.push(await hit('hit, 640 KB', chatRequests(655_360, 30)))
results.push(await hit('hit, 300 B, 100,000 entries', chatRequests(300, 100_000)))
results.push(await hit('hit, 4 KB, 10,000 tenants', chatRequests(4096, 10_000), 10_000))
const recorded = dataPath('exchanges/recorded.jsonl')
if (existsSync(recorded)) {
  const rows = readFileSync(recorded, 'utf8').trim().split('\n')
  const bodies = rows.map((row) => JSON.parse(row).request.body).filter((body) => body?.startsWith('{'))
  results.push(await hit('hit, recorded requests', bodies))
}
results.push(await batch(), await stream(), ...(await overThreeTasks()))
report('The engine on memory()', results)
