import { readFileSync } from 'node:fs'
import { countTokens } from 'gpt-tokenizer/encoding/o200k_base'
import { createPrefixSimulator, estimateTokens } from 'sameworld/prefix'
import { describe, expect, test } from 'vitest'
import { readAnswer, readRequest } from '../../src/llm/providers/index.ts'
import { dataPath, needsData } from '../support/needs.ts'
import { conversation, formats, MINUTE, system, text, user } from './traffic.ts'

const LONG = text(0, 8000)
const linesOf = (file: string) =>
  readFileSync(dataPath(file), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))
const block = (content: string, ttl?: string) => ({
  type: 'text',
  text: content,
  cache_control: ttl && { type: 'ephemeral', ttl },
})
const claude = (...content) => ({ model: 'claude-sonnet-4-6', messages: [{ role: 'user', content }] })

function replay(requests, options = {}, minutes = requests.map(() => 0)) {
  const simulator = createPrefixSimulator(options)
  return requests.map((request, nth) => simulator.send(request, { time: minutes[nth] * MINUTE }))
}
const reads = (...given: Parameters<typeof replay>) => replay(...given).map((usage) => usage.readTokens > 0)

describe('Anthropic', () => {
  test('a read renews an entry, and silence ends it', () => {
    expect(reads(Array(4).fill(claude(block(LONG, '5m'))), {}, [0, 4, 8, 14])).toEqual([false, true, true, false])
  })

  test('each token is billed once, at its own price', () => {
    const request = claude(block(LONG, '1h'), block(text(1, 4000), '5m'), block('Why?'))
    const [first, second] = replay([request, request], {}, [0, 10])
    const [long, short, rest] = [second.readTokens, second.writtenTokens, second.uncachedTokens]
    expect(Math.min(long, short, rest)).toBeGreaterThan(0)
    expect(first.cost).toBeCloseTo(2 * long + 1.25 * short + rest)
    expect(second.cost).toBeCloseTo(0.1 * long + 1.25 * short + rest)
  })

  test('a marker looks back 20 blocks, and a run of tool results is one', () => {
    const reaches = (added) => reads([claude(block(LONG)), claude(block(LONG), ...added)], { markers: 'automatic' })[1]
    expect(reaches(Array(19).fill(block('a')))).toBe(true)
    expect(reaches(Array(20).fill(block('a')))).toBe(false)
    expect(reaches(Array(40).fill({ type: 'tool_result', tool_use_id: 't', content: 'a' }))).toBe(true)
  })

  test('tool_choice breaks the messages and spares the system prompt', () => {
    const request = { ...claude(block(LONG, '5m')), system: [block(LONG, '5m')] }
    const [first, second] = replay([request, { ...request, tool_choice: { type: 'any' } }])
    expect(second.readTokens / first.inputTokens).toBeCloseTo(0.5, 1)
  })

  test('a prefix under the minimum is neither written nor charged for', () => {
    const [usage] = replay([claude(block('Short.', '5m'))])
    expect(usage).toMatchObject({ writtenTokens: 0, cost: usage.inputTokens })
  })
})

describe('OpenAI and Gemini', () => {
  const ask = (model: string, question: string) => ({ model, messages: [system(LONG), user(question)] })

  test('GPT-5.6 rewrites a fixed prompt for each question, and follows a conversation', () => {
    const [, second] = replay([ask('gpt-5.6', 'A?'), ask('gpt-5.6', 'B?')])
    expect(second.cost).toBe(second.inputTokens * 1.25)
    const run = conversation(1, 2)
    expect(reads([formats.chat(run.slice(0, 2)), formats.chat(run.slice(0, 4))])).toEqual([false, true])
  })

  test('earlier models read in steps of 128 tokens, also inside a message', () => {
    const request = (question: string) => ({ model: 'gpt-4o-2024-08-06', messages: [user(LONG + question)] })
    const [first, second] = replay([request('A?'), request('B?')])
    expect(first.cost).toBe(first.inputTokens)
    expect(second.readTokens % 128).toBe(0)
    expect(second.uncachedTokens).toBeLessThan(256)
  })

  test('Gemini reads a long shared start', () => {
    const request = (question: string) => ({
      model: 'gemini-2.5-pro',
      contents: [{ parts: [{ text: LONG + LONG }, { text: question }] }],
    })
    expect(reads([request('A?'), request('B?')])).toEqual([false, true])
  })

  test('tenants, models and cache keys share nothing', () => {
    const simulator = createPrefixSimulator()
    const read = (change, tenant) => simulator.send({ ...ask('gpt-4o', 'A?'), ...change }, { tenant }).readTokens > 0
    const others = [read({}, 'a'), read({}, 'b'), read({ model: 'gpt-4.1' }, 'a'), read({ prompt_cache_key: 'k' }, 'a')]
    expect(others).toEqual([false, false, false, false])
    expect(read({ temperature: 1 }, 'a')).toBe(true)
  })

  test('an unknown model, or what is no prompt, gives no figure', () => {
    expect(replay([ask('llama-3', 'A?'), 'hello', { query: 'x' }, null])).toEqual(Array(4).fill(undefined))
  })

  test('the oldest prefixes go once the limit is reached', () => {
    const simulator = createPrefixSimulator({ maxEntries: 2 })
    const read = (hash: number) => simulator.sendHashes({ hashes: [hash], blockTokens: 10 }).readTokens
    expect([1, 1, 2, 3, 1].map(read)).toEqual([0, 10, 0, 0, 0])
  })
})

describe('the token estimate', () => {
  const read = (file: string) => readFileSync(new URL(`../../node_modules/${file}`, import.meta.url), 'utf8')
  // Past the messages that the costs were fitted to.
  const translated = (language: string) =>
    Object.values(JSON.parse(read(`typescript/lib/${language}/diagnosticMessages.generated.json`)))
      .slice(-300)
      .join('\n')
  test.each([
    ['Markdown', read('lru-cache/README.md')],
    ['code', read('ms/index.js')],
    ['JSON', read('hono/package.json')],
    ...['de', 'it', 'ru', 'ja', 'ko', 'zh-cn'].map((language) => [language, translated(language)]),
  ])('is within a quarter of the tokenizer on %s', (_, sample) => {
    expect(Math.abs(estimateTokens(sample) / countTokens(sample) - 1)).toBeLessThan(0.25)
  })

  test('counts an image as an image, however long its encoding, and tells two apart', () => {
    const image = (fill: string) => ({
      type: 'image',
      source: { type: 'base64', media_type: 'image/png', data: fill.repeat(500_000) },
    })
    const usages = replay([claude(image('A')), claude(image('B')), claude(image('A'))], { markers: 'automatic' })
    expect(usages.map((usage) => usage.readTokens)).toEqual([0, 0, 1504])
  })
})

test.runIf(needsData('traces/mooncake-conversation.jsonl', 'prefix reuse'))(
  'finds the reuse in the Mooncake trace',
  () => {
    const simulator = createPrefixSimulator()
    for (const row of linesOf('traces/mooncake-conversation.jsonl')) {
      simulator.sendHashes(
        { hashes: row.hash_ids, blockTokens: 512, inputTokens: row.input_length },
        { time: row.timestamp },
      )
    }
    expect(simulator.total.readTokens / simulator.total.inputTokens).toBeCloseTo(0.3736, 4)
  },
)

describe.runIf(needsData('exchanges/recorded.jsonl', 'the simulator against recordings'))('against recordings', () => {
  /** For each exchange, the tokens read and written: as recorded, and as simulated from its true size. */
  function compare(api: string, numbers: string[]) {
    const rows = linesOf('exchanges/recorded.jsonl')
    const simulator = createPrefixSimulator()
    return numbers.map((number) => {
      const { request, response } = rows.find((row) => row.id === `${api}-${number}`)
      const { route, model } = readRequest(request.path, request.body)
      const { usage } = readAnswer(route, response.body)
      const simulated = simulator.send(request.body, { model, time: 0, inputTokens: usage.inputTokens })
      return {
        recorded: [usage.readTokens, usage.writtenTokens],
        simulated: [simulated.readTokens, simulated.writtenTokens],
      }
    })
  }

  test.each([
    ['anthropic-messages', ['006', '007'], 4],
    ['anthropic-messages', ['008', '009'], 4],
    ['anthropic-messages', ['010', '011'], 4],
    ['anthropic-messages', ['012', '013'], 4],
    ['anthropic-messages', ['030', '031'], 50],
    ['openai-chat', ['050', '051'], 4],
    ['openai-responses', ['026', '027'], 4],
  ])('%s %j writes and then reads, to within %i tokens', (api, numbers, tolerance) => {
    for (const { recorded, simulated } of compare(api, numbers)) {
      expect(simulated.map(Boolean)).toEqual(recorded.map(Boolean))
      for (const nth of [0, 1]) expect(Math.abs(simulated[nth] - recorded[nth])).toBeLessThanOrEqual(tolerance)
    }
  })

  test.each([[['020', '021']], [['022', '023']]])(
    '%j began warm, and reads in the second call as recorded',
    (numbers) => {
      const [first, second] = compare('anthropic-messages', numbers)
      expect([first.recorded[0] > 0, first.simulated[0] > 0]).toEqual([true, false])
      expect(second.simulated[0] / second.recorded[0]).toBeGreaterThan(0.8)
      expect(second.simulated[0] / second.recorded[0]).toBeLessThan(1)
    },
  )

  test('gpt-4o-mini missed a repeat that the simulator reads', () => {
    const [first, second] = compare('openai-chat', ['022', '023'])
    expect([first.recorded[0], second.recorded[0], second.simulated[0]]).toEqual([1024, 0, 1024])
  })
})
