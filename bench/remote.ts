// The job that the Redis and Postgres suites share: 64 callers at once, a freshly parsed 4 KB chat request in, a 2 KB
// response out, making the key included. Each of our entries depends on three entities.
import { hash as digest } from 'node:crypto'
import { hash } from 'ohash'
import { createCache, type Store } from 'sameworld'
import { type Contender, type Measurement, measure } from './harness.ts'
import { type ChatRequest, type ChatResponse, chatRequests, chatResponse, freshly } from './workloads.ts'

export interface Question {
  readonly tenant: string
  readonly request: ChatRequest
  readonly entities: string[]
}

type Compute = () => Promise<ChatResponse>
export type Open = (compute: Compute) => (question: Question) => Promise<unknown>

const CONCURRENCY = 64
/** The first fits every local tier. The second is read in a cycle too long for ours, so that no hit is local. */
export const WARM = 1000
export const COLD = 10_000

const bodies = chatRequests(4096, COLD)

function questions(count: number, tenants: number): (index: number) => Question {
  const request = freshly({ name: '4 KB', bodies: bodies.slice(0, count) })
  return (index) => {
    const n = index % count
    const entities = [`order:${n}`, `customer:${n % 200}`, `product:${n % 50}`]
    return { tenant: `tenant${n % tenants}`, request: request(index), entities }
  }
}

/** Peers get whichever key is faster to make here. */
async function fastestKey(): Promise<(question: Question) => string> {
  const contenders = [
    {
      name: 'SHA-256 of JSON',
      run: (q: Question) => `${q.tenant}:${digest('sha256', JSON.stringify(q.request), 'base64url')}`,
    },
    { name: 'ohash', run: (q: Question) => `${q.tenant}:${hash(q.request)}` },
  ] as const
  const { ratio = 1 } = await measure({
    name: 'keys',
    input: questions(WARM, 1),
    contenders: [...contenders],
    roundMs: 10,
  })
  return contenders[ratio >= 1 ? 0 : 1].run
}

export const keyOf = await fastestKey()

export function sameworld(store: Store): Open {
  return (compute) => {
    const cache = createCache({ store, authorize: () => true })
    const chat = cache.derived('chat', {
      versions: { release: 1 },
      compute(_: ChatRequest, run) {
        run.dependsOn(...(run.context as string[]))
        return compute()
      },
    })
    return ({ tenant, request, entities }) => chat({ tenant, context: entities }, request)
  }
}

export interface Job {
  readonly name: string
  readonly entries: number
  readonly tenants?: number
  readonly target?: number
  /** Ours first. */
  readonly caches: Record<string, Open>
}

/** Fills each cache, then times hits. A cache that computes while it is timed fails the benchmark. */
export async function hits({ name, entries, tenants = 1, target, caches }: Job): Promise<Measurement> {
  const input = questions(entries, tenants)
  const contenders: Contender<Question>[] = []
  for (const [cacheName, open] of Object.entries(caches)) {
    let filled = false
    const run = open(async () => {
      if (filled) throw new Error(`${cacheName} missed in '${name}'`)
      return chatResponse()
    })
    // The second pass is all hits, and lets the compiler see that path before it is timed.
    for (const _ of ['fill', 'warm up']) {
      for (let from = 0; from < entries; from += 50) {
        await Promise.all(Array.from({ length: 50 }, (_, offset) => run(input(from + offset))))
      }
      filled = true
    }
    contenders.push({ name: cacheName, run })
  }
  return measure({ name, input, contenders, target, concurrency: CONCURRENCY, batch: 512, rounds: 11, roundMs: 80 })
}
