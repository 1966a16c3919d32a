import * as sdk from 'ai'
import { MockLanguageModelV3 } from 'ai/test'
import { createCache } from 'sameworld'
import { cacheMiddleware } from 'sameworld/ai-sdk'

export const acme = { tenant: 'acme' }
export const usage = { inputTokens: { total: 100 }, outputTokens: { total: 10 } }
export const stop = { unified: 'stop', raw: 'stop' }
export const ask = (text, more = {}) => ({ prompt: [{ role: 'user', content: [{ type: 'text', text }] }], ...more })
export const statusOf = (result) => result.response.headers['cache-status']
export const HIT = 'sameworld; hit'

export const partsOf = (text) => [
  { type: 'text-start', id: '1' },
  { type: 'text-delta', id: '1', delta: text },
  { type: 'text-end', id: '1' },
  { type: 'finish', finishReason: stop, usage },
]

export async function drain({ stream }) {
  const parts = []
  for await (const part of stream) parts.push(part)
  return parts
}

export function open(options = {}) {
  const cache = createCache({ authorize: () => true, ...options })
  const events = []
  cache.on((event) => events.push(event))
  const wrap = (model, rules = {}) =>
    sdk.wrapLanguageModel({ model, middleware: cacheMiddleware(cache, { caller: acme, ...rules }) })
  return { cache, wrap, eventsOf: (type) => events.filter((event) => event.type === type) }
}

/** A model that numbers its answers. `change` and `stream` replace what it gives. */
export function mockModel({ change = () => ({}), stream = (parts) => ReadableStream.from(parts) } = {}) {
  const model = new MockLanguageModelV3({
    modelId: 'gpt-4o',
    async doGenerate(params) {
      const number = ++model.calls
      const content = [{ type: 'text', text: `answer ${number}` }]
      return { content, finishReason: stop, usage, warnings: [], ...(await change(params, number)) }
    },
    doStream: async (params) => ({ stream: stream(partsOf(`answer ${++model.calls}`), params) }),
  })
  return Object.assign(model, { calls: 0 })
}
