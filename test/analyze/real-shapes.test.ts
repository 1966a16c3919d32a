import { expect, test } from 'vitest'
import { keyOf } from '../../src/analyze/keys.ts'
import { link } from '../../src/analyze/study/link.ts'
import { countDistinct } from '../../src/analyze/study/replay.ts'
import { at, log, report, times, write } from './support.ts'

const counts = async (...args: string[]) => {
  const { requests, distinct } = await report(...args)
  return [requests, distinct]
}

test('ids too long for a number stay apart, as inputs, as tenants and inside JSON held as text', async () => {
  const lines = (make) => write('ids.jsonl', times(10, (index) => make(`123456789012345678${index % 5}`)).join('\n'))
  expect(await counts(lines((id) => `{"input":{"id":${id},"share":0.12345678901234567891}}`))).toEqual([10, 5])
  expect(await counts(lines((id) => `{"prompt":"same","tenant":${id}}`))).toEqual([10, 5])
  expect(await counts(lines((id) => JSON.stringify({ body: `{"input":[-${id}]}` })))).toEqual([10, 5])
})

test('times in nanoseconds are read as times', async () => {
  const file = write('ns.jsonl', times(2, (index) => `{"prompt":"a","ts":17672256${index}0000000000}`).join('\n'))
  const { byLifetime } = await report(file, '--lifetimes', '9s,11s')
  expect(byLifetime.map(({ hitRate }) => hitRate)).toEqual([0, 0.5])
})

test.each(['path', 'modelId', 'chat_history', 'locale', 'image_url'])('%s tells two calls apart', async (field) => {
  expect(await counts(log(times(6, (index) => ({ query: 'same', [field]: `/${index % 3}` }))))).toEqual([6, 3])
})

test('an empty input beside an instruction is a request, and a redacted one is not', async () => {
  const records = ['', '', 'x', '[REDACTED]'].map((input) => ({ instruction: 'Name a colour', input }))
  expect(await counts(log(records))).toEqual([3, 2])
})

test.each(['message', 'log'])('a record that a log service wrapped in %s is read', async (field) => {
  const wrapped = (index) => ({
    time: at(index),
    [field]: `${JSON.stringify({ id: index, prompt: `q${index % 2}` })}\n`,
  })
  expect(await counts(log(times(6, wrapped)))).toEqual([6, 2])
})

test('lines that begin with a time are refused, not reported as all new', async () => {
  const file = write('app.log', times(6, (index) => `${at(index)} INFO question ${index % 2}`).join('\n'))
  await expect(report(file)).rejects.toThrow(/begin with a time/)
  expect(await counts(file, '--format', 'lines')).toEqual([6, 6])
})

test('embeddings that are computed jointly count as one request', async () => {
  const request = { model: 'jina-embeddings-v3', input: ['a', 'b', 'a'] }
  expect(await counts(log([{ request }]))).toEqual([3, 2])
  expect(await counts(log([{ request: { ...request, late_chunking: true } }]))).toEqual([1, 1])
})

test('millions of similar texts keep their own keys, and are matched across passes', () => {
  const [count, distinct] = [2_600_000, 2_000_000]
  const [high, low] = [new Int32Array(count), new Int32Array(count)]
  for (let row = 0; row < count; row++) {
    const key = keyOf(`item ${row % distinct}`)
    high[row] = key.high
    low[row] = key.low
  }
  const traffic = link({} as any, high, low, 1, 1)
  expect(countDistinct(traffic)).toBe(distinct)
  expect(traffic.previous.subarray(distinct).every((before, index) => before === index)).toBe(true)
  expect(new Set(['', '\0', '\0\0', 'a', 'a\0'].map((text) => JSON.stringify(keyOf(text)))).size).toBe(5)
})
