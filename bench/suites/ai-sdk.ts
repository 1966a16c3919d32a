// Hits through wrapLanguageModel in memory, beside the middleware that one would write by hand over a general cache.
import { hash as digest } from 'node:crypto'
import { createOpenAI } from '@ai-sdk/openai'
import type { LanguageModelV3CallOptions, LanguageModelV3GenerateResult } from '@ai-sdk/provider'
import { type LanguageModelMiddleware, wrapLanguageModel } from 'ai'
import { LRUCache } from 'lru-cache'
import { hash, serialize } from 'ohash'
import { createCache } from 'sameworld'
import { cacheMiddleware } from 'sameworld/ai-sdk'
import { type Contender, type Measurement, measure, report } from '../harness.ts'
import { chatResponse, freshly, type Workload, workloads } from '../workloads.ts'

type Params = LanguageModelV3CallOptions

const caller = { tenant: 'acme' }

const keys: Record<string, (keyed: object) => string> = {
  'raw JSON': (keyed) => JSON.stringify(keyed),
  'SHA-256 of JSON': (keyed) => digest('sha256', JSON.stringify(keyed), 'base64'),
  'ohash serialize': serialize,
  ohash: hash,
}

/** Over lru-cache, the fastest peer. It copies nothing, and knows neither hosts nor accounts. */
function byHand(keyOf: (keyed: object) => string): LanguageModelMiddleware {
  const cache = new LRUCache<string, LanguageModelV3GenerateResult>({ max: 10_000, ttl: 86_400_000 })
  return {
    specificationVersion: 'v3',
    async wrapGenerate({ doGenerate, params, model }) {
      const key = `${caller.tenant}:${model.modelId}:${keyOf(params)}`
      const stored = cache.get(key)
      if (stored) return stored
      const result = await doGenerate()
      cache.set(key, result)
      return result
    },
  }
}

function ours(account: string | undefined): LanguageModelMiddleware {
  return cacheMiddleware(createCache({ authorize: ({ tenant }) => tenant === 'acme' }), { caller, account })
}

/** As `generateText` passes them, made anew for each call. */
function paramsOf(workload: Workload): (index: number) => Params {
  const requestOf = freshly(workload)
  return (index) => ({
    prompt: requestOf(index).messages.map(({ role, content }) =>
      role === 'system' ? { role, content } : { role: role as 'user', content: [{ type: 'text', text: content }] },
    ),
    temperature: 0,
    headers: { 'user-agent': 'ai/6' },
  })
}

/** The real OpenAI model, with a fixed reply in place of its request. It fails the benchmark on a second miss. */
async function filled(name: string, workload: Workload, middleware: LanguageModelMiddleware) {
  let computed = 0
  const model = createOpenAI({ apiKey: 'sk-benchmark' }).chat('gpt-4o')
  model.doGenerate = async () => {
    if (computed === workload.bodies.length) throw new Error(`${name} missed on ${workload.name}`)
    return {
      content: [{ type: 'text', text: chatResponse(computed++).choices[0]?.message.content ?? '' }],
      finishReason: { unified: 'stop', raw: 'stop' },
      usage: {
        inputTokens: { total: 1000, noCache: 1000, cacheRead: 0, cacheWrite: undefined },
        outputTokens: { total: 500, text: 500, reasoning: 0 },
      },
      response: { id: 'chatcmpl-1', modelId: 'gpt-4o', timestamp: new Date() },
      warnings: [],
    }
  }
  const wrapped = wrapLanguageModel({ model, middleware })
  const input = paramsOf(workload)
  for (const index of workload.bodies.keys()) await wrapped.doGenerate(input(index))
  return { name, run: (params) => wrapped.doGenerate(params) } satisfies Contender<Params>
}

async function compare(workload: Workload): Promise<Measurement[]> {
  const input = paramsOf(workload)
  const peers: Contender<Params>[] = []
  for (const [name, keyOf] of Object.entries(keys)) peers.push(await filled(name, workload, byHand(keyOf)))
  const { rates } = await measure({ name: 'keys', input, contenders: peers, rounds: 3, roundMs: 20, batch: 20 })
  const speeds = rates.map((rate) => rate.perSecond)
  const best = peers[speeds.indexOf(Math.max(...speeds))] as Contender<Params>
  console.log(`Fastest key, ${workload.name}: ${best.name}`)

  const measurements: Measurement[] = []
  for (const [how, account] of Object.entries({ 'credentials read each call': undefined, 'account named': 'main' })) {
    const contenders = [await filled('sameworld', workload, ours(account)), { name: 'by hand', run: best.run }]
    const name = `${workload.name}, ${how}`
    measurements.push(
      await measure({ name, input, contenders, target: 2, batch: 20, warmUp: 8000, rounds: 11, roundMs: 25 }),
    )
  }
  return measurements
}

report('AI SDK middleware hits', [...(await compare(workloads.medium())), ...(await compare(workloads.large()))])
