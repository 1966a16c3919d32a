// Run by providers.test.ts on Node 24, which AI SDK 7 needs. Prints what it saw.
import { embedMany, generateText, streamText, tool, wrapEmbeddingModel, wrapLanguageModel } from 'ai7'
import { MockEmbeddingModelV4, MockLanguageModelV4 } from 'ai7/test'
import { createCache, local } from 'sameworld'
import { cacheMiddleware } from 'sameworld/ai-sdk'
import { cachedTools } from 'sameworld/tools'
import { z } from 'zod'
import { partsOf, stop, usage } from './support.ts'

const cache = createCache()
const middleware = cacheMiddleware(cache, { caller: local, account: 'test' })
const call = { type: 'tool-call', toolCallId: 'c', toolName: 'look', input: '{"id":"1"}' }
const inner = new MockLanguageModelV4({
  async doGenerate({ tools }) {
    const content = [tools?.length ? call : { type: 'text', text: `answer ${inner.doGenerateCalls.length}` }]
    return { content, finishReason: stop, usage, warnings: [] }
  },
  doStream: async () => ({ stream: ReadableStream.from(partsOf(`streamed ${inner.doStreamCalls.length}`)) }),
})
const model = wrapLanguageModel({ model: inner, middleware })
const seen = { generated: [], streamed: [], embedded: [], looked: 0 }

for (const reasoning of ['low', 'low', 'high']) {
  seen.generated.push((await generateText({ model, prompt: 'q', reasoning })).text)
}
for (const _ of [1, 2]) seen.streamed.push(await streamText({ model, prompt: 'q' }).text)

const link = { type: 'file', mediaType: 'image/png', data: { type: 'url', url: new URL('https://example.com/a.png') } }
const linked = await model.doGenerate({ prompt: [{ role: 'user', content: [link] }] })
seen.linked = linked.response.headers['cache-status']

async function doEmbed({ values }) {
  seen.embedded.push(values)
  return { embeddings: values.map((value) => [value.charCodeAt(0)]), warnings: [] }
}
const embedder = wrapEmbeddingModel({
  model: new MockEmbeddingModelV4({ maxEmbeddingsPerCall: 9, doEmbed }),
  middleware,
})
for (const values of [['b'], ['a', 'b', 'c']]) await embedMany({ model: embedder, values })

const look = tool({ inputSchema: z.object({ id: z.string() }), execute: () => ++seen.looked })
const tools = cachedTools(cache, { look }, { name: 'shop', caller: local, reads: { look: { ttl: '1m' } } })
for (const _ of [1, 2]) await generateText({ model, prompt: 'q', tools })

console.log(JSON.stringify(seen))
