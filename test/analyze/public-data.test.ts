import { readdirSync } from 'node:fs'
import { describe, expect, test } from 'vitest'
import { dataPath, needsData } from '../support/needs.ts'
import { report, site } from './support.ts'

const percents = (curve) => curve.map(({ hitRate }) => (100 * hitRate).toFixed(2))

describe.runIf(needsData('traces', 'the analyser on public traces'))('public traces', () => {
  test('cache2k: the published LRU hit rates', async () => {
    const result = await report(dataPath('traces/cache2k-web07.txt'), '--capacities', '75,300,1200,3000')
    expect(result).toMatchObject({ requests: 76_118, distinct: 20_484 })
    expect(percents(result.byCapacity)).toEqual(['31.14', '41.90', '51.65', '58.54'])
  })

  test('Bing: the repeats', async () => {
    const result = await report(dataPath('traces/bing-queries-2020-01.tsv'))
    expect(result).toMatchObject({ requests: 33_871, distinct: 6265, hitRate: (33_871 - 6265) / 33_871 })
  })

  test('Mooncake: the prefix reuse', async () => {
    const { blocks } = await site(dataPath('traces/mooncake-conversation.jsonl'), '--capacities', '5859,97656')
    expect(blocks).toMatchObject({ tokenReuse: expect.closeTo(0.3736, 4), blockReuse: expect.closeTo(0.3664, 4) })
    expect(blocks.byCapacity.map(({ hitRate }) => hitRate)).toEqual([
      expect.closeTo(0.1355, 4),
      expect.closeTo(0.3635, 4),
    ])
  })
})

const SAMPLES = {
  'langfuse-langgraph-2025-08-22.json': ['Langfuse', 2, 2],
  'langfuse-pydantic-ai-tools-2025-12-04.json': ['Langfuse', 4, 4],
  'litellm-spend-log.json': /empty or redacted.*store_prompts_in_spend_logs/,
  'litellm-standard-logging.json': ['LiteLLM', 1, 1],
  'llm-calls.har': ['HAR', 15, 14],
  'openai-batch-input.jsonl': ['OpenAI batch input', 1, 1],
  'openai-batch-output.jsonl': /answers but no requests/,
  'otel-genai-client-span-tool-calls.json': ['OpenTelemetry', 1, 1],
  'otel-genai-deprecated-client-span-tool-calls.json': ['OpenTelemetry', 1, 1],
  // Two calls, each in three nested spans.
  'otel-tempo-export.json': ['OpenTelemetry', 2, 2],
  'otel-vercel-ai-spans.json': ['OpenTelemetry', 5, 5],
}

describe.runIf(needsData('log-exports', 'the analyser on log exports'))('log exports', () => {
  test('every sample is listed here', () => {
    const samples = readdirSync(dataPath('log-exports')).filter((name) => !name.endsWith('.md'))
    expect(samples.sort()).toEqual(Object.keys(SAMPLES))
  })

  test.each(Object.entries(SAMPLES))('%s', async (name, expected) => {
    const result = report(dataPath(`log-exports/${name}`))
    if (expected instanceof RegExp) return expect(result).rejects.toThrow(expected)
    const [format, requests, distinct] = expected
    expect(await result).toMatchObject({ requests, distinct, files: [{ format, problems: [] }] })
  })

  test('the compressed and streamed answers of a HAR are priced', async () => {
    const { sites } = await report(dataPath('log-exports/llm-calls.har'))
    expect(sites.map(({ spend }) => spend > 0)).toEqual(Array(6).fill(true))
  })
})
