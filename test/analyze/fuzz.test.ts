import fc from 'fast-check'
import { expect, test } from 'vitest'
import { pageOf } from '../../src/analyze/html/page.ts'
import { analyze } from '../../src/analyze/index.ts'
import { analysisText } from '../../src/cli/output/analysis.ts'
import { seeded } from './random.ts'
import { at, jsonLines, times, write } from './support.ts'

const SEED = Number(process.env.FUZZ_SEED ?? 1)
const RUNS = Number(process.env.FUZZ_RUNS ?? 60)

const messages = [{ role: 'user', content: [{ type: 'text', text: 'a' }] }]
const body = { model: 'gpt-4o', messages, tools: [{ type: 'function', function: { name: 'f' } }] }
const answer = {
  created: 1_700_000_000,
  choices: [{ message: { content: 'b' }, finish_reason: 'stop' }],
  usage: { prompt_tokens: 9 },
}
const attribute = (key, stringValue) => ({ key, value: { stringValue } })
const SAMPLES = {
  record: {
    time: at(0),
    end_time: at(1),
    tenant: 't',
    user: { id: 1 },
    task: 'x',
    cost: '0,5',
    status: 200,
    error: null,
    cache_hit: false,
    ...body,
    response: answer,
  },
  envelope: {
    url: '/v1/embeddings',
    request: { body: { model: 'text-embedding-3-small', input: ['a', 'b'] } },
    prompt_tokens: 2,
  },
  blocks: { timestamp: 0, input_length: 600, hash_ids: [0, 1] },
  batch: [
    { custom_id: 'a', url: '/v1/chat/completions', body },
    { custom_id: 'a', response: { status_code: 200, body: answer }, error: null },
  ],
  har: {
    log: {
      entries: [
        {
          startedDateTime: at(0),
          time: 5,
          request: {
            method: 'POST',
            url: 'https://a.example/v1/chat/completions',
            headers: [{ name: 'a', value: 'b' }],
            postData: { text: JSON.stringify(body) },
          },
          response: { status: 200, content: { encoding: 'base64', text: '["H4sI"]' } },
        },
      ],
    },
  },
  langfuse: {
    trace: { userId: 'u' },
    observations: [
      {
        id: 'a',
        parentObservationId: 'b',
        traceId: 't',
        type: 'GENERATION',
        name: 'n',
        model: 'gpt-4o',
        input: messages,
        output: 'b',
        startTime: at(0),
        endTime: at(1),
        totalCost: 1,
        usageDetails: { input: 1 },
      },
      { id: 'b', parentObservationId: 'a', traceId: 't', type: 'SPAN' },
    ],
  },
  otlp: {
    resourceSpans: [
      {
        resource: { attributes: [] },
        scopeSpans: [
          {
            spans: [
              {
                traceId: 't',
                spanId: 'a',
                startTimeUnixNano: '1777555053809433900',
                status: { code: 0 },
                attributes: [
                  attribute('gen_ai.request.model', 'gpt-4o'),
                  attribute('gen_ai.prompt.0.content', 'a'),
                  attribute('gen_ai.usage.input_tokens', '5'),
                  attribute('gen_ai.response.finish_reasons', 'stop'),
                ],
              },
            ],
          },
        ],
      },
    ],
  },
  span: {
    spanContext: { spanId: 'a' },
    startTime: [1_770_131_992, 5],
    attributes: { 'ai.model.id': 'm', 'ai.prompt.messages': JSON.stringify(messages), 'ai.response.text': 'b' },
  },
}
const ODD = [
  null,
  true,
  0,
  -1,
  1e308,
  0.5,
  '',
  'a',
  '{}',
  '[1',
  '__proto__',
  'constructor',
  [],
  [[]],
  [null],
  [1, 2],
  {},
  { toString: 1, valueOf: 1 },
  [{ toString: 1 }],
  JSON.parse('{"__proto__":{"a":1}}'),
]
const ODD_TEXT = ['"', '\n', '\r', ',', ';', '\t', '{', '}', '[', ']', '\\', '\0', '\ufeff', ' ', '9', '/', ':']

async function expectReportOrRefusal(name: string, content: string | Uint8Array) {
  const result = await analyze([write(name, content)]).catch((error) => {
    expect(error.code, `${error.stack}\n${content}`).toBe('invalid_log')
  })
  if (!result) return
  expect(result.hits + result.distinct).toBeLessThanOrEqual(result.requests)
  JSON.stringify(result, (key, value) => {
    if (typeof value === 'number' && !Number.isFinite(value)) expect.fail(`${key} is ${value}\n${content}`)
    return value
  })
  expect(pageOf(result) + analysisText(result), String(content)).not.toMatch(/NaN|undefined/)
}

test.each(Object.entries(SAMPLES))('%s with odd values anywhere', async (_, sample) => {
  const random = seeded(SEED)
  const spoil = (key, value) =>
    key && random() < 0.04 ? structuredClone(ODD[Math.floor(random() * ODD.length)]) : value
  for (let run = 0; run < RUNS; run++) {
    const lines = times(3, () => [sample].flat().map((record) => JSON.stringify(record, spoil)))
    await expectReportOrRefusal('a.jsonl', lines.flat().join('\n'))
  }
})

test.each([
  [
    'a.csv',
    'Title\ntime,prompt,cost\n13/02/2026 10:00,"a, ""b""\nc",0.5\n14/02/2026 10:00,d,1\n14/02/2026 11:00,d,1\n',
  ],
  ['a.json', JSON.stringify([SAMPLES.record, SAMPLES.record], null, 1)],
  ['a', jsonLines([SAMPLES.record, SAMPLES.blocks])],
])('%s with damaged text', async (name, text) => {
  const random = seeded(SEED)
  const below = (limit: number) => Math.floor(random() * limit)
  for (let run = 0; run < 2 * RUNS; run++) {
    const characters = [...text]
    for (let edits = 1 + below(3); edits > 0; edits--)
      characters.splice(below(characters.length), below(4), ODD_TEXT[below(ODD_TEXT.length)])
    await expectReportOrRefusal(name, characters.join('').slice(0, run % 5 ? undefined : below(text.length)))
  }
})

test('any text, written properly in any format, is counted exactly', async () => {
  const text = fc
    .array(fc.constantFrom(...ODD_TEXT.filter((each) => !'\0\r'.includes(each)), 'a', 'é', '😀', 'prompt', '-'), {
      maxLength: 5,
    })
    .map((parts) => `${parts.join('')}z`)
  const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`
  const property = fc.asyncProperty(
    fc.array(text, { minLength: 1, maxLength: 8 }),
    fc.constantFrom(',', ';', '\t'),
    async (some, delimiter) => {
      const prompts = [...some, ...some.slice(2)]
      const records = prompts.map((prompt, id) => ({ prompt, id }))
      const files = {
        'a.jsonl': jsonLines(records),
        'a.json': JSON.stringify(records, null, some.length % 2),
        'a.csv': [`prompt${delimiter}id`, ...records.map(({ prompt, id }) => quoted(prompt) + delimiter + id)].join(
          '\r\n',
        ),
      }
      for (const [name, content] of Object.entries(files)) {
        expect(await analyze([write(name, content)])).toMatchObject({
          requests: prompts.length,
          distinct: new Set(prompts).size,
        })
      }
    },
  )
  await fc.assert(property, { seed: SEED, numRuns: RUNS })
})
