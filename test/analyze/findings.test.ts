import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { seeded } from './random.ts'
import { at, folder, log, printed, report, site, times } from './support.ts'

const codes = ({ warnings }) => warnings.map(({ code }) => code)

test('the verdict follows the rule, with the cost of the calls that repeat', async () => {
  const path = log(
    times(1000, (i) => (i % 2 ? { prompt: `once ${i}`, cost: 1 } : { prompt: `p${i % 20}`, cost: 0.01 })),
  )
  const unknown = await site(path)
  expect(unknown).toMatchObject({ hits: 490, saving: expect.closeTo(4.9), spend: expect.closeTo(505) })
  expect(unknown.economics).toMatchObject({
    verdict: 'not_enough_data',
    callCost: 0.01,
    breakEven: { staleLoss: 0.01 },
  })
  expect((await site(path, '--stale-rate', '0.001', '--stale-cost', '1')).economics.verdict).toBe('cache')
  expect((await site(path, '--stale-rate', '0.1', '--stale-cost', '1')).economics).toMatchObject({
    verdict: 'do_not_cache',
    decidedBy: 'staleRate',
  })
})

test('calls are priced from their tokens', async () => {
  const result = await site(
    log([{ model: 'openai/gpt-4o', prompt: 'p', usage: { prompt_tokens: 1000, completion_tokens: 100 } }]),
  )
  expect(result.spend).toBeCloseTo(0.0035, 8)
})

test('single flight saves the calls that begin while the first runs', async () => {
  const result = await site(
    log([0, 1, 1.9, 2, 5].map((second) => ({ prompt: 'p', time: at(second), latency_ms: 2000 }))),
  )
  expect(result).toMatchObject({ hits: 4, joined: 2 })
})

test('a shift in traffic shows over time', async () => {
  const { overTime } = await site(log(times(2400, (i) => ({ prompt: `p${i < 1200 ? 0 : i}`, time: at(i) }))))
  expect(overTime.map(({ hits }) => hits)).toEqual([99, ...Array(11).fill(100), ...Array(12).fill(0)])
})

test('tenants past the narrow columns stay apart', async () => {
  const result = await site(log(times(70_000, (i) => ({ prompt: 'p', tenant: `t${i}` }))))
  expect(result).toMatchObject({ tenants: 70_000, hits: 0, sharedHitRate: 69_999 / 70_000 })
})

describe('staleness', () => {
  test('ids and times in an answer, and how a stream was cut, do not make it differ', async () => {
    const call = (id) => [{ id: `call_${id}`, function: { name: 'f', arguments: '{}' } }]
    const whole = (id) => ({
      id,
      created: id,
      choices: [{ message: { tool_calls: call(id) }, finish_reason: 'tool_calls' }],
    })
    const stream = (...pieces) =>
      pieces
        .map((content) => `data: ${JSON.stringify({ id: content, choices: [{ delta: { content } }] })}\n\n`)
        .join('')
    const differed = async (...answers) =>
      (await site(log(answers.map((response) => ({ prompt: 'p', response }))))).comparisons.differed
    expect(await differed(whole(1), whole(2))).toBe(0)
    expect(await differed(stream('Hel', 'lo'), stream('H', 'ello'))).toBe(0)
    expect(await differed(stream('Hel', 'lo'), stream('Hel', 'p'))).toBe(1)
    expect(await differed({ id: 1 }, { id: 2 })).toBe(1)
    expect(await differed({ a: 1, b: 2 }, { b: 2, a: 1 })).toBe(0)
    expect(await differed({ a: 1, b: 2 }, { a: 2, b: 1 })).toBe(1)
    expect(await differed([1, 2], [2, 1])).toBe(1)
  })

  test('redacted answers are no evidence of freshness', async () => {
    expect((await site(log(times(50, () => ({ prompt: 'p', response: '[REDACTED]' }))))).comparisons).toBeNull()
  })

  test('answers that hold for long and then change are stale, even with no fresh pairs', async () => {
    const records = times(2000, (i) => ({
      prompt: `p${i % 100}`,
      time: at(60 * i),
      answer: i < 500 ? 'old' : 'new',
      cost: 0.01,
    }))
    const { comparisons, economics } = await site(log(records), '--stale-cost', '0.1')
    expect(comparisons.freshPairs).toBe(0)
    expect(economics).toMatchObject({ verdict: 'do_not_cache', staleRate: { value: expect.closeTo(15 / 19, 6) } })
  })

  test('the interval covers s, though one change makes many hits stale and answers vary by chance', async () => {
    const random = seeded(5)
    const ROUNDS = 100
    // Each input is asked in four bursts of two. One in five changes after the first burst: 6 of its 7 hits.
    const truth = (0.2 * 6) / 7
    const records = times(ROUNDS * 100, (input) => {
      const changes = random() < 0.2
      return times(8, (nth) => ({
        task: `round ${input % ROUNDS}`,
        prompt: `p${input}`,
        time: at(3600 * (nth >> 1) + (nth % 2)),
        answer: `${changes && nth > 1} ${random() < 0.05 ? random() : ''}`,
      }))
    })
    const estimates = (await report(log(records.flat()))).sites.map(({ economics }) => economics.staleRate)
    expect(estimates.filter(({ low, high }) => low <= truth && truth <= high).length).toBeGreaterThanOrEqual(92)
    expect(estimates.reduce((sum, { value }) => sum + value, 0) / ROUNDS).toBeCloseTo(truth, 1.7)
  })
})

describe('warnings', () => {
  const traffic = (more) =>
    log(
      times(600, (i) => ({
        model: 'm',
        prompt: `p${Math.floor(i / 6)}`,
        time: at(i),
        user: `u${(i >> 1) % 3}`,
        answer: 'a',
        ...more(i),
      })),
    )
  test.each([
    ['a plain site', () => ({}), []],
    ['a high temperature', () => ({ temperature: 1 }), ['wants_variety']],
    ['a new answer each time', (i) => ({ answer: `a${i}` }), ['wants_variety']],
    ['no repeats', (i) => ({ prompt: `p${i}` }), ['few_repeats']],
    ['an answer for each user', (i) => ({ answer: `a${(i >> 1) % 3}` }), ['differs_by_user']],
    ['the same, with the user as tenant', (i) => ({ answer: `a${(i >> 1) % 3}`, tenant: (i >> 1) % 3 }), []],
  ])('%s', async (_, more, expected) => expect(codes(await site(traffic(more)))).toEqual(expected))
})

test('the gain of a normaliser on a long log is estimated from a sample', async () => {
  const word = (n: number) => (Math.imul(n, 2654435761) >>> 0).toString(36)
  const { normalization } = await site(
    log(times(100_000, (i) => ({ prompt: i % 5 ? `say ${word(i)}` : `Say ${word(i + 1)}` }))),
  )
  const { gain, examples } = normalization.gains.find(({ name }) => name === 'lowerCase')
  expect(normalization.sampled).toBe(true)
  expect(Math.abs(gain - 0.2)).toBeLessThan(0.01)
  expect(examples[0]).toEqual([examples[0][0], examples[0][0].replace('Say', 'say')])
  expect(examples[0][0]).toMatch(/^Say \w+$/)
})

test('the prefix cache saves on a shared system prompt, and less where the answer cache takes the repeats', async () => {
  const system = { role: 'system', content: 'Answer from the handbook. '.repeat(600) }
  const { prefix } = await site(
    log(
      times(100, (i) => ({
        time: at(i),
        model: 'gpt-4o',
        messages: [system, { role: 'user', content: `q${i % 50}` }],
      })),
    ),
  )
  expect(prefix.requests).toBe(100)
  expect(prefix.instead.tokenReuse).toBeGreaterThan(0.9)
  expect(prefix.asWell.saving / prefix.instead.saving).toBeCloseTo(49 / 99, 2)
})

describe('log text stays text', () => {
  const text = '</title><script>alert(1)</script><img src=x onerror="y">\x1b[2J\u202e'
  const path = log(
    times(40, (i) => ({
      [text]: 1,
      task: `${text}${i % 2}`,
      tenant: `${text}${i % 3}`,
      time: at(i * 60),
      prompt: i % 5 ? text : ` ${text}`,
    })),
  )

  test('on the page, which loads nothing', async () => {
    const file = join(folder, 'report.html')
    await printed(path, '--html', file)
    const page = readFileSync(file, 'utf8')
    expect(page).toContain('&#60;script&#62;')
    expect(page).toContain('<polyline')
    expect(page).not.toMatch(/<script|<img|<link|https?:|NaN|undefined|\u202e/)
  })

  test('in the terminal', async () => {
    const output = await printed(path)
    expect(output).toContain('\\u001b[2J\\u202e')
    expect(output).not.toMatch(/[^\P{Cc}\n]|\u202e/u)
  })
})

test('--html never overwrites a log', async () => {
  const [first, second] = [log([{ prompt: 'a' }]), log([{ prompt: 'b' }])]
  await expect(printed('--html', first, second)).rejects.toThrow(/not by a log/)
  expect(readFileSync(first, 'utf8')).toBe('{"prompt":"a"}\n')
})

test.each([
  ['--stale-rate', '5', /fraction/],
  ['--call-cost', 'cheap', /a number/],
  ['--capacities', '10,0', /whole numbers/],
  ['--ttl', '60', /not a duration/],
  ['--ttl', '1h', /Lifetimes need times/],
  ['--encoding', 'klingon', /must name an encoding/],
  ['--tenant', 'tennant', /No record has the field tennant.*has: extra_field/],
  ['--input', 'promt', /no record has the field promt.*has: .*prompt/],
])('%s %s is refused', (flag, value, message) =>
  expect(printed(log([{ prompt: 'a', extra_field: 1 }]), flag, value)).rejects.toThrow(message),
)
