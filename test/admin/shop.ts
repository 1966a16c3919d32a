import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createCache, incomplete } from 'sameworld'
import { onTestFinished } from 'vitest'

export const acme = { tenant: 'acme', principal: 'ann' }
export const globex = { tenant: 'globex', principal: 'gus' }
export const DAY = 86_400_000

/** A pipeline with every layer: a decision over a summary over a search over an artifact. */
export function shop({ prompt = 'p1', corpus = 'c1', ...options }: any = {}) {
  const cache = createCache<any>({ authorize: () => true, ...options })
  const computed: string[] = []
  const search = cache.retrieval('search', {
    versions: { corpus, ranker: 'bm25', code: 1 },
    async compute({ ref }: any, run) {
      computed.push('search')
      return [{ tenant: run.caller.tenant, text: Buffer.from(await cache.raw.get(run, ref)).toString() }]
    },
  })
  const summarize = cache.derived('summarize', {
    versions: { prompt, code: 1 },
    async compute({ order, ref }: any, run) {
      computed.push('summarize')
      run.dependsOn(`order:${order}`)
      run.cost({ usd: 0.01 })
      return `order ${order}: ${(await search(run, { ref }))[0].text}`
    },
  })
  const refund = cache.decision('refund', {
    versions: { code: 1 },
    live: () => ({ policy: 'v7', environment: null, approval: null }),
    recheck: () => true,
    compute: async (input: any, run) => ({ approve: true, because: await summarize(run, input) }),
  })
  const echo = cache.derived('echo', { versions: { code: 1 }, compute: (input: any) => input })
  const brief = cache.derived('brief', { versions: { code: 1 }, ttl: '1h', compute: (input: any) => input })
  const inbox = cache.derived('inbox', {
    versions: { prompt, code: 1 },
    varyBy: ['principal'],
    compute: (input: any) => input,
  })
  const flaky = cache.derived('flaky', { versions: { code: 1 }, compute: (_: any) => incomplete({ source: 'index' }) })
  const rates = cache.derived('rates', { versions: { code: 1 }, shared: 'public', compute: (input: any) => input })

  async function fill(caller: any, text = 'returns within 30 days') {
    const ref = await cache.raw.put(caller, text, { source: 'terms.txt' })
    const input = { order: 42, ref }
    const decision = await refund.lookup(caller, input)
    const summary = await summarize.lookup(caller, input)
    await flaky.lookup(caller, 'q')
    return { ref, input, decision, summary }
  }
  return { cache, computed, search, summarize, refund, echo, brief, inbox, flaky, rates, fill }
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list: T[] = []
  for await (const item of items) list.push(item)
  return list
}

export const bytesOf = async (chunks: AsyncIterable<Uint8Array>) => Buffer.concat(await all(chunks))

export function scratch(): string {
  const dir = mkdtempSync(join(tmpdir(), 'sameworld-admin-'))
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }))
  return dir
}

export function filesIn(dir: string): Map<string, Buffer> {
  const files = readdirSync(dir, { recursive: true, withFileTypes: true }).filter((file) => file.isFile())
  return new Map(files.map(({ parentPath, name }) => [join(parentPath, name), readFileSync(join(parentPath, name))]))
}

/** Every byte that a store holds, by role, scope and name. Leases come and go on their own. */
export async function contentsOf({ entries, artifacts, authority }: any) {
  const contents = new Map<string, Buffer>()
  for (const scope of await all<string>(authority.scopes())) {
    contents.set(`secret ${scope}`, Buffer.from((await authority.secret(scope)).secret))
    for (const [role, store] of Object.entries({ entries, artifacts, authority })) {
      for (const { name } of await all<any>(store.list(scope, ''))) {
        if (!name.startsWith('l/')) contents.set(`${role} ${scope} ${name}`, Buffer.from(await store.get(scope, name)))
      }
    }
  }
  return contents
}

/** Writes what `contentsOf` calls `place`. Without bytes, deletes it. */
export async function overwrite(store: any, place: string, bytes?: Uint8Array) {
  const [role, scope, name] = place.split(' ')
  if (role === 'authority') return store.authority.swap(scope, name, await store.authority.get(scope, name), bytes)
  await store[role].delete(scope, name)
  if (bytes === undefined) return
  if (role === 'artifacts') await store.artifacts.put(scope, name, bytes)
  else await store.entries.set(scope, name, { bytes: () => bytes, size: bytes.length, cost: 1 })
}

export function flipped(bytes: Uint8Array, at: number, bits = 1): Buffer {
  const copy = Buffer.from(bytes)
  copy[at] ^= bits
  return copy
}

export function gate() {
  let open: () => void = () => {}
  const opened = new Promise<void>((resolve) => {
    open = resolve
  })
  return { open, opened }
}
