import { inspect } from 'node:util'
import { metrics, SpanStatusCode } from '@opentelemetry/api'
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base'
import { absent, createCache, incomplete, memory } from 'sameworld'
import { cachedFetch } from 'sameworld/fetch'
import { otel } from 'sameworld/otel'
import { prometheus } from 'sameworld/prometheus'
import { expect, it, onTestFinished, vi } from 'vitest'
import { z } from 'zod'
import { acme, bytesOf, globex, shop } from '../admin/shop.ts'

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

function watch(cache, options = {}) {
  const exporter = new InMemorySpanExporter()
  const reader = new Reader()
  const tracerProvider = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] })
  const scraped = prometheus(options)
  cache.on(otel({ tracerProvider, meterProvider: new MeterProvider({ readers: [reader] }), ...options }))
  cache.on(scraped.listener)
  const collected = async () => (await reader.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics)
  const points = async (name) =>
    (await collected()).find(({ descriptor }) => descriptor.name === name)?.dataPoints ?? []
  const samples = (name) =>
    scraped
      .text()
      .split('\n')
      .filter((line) => line.startsWith(`${name}{`))
  const total = (values) => values.reduce((sum, value) => sum + value, 0)
  /** The same figure from both. */
  const sums = async (name, suffix) => [
    total((await points(`sameworld.${name}`)).map(({ value }) => value)),
    total(samples(`sameworld_${name}_${suffix}`).map((line) => Number(line.split(' ').at(-1)))),
  ]
  return { scraped, spans: () => exporter.getFinishedSpans(), collected, points, samples, sums }
}

const prefixEvent = { type: 'prefix', tenant: 'acme', task: 'chat', provider: 'anthropic', model: 'm' } as const

it('reports outcome, reason and latency under the tenant', async () => {
  const store = memory()
  await shop({ store }).inbox(acme, 'q')
  const { cache, inbox } = shop({ store, prompt: 'p2' })
  const { spans, samples, points } = watch(cache)
  await inbox(acme, 'q')
  await inbox(acme, 'q')
  await cache
    .derived('fails', { compute: () => Promise.reject(new Error('no')) })(acme, 1)
    .catch(() => {})

  const site = 'tenant="acme",task="inbox"'
  expect(samples('sameworld_lookups_total').slice(0, 2)).toEqual([
    `sameworld_lookups_total{${site},layer="derived",cache="miss",state="found",reason="version_changed",nested="false"} 1`,
    `sameworld_lookups_total{${site},layer="derived",cache="hit",state="found",reason="none",nested="false"} 1`,
  ])
  expect(samples('sameworld_lookup_duration_seconds_count')).toContain(
    `sameworld_lookup_duration_seconds_count{${site},cache="hit"} 1`,
  )
  expect(await points('sameworld.lookup_duration')).toHaveLength(3)
  expect(spans()).toMatchObject([
    { name: 'sameworld.lookup', attributes: { 'sameworld.tenant': 'acme', 'sameworld.changed': ['prompt'] } },
    { attributes: { 'sameworld.cache': 'hit' }, status: { code: SpanStatusCode.UNSET } },
    { attributes: { 'sameworld.reason': 'threw' }, status: { code: SpanStatusCode.ERROR } },
  ])
})

it('fills cumulative buckets, each bound included', () => {
  const { listener, text } = prometheus()
  for (const durationMs of [1, 1.5, 100_000]) {
    listener({
      type: 'lookup',
      tenant: 't',
      task: 'a',
      key: 'k',
      layer: 'derived',
      cache: 'miss',
      state: 'found',
      spentUsd: 0,
      durationMs,
    } as any)
  }
  const upTo = (bound) => text().match(new RegExp(`le="${bound}"} (\\d+)`))?.[1]
  expect(['0.0001', '0.001', '0.005', '60', '\\+Inf'].map(upTo)).toEqual(['0', '1', '2', '2', '3'])
})

it.each([
  ['on', { spent: 3 + 2, saved: 3 + 1, would_save: 0 }],
  ['observe', { spent: 9, saved: 0, would_save: 3 + 1 }],
])('counts each dollar once through nested tasks, in mode %s', async (mode, expected) => {
  const { cache } = shop({ mode })
  const { sums } = watch(cache)
  const child = cache.derived('child', { compute: (_, run) => run.cost({ usd: 1 }) ?? 1 })
  const parent = cache.derived('parent', { compute: (_, run) => run.cost({ usd: 2 }) ?? child(run, 0) })
  for (const input of ['a', 'a', 'b']) await parent(acme, input)
  for (const [name, usd] of Object.entries(expected)) expect(await sums(name, 'usd_total')).toEqual([usd, usd])
  expect((await cache.stats(acme)).totals).toMatchObject({ spentUsd: expected.spent, savedUsd: expected.saved })
})

it("keeps the provider's prefix cache apart from hits, and lets it lose money", () => {
  const { listener, text } = prometheus()
  listener({ ...prefixEvent, inputTokens: 1000, readTokens: 0, writtenTokens: 900, savedUsd: -0.5 })
  expect(text()).toContain('# TYPE sameworld_prefix_saved_usd gauge')
  expect(text()).toMatch(/kind="written"} 900\n.*kind="uncached"} 100\n[\s\S]*provider="anthropic"} -0.5\n$/)
  expect(text()).not.toContain('sameworld_saved')
})

it('bounds its series however many tenants and tasks come, and loses no count', async () => {
  const { cache } = shop({ authorize: ({ tenant }) => !tenant.startsWith('stranger') })
  const { samples, points, sums } = watch(cache, { maxSites: 3 })
  const call = (tenant, task) => cache.derived(task, { compute: () => 1 }).lookup({ tenant }, 1)
  for (let n = 0; n < 100; n++) await call(`stranger${n}`, `s${n}`)
  for (let n = 0; n < 100; n++) await call(`tenant${n}`, `t${n}`)
  expect(samples('sameworld_lookups_total')).toHaveLength(1 + 3 + 3 + 1)
  expect(samples('sameworld_lookups_total').join()).toContain('tenant="tenant0",task="t0"')
  expect(await points('sameworld.lookups')).toHaveLength(8)
  expect(await sums('lookups', 'total')).toEqual([200, 200])
})

it('keeps a name inside its label, drops it on erasure, and can be bound to one tenant', async () => {
  const { cache, echo } = shop()
  const { samples, scraped } = watch(cache)
  const own = prometheus()
  cache.on(own.listener, { tenant: 'globex' })
  const tenant = 'a"} 1\nforged{b="\\'
  await echo({ tenant }, 1)
  await echo(globex, 1)
  expect(samples('sameworld_lookups_total')[0]).toContain('{tenant="a\\"} 1\\nforged{b=\\"\\\\",task="echo"')
  expect(own.text()).toContain('globex')
  expect(own.text()).not.toContain('forged')
  await cache.admin.erase(tenant)
  expect(scraped.text()).not.toContain('forged')
  expect(scraped.text()).toContain('sameworld_erasures_total 1\n')
})

it('uses a global provider that is set after the listener was made', async () => {
  const { cache, echo } = shop()
  cache.on(otel())
  await echo(acme, 1)
  const reader = new Reader()
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }))
  onTestFinished(() => metrics.disable())
  await echo(acme, 1)
  const [scope] = (await reader.collect()).resourceMetrics.scopeMetrics
  expect(scope.metrics.map(({ descriptor }) => descriptor.name)).toContain('sameworld.lookups')
  expect(() => otel({ maxSite: 1 } as any)).toThrow(/Did you mean 'maxSites'/)
})

it('lets no input, value or secret reach an event, span, metric or log', async () => {
  const logs: unknown[] = []
  for (const level of ['log', 'info', 'warn', 'error', 'debug'] as const) {
    const spy = vi.spyOn(console, level).mockImplementation((...given) => void logs.push(given))
    onTestFinished(() => spy.mockRestore())
  }
  const secret = (what) => `CANARY-${what}`
  const store = memory()
  let isDown = false
  const entries = {
    ...store.entries,
    get: (...at) => (isDown ? Promise.reject(new Error('down')) : store.entries.get(...at)),
  }
  const { cache, fill, inbox } = shop({
    store: { ...store, entries },
    masterKey: secret('master'),
    prompt: secret('prompt'),
  })
  const events: any[] = []
  cache.on((event) => events.push(event))
  const { spans, collected, scraped } = watch(cache)
  const caller = { tenant: 'acme', principal: secret('principal'), context: { token: secret('context') } }
  const input = { question: secret('input') }
  class Opaque {
    text = secret('instance')
  }
  const results = {
    value: () => secret('value'),
    throws: () => Promise.reject(new Error(secret('error'))),
    absent: () => absent({ source: 'orders' }),
    partial: () => incomplete({ source: 'index', value: secret('part') }),
    unstorable: () => ({ inner: new Opaque() }),
    empty: () => null,
  }
  const tasks = [
    inbox,
    ...Object.entries(results).map(([name, compute]) => cache.derived(name, { compute: compute as any, audit: 1 })),
    cache.derived('stale', { ttl: 1, staleFor: '1h', compute: results.value }),
    cache.derived('typed', { output: z.object({ n: z.number() }), compute: () => ({ n: secret('invalid') }) as any }),
    cache.retrieval('foreign', {
      versions: { corpus: 1, ranker: 1 },
      compute: () => [{ tenant: secret('other'), text: secret('chunk') }],
    }),
  ]
  const answer = {
    model: 'gpt-4o',
    choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content: secret('answer') } }],
    usage: { prompt_tokens: 2000, completion_tokens: 1, prompt_tokens_details: { cached_tokens: 1024 } },
  }
  const chat = cachedFetch(cache, { caller, fetch: async () => Response.json(answer) })
  for (const down of [false, false, true]) {
    isDown = down
    await fill(caller, secret('artifact'))
    for (const task of tasks) await task.lookup(caller, down ? [input] : input).catch(() => {})
    await inbox.lookup(caller, { [secret('field')]: () => {} }).catch(() => {})
    const body = JSON.stringify({ model: 'gpt-4o', messages: [{ role: 'user', content: secret('message') }] })
    const headers = { authorization: `Bearer ${secret('api-key')}`, 'content-type': 'application/json' }
    await (await chat('http://127.0.0.1/v1/chat/completions', { method: 'POST', headers, body })).text()
    await cache.invalidate(caller, { entity: 'order:42' })
  }
  isDown = false
  await bytesOf(cache.admin.export('acme', { key: secret('export') }))
  const text = scraped.text()
  await cache.admin.erase('acme')
  await cache.close()

  expect([...new Set(events.map(({ type }) => type))]).toEqual(
    expect.arrayContaining([
      'lookup',
      'artifact',
      'audit',
      'warning',
      'foreign_chunk',
      'invalidate',
      'store_error',
      'prefix',
      'erase',
    ]),
  )
  expect(logs).not.toEqual([])
  const shown = spans().map(({ name, attributes, status, events }) => ({ name, attributes, status, events }))
  const everything = inspect([events, shown, await collected(), text, logs], {
    depth: null,
    maxArrayLength: null,
    maxStringLength: null,
  })
  expect(everything.match(/CANARY-[\w-]+/g)).toBeNull()
  expect(new Set(shown.map(({ attributes }) => attributes['sameworld.tenant']))).toEqual(new Set(['acme']))
})

it('a call that ends after its tenant was erased does not bring the name back', async () => {
  const cache = createCache({ authorize: () => true })
  const metrics = prometheus()
  cache.on(metrics.listener)
  const slow = cache.derived('slow', { compute: () => cache.admin.erase('leaver').then(() => 'done') })
  await slow({ tenant: 'leaver' }, 1)
  expect(metrics.text()).toContain('sameworld_lookups_total{tenant="(other)"')
  expect(metrics.text()).not.toContain('leaver')
})
