import { incomplete } from 'sameworld'

export const HOSTILE = `<img src=x onerror="window.ran=1"></pre></script><script>window.ran=1</script>\u202e&amp;#?/%`

/** A support desk with every layer. `wait` stands for the time that a model takes. */
export function desk(cache: any, wait = (_milliseconds: number) => {}) {
  const versions = { code: 1 }
  const spend = (run: any, usd: number, milliseconds: number) => {
    run.cost({ usd })
    wait(milliseconds)
  }
  const rates = cache.derived('exchange-rates', { versions, shared: 'published daily', compute: () => ({ eur: 0.92 }) })
  const search = cache.retrieval('find-terms', {
    versions: { ...versions, corpus: '2027-01', ranker: 'bm25' },
    async compute({ terms }: any, run: any) {
      spend(run, 0.0004, 120)
      return [{ tenant: run.caller.tenant, text: Buffer.from(await cache.raw.get(run, terms)).toString() }]
    },
  })
  const summarizer = (prompt: string) =>
    cache.derived('summarize-order', {
      versions: { ...versions, model: 'large-1', prompt, params: { effort: 'low' } },
      economics: { staleRate: 0.01, staleCost: 0.5 },
      async compute({ order, terms }: any, run: any) {
        run.dependsOn(`order:${order}`)
        spend(run, 0.045, 2400)
        const [chunk] = await search(run, { query: 'returns', terms })
        return `Order ${order} arrived damaged. ${chunk.text}`
      },
    })
  const summarize = summarizer('Summarize the order.')
  const refund = cache.decision('approve-refund', {
    versions,
    live: () => ({ policy: 'refunds-v7', environment: 'production', approval: null }),
    recheck: () => true,
    async compute(input: any, run: any) {
      spend(run, 0.02, 1500)
      run.evidence({ ticket: 7000 + input.order })
      await rates(run, 'today')
      await search(run, { query: 'returns', terms: input.terms })
      return { approve: input.order % 3 > 0, because: await summarize(run, input) }
    },
  })
  const stock = cache.derived('check-stock', {
    versions,
    ttl: '6h',
    economics: { staleRate: 0.08, staleCost: 2 },
    compute(sku: string, run: any) {
      spend(run, 0.006, 300)
      return { sku, left: 4 }
    },
  })
  const embed = cache.derived('embed', { versions, compute: ({ page }: any) => Float32Array.of(page, 1) })
  const index = cache.derived('index-manual', {
    versions,
    async compute({ pages }: any, run: any) {
      for (let page = 0; page < pages; page++) await embed(run, { page })
      return pages
    },
  })
  const track = cache.derived('track-parcel', { versions, compute: () => incomplete({ source: 'carrier' }) })
  const termsOf = (caller: any) =>
    cache.raw.put(caller, `${caller.tenant} takes returns for 30 days.`, {
      source: 'terms.md',
      mediaType: 'text/markdown',
    })
  return { rates, summarizer, summarize, refund, stock, index, track, termsOf }
}

/** Markup and very long text, in every place that a task can put text. */
export async function storeHostile(cache: any) {
  const caller = { tenant: HOSTILE, [HOSTILE]: HOSTILE }
  const long = HOSTILE + 'W'.repeat(400_000)
  const versions = { code: 1, [HOSTILE]: '<b>v</b>' }
  const inner = cache.derived(`${HOSTILE}${'n'.repeat(100)}`, {
    versions,
    async compute(_: any, run: any) {
      run.dependsOn(HOSTILE, 'e'.repeat(1000))
      run.evidence(long.slice(0, 5000))
      await cache.raw.get(run, await cache.raw.put(caller, 'x', { source: HOSTILE }))
      return long
    },
  })
  const outer = cache.decision(HOSTILE, {
    versions,
    varyBy: [HOSTILE],
    live: () => ({ policy: HOSTILE, environment: null, approval: null }),
    recheck: () => true,
    compute: async (input: any, run: any) => ({ [HOSTILE]: await inner(run, input) }),
  })
  const thrower = cache.derived('thrower', { versions, compute: () => Promise.reject(new Error(long.slice(0, 9000))) })
  await thrower(caller, HOSTILE).catch(() => {})
  return outer.lookup(caller, long)
}

/** A chat request through a gateway. */
export async function ask(url: string, key: string, task: string, question: string, more: any = {}) {
  const { model = 'gpt-4o', system = 'Be brief.' } = more
  const messages = [
    { role: 'system', content: system },
    { role: 'user', content: question },
  ]
  const response = await fetch(`${url}/openai/v1/chat/completions`, {
    method: 'POST',
    headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json', 'sameworld-task': task },
    body: JSON.stringify({ model, messages }),
  })
  const text = await response.text()
  if (!response.ok) throw new Error(text)
  return { key: response.headers.get('sameworld-key'), status: response.headers.get('cache-status'), text }
}

/** Long enough for a provider to cache, but it starts with the time. */
export const stampedPrompt = (nth: number) =>
  `It is ${new Date(nth * 1000).toISOString()}. ${'Answer from the warehouse manual, and be brief. '.repeat(250)}`

/** Every upstream is the mock, so that no request can reach a provider. */
export const upstreamsAt = (url: string, key?: string) =>
  Object.fromEntries(['openai', 'anthropic', 'gemini'].map((name) => [name, { url, key }]))
