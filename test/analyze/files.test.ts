import { spawnSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import { gzipSync } from 'node:zlib'
import { describe, expect, test } from 'vitest'
import { folder, jsonLines, log, report, site, times, write } from './support.ts'

const ROWS = [
  ['2026-03-12T09:00:00Z', 'acme', 'Où, "là"?', '0.25', '1200'],
  ['2026-03-12T09:00:30Z', 'acme', 'Où, "là"?', '0.25', '1200'],
  ['2026-03-12T15:00:00Z', 'globex', 'two\nlines', '0.5', '900'],
  ['2026-03-13T09:00:00Z', 'acme', 'two\nlines', '0.5', '900'],
  ['2026-03-14T09:00:00Z', 'acme', 'two\nlines', '0.5', '900'],
]
const HEADER = ['time', 'tenant', 'prompt', 'cost', 'latency_ms']
const RECORDS = ROWS.map((row) => Object.fromEntries(HEADER.map((name, index) => [name, row[index]])))
const csv = (rows = ROWS, delimiter = ',', header = HEADER) =>
  [header, ...rows]
    .map(
      (row) =>
        `${row.map((cell) => (/[",;\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell)).join(delimiter)}\n`,
    )
    .join('')
const withTimes = (spell: (date: Date) => string) =>
  csv(ROWS.map(([time, ...rest]) => [spell(new Date(time)), ...rest]))
const local =
  (locale: string, options = {}) =>
  (date: Date) =>
    date.toLocaleString(locale, { timeZone: 'UTC', ...options })
const sitesOf = async (...args: string[]) => (await report(...args, '--usd-per-second', '0.1')).sites

test('the clean file', async () => {
  const [result] = await sitesOf(write('a.csv', csv()))
  expect(result).toMatchObject({
    requests: 5,
    distinct: 3,
    sharedHitRate: 0.6,
    spend: 2,
    economics: { callCost: 0.48 },
  })
  expect(result.byLifetime.map(({ hitRate }) => hitRate)).toEqual([0, 0.2, 0.2, 0.2, 0.2, 0.2, 0.4, 0.4])
})

test.each<[string, string | Uint8Array, ...string[]]>([
  ['bom-and-crlf.csv', `\ufeff${csv().replaceAll('\n', '\r\n')}`],
  ['semicolons.CSV', `sep=;\n${csv(ROWS, ';')}`],
  ['tabs-without-extension', csv(ROWS, '\t')],
  ['spaces.csv', csv(ROWS, ', ')],
  ['title.csv', `Prompt\nQuery:,all of March,,,\n\n${csv()}`],
  ['other-case.csv', csv(ROWS, ',', [' Time', 'Tenant ID', 'PROMPT', 'Cost (USD)', 'Latency (ms)'])],
  ['empty-rows.csv', `${csv().replace('900\n', '900\n\n,,,,\n  \n')}\n\n`],
  ['totals.csv', `${csv()}Total,,,2,5100\n`],
  ['two-joined.csv', csv(ROWS.slice(0, 2)) + csv(ROWS.slice(2))],
  ['newest-first.csv', csv(ROWS.toReversed())],
  [
    'german.csv',
    csv(
      ROWS.map(([t, n, p, cost, ms]) => [t, n, p, cost.replace('.', ','), Number(ms).toLocaleString('de')]),
      ';',
    ),
  ],
  ['english.csv', csv(ROWS.map(([t, n, p, cost, ms]) => [t, n, p, `$${cost}`, Number(ms).toLocaleString('en')]))],
  ['day-first.csv', withTimes(local('en-GB'))],
  ['month-first.csv', withTimes(local('en-US'))],
  ['dots.csv', withTimes(local('de'))],
  ['month-names.csv', withTimes(local('en-US', { dateStyle: 'long', timeStyle: 'medium' }))],
  ['http-dates.csv', withTimes((date) => date.toUTCString())],
  ['offsets.csv', withTimes((date) => new Date(+date + 5.5 * 3_600_000).toISOString().replace('Z', '+0530'))],
  ['no-zone.csv', withTimes((date) => date.toISOString().slice(0, 19).replace('T', ' '))],
  ['seconds.csv', withTimes((date) => `${+date / 1000}`)],
  ['nanoseconds.csv', withTimes((date) => `${+date}000000`)],
  [
    'date-and-time.csv',
    csv(
      ROWS.map(([time, ...rest]) => [time.slice(0, 10), time.slice(11, 19), ...rest]),
      ',',
      ['Date', ...HEADER],
    ),
  ],
  [
    'named.csv',
    csv(ROWS, ',', ['wann', 'wer', 'Frage', 'Preis', 'Dauer']),
    ...'--input frage --tenant wer --time wann --cost preis --duration dauer'.split(' '),
  ],
  ['utf-16.csv', Buffer.from(`\ufeff${csv()}`, 'utf16le'), '--encoding', 'utf-16le'],
  ['zipped.csv.gz', gzipSync(csv())],
  ['lines.log', `starting up\n${jsonLines(RECORDS)}`],
  ['python.jsonl', jsonLines(RECORDS).replaceAll('}', ', "score": NaN,}')],
  ['fenced.json', `\`\`\`json\n${JSON.stringify(RECORDS, null, 2)}\n\`\`\`\n`],
  ['commented', `// March\n${JSON.stringify(RECORDS)}`],
  ['pages.jsonl', jsonLines([RECORDS.slice(0, 2), RECORDS.slice(2)])],
  ['array.json', JSON.stringify(RECORDS)],
  ['array-of-lines.json', `[\n${RECORDS.map((record) => JSON.stringify(record)).join(',\n')}\n]`],
  ['page.json', JSON.stringify({ data: RECORDS, next: null }, null, 2)],
  ['from-jq.json', RECORDS.map((record) => JSON.stringify(record, null, 2)).join('\n')],
  [
    'nested.jsonl',
    jsonLines(RECORDS.map(({ prompt, tenant, ...rest }) => ({ ...rest, a: { b: [prompt] }, metadata: { tenant } }))),
    '--input',
    'a.b.0',
  ],
])('%s gives the clean file’s result', async (name, content, ...flags) => {
  expect(await sitesOf(write(name, content), ...flags)).toEqual(await sitesOf(write('a.csv', csv())))
})

test.each<[string, string | Uint8Array, RegExp]>([
  ['dates.csv', 'date,prompt\n01/01/2026,a\n01/02/2026,a\n', /line 3: the date is ambiguous.*--date-order/],
  ['latin.csv', Buffer.from(csv(), 'latin1'), /not utf-8 text.*--encoding/],
  ['utf-16.txt', Buffer.from('one\ntwo\n', 'utf16le'), /UTF-16/],
  ['cut.csv.gz', gzipSync(csv()).subarray(0, 60), /gzip data is damaged or cut short/],
  ['cut.json', JSON.stringify(RECORDS, null, 2).slice(0, -30), /line 30: the JSON that begins here never ends/],
  ['open-quote.tsv', 'query\tn\na\t1\n"b\t2\nc\t3\n', /line 3: a quotation mark.*--no-quotes/],
  ['swallowed-rows.tsv', 'query\tn\n"a\t1\nb\t2\nsize 5" disk"\t3\n', /line 2: a quotation mark/],
  ['no-input.csv', 'time,task,cost\n2026-03-12,search,1\n2026-03-12,search,1\n', /no column.*--input/],
  ['twice.csv', 'prompt,prompt\na,b\n', /two columns are named prompt/],
  ['no-input.jsonl', jsonLines([{ frage: 'a' }, { frage: 'b' }]), /--input.*has: frage/],
  ['header.csv', 'prompt,time\n', /holds no requests/],
  ['empty.txt', '\n', /is empty/],
  ['titled.json', `March\n${JSON.stringify({ tags: ['a'], data: RECORDS }, null, 2)}`, /line 1: the JSON is not valid/],
  ['not.json', 'hello\nworld\n', /no record can be read/],
  ['sites.jsonl', jsonLines(times(5001, (i) => ({ task: `t${i}`, prompt: 'a' }))), /over 5000 call sites/],
])('%s is refused with the cause', (name, content, message) =>
  expect(report(write(name, content))).rejects.toMatchObject({
    code: 'invalid_log',
    message: expect.stringMatching(message),
  }),
)

test('the command reads gzip from standard input, and ends a refusal with one line and a failing code', () => {
  const main = fileURLToPath(new URL('../../src/cli/main.ts', import.meta.url))
  const run = (input) =>
    spawnSync(process.execPath, ['--import', 'tsx', main, 'analyze', '--json'], { input, encoding: 'utf8' })
  expect(JSON.parse(run(gzipSync(csv())).stdout)).toMatchObject({ requests: 5, distinct: 3, hitRate: 0.4 })
  const refused = run('')
  expect(refused.status).toBeGreaterThan(0)
  expect(refused.stderr).toMatch(/^.*standard input: the file is empty\.\n$/)
})

test('a missing file and a folder are named as such', async () => {
  await expect(report(`${folder}/nothing`)).rejects.toThrow(/no such file/)
  await expect(report(folder)).rejects.toThrow(/is a folder/)
})

test('the flags that the refusals name do work', async () => {
  const dates = write('a.csv', 'date,prompt\n01/01/2026,a\n01/02/2026,a\n')
  const within = async (order) =>
    (await report(dates, '--date-order', order, '--lifetimes', '7d')).byLifetime[0].hitRate
  expect([await within('mdy'), await within('dmy')]).toEqual([0.5, 0])
  expect(await report(write('a.tsv', 'query\tn\n"b\t2\nb\t3\n'), '--no-quotes')).toMatchObject({
    requests: 2,
    distinct: 2,
  })
  const counted = log([0, 90].map((ts) => ({ ts, prompt: 'a' })))
  expect(await report(counted)).toMatchObject({
    hits: 1,
    byLifetime: [],
    notes: [expect.stringContaining('--time-unit')],
  })
  expect(
    (await report(counted, '--time-unit', 's', '--lifetimes', '1m,2m')).byLifetime.map(({ hitRate }) => hitRate),
  ).toEqual([0, 0.5])
})

describe('broken lines are counted and located', () => {
  const problemsOf = async (name, content) =>
    (await report(write(name, content))).files[0].problems.map(({ kind, count, lines }) => [kind, count, lines])

  test('in JSON Lines', async () => {
    const deep = `{"prompt":${'['.repeat(5000)}1${']'.repeat(5000)}}`
    const lines = [
      'mpt":"cut"}',
      '{"prompt":"a"}',
      '',
      '{"message":"started"}',
      '{"prompt":""}',
      '{"prompt":"a","time":"soon"}',
      deep,
      '{"pro',
    ]
    expect(await problemsOf('a.jsonl', lines.join('\n'))).toEqual([
      ['broken', 3, [1, 7, 8]],
      ['no_input', 1, [4]],
      ['empty', 1, [5]],
      ['bad_time', 1, [6]],
    ])
  })

  test('in a table', async () => {
    expect(await problemsOf('a.csv', 'Title\nprompt,cost\n"a\nb",1\nc,d,2\ne,"1,234"\nf\n')).toEqual([
      ['broken', 2, [5, 7]],
      ['bad_number', 1, [6]],
    ])
  })
})

test('each line of plain text is an input, whatever it looks like', async () => {
  const lines = ['[INFO] a, b', '{name} said', 'query', 'Total', '[INFO] a, b', '"open', 'a ', 'a']
  expect(await report(write('a.txt', lines.join('\r\n')))).toMatchObject({ requests: 8, distinct: 7 })
})

test('records and characters that straddle the pieces of a long file are whole', async () => {
  const records = times(9000, (i) => ({ prompt: `${'日本"\\語😀'.repeat(10)}${i % 100}` }))
  const table = csv(
    records.map(({ prompt }) => [prompt]),
    ',',
    ['prompt'],
  )
  for (const path of [log(records), write('a.json', JSON.stringify(records)), write('a.csv', table)]) {
    expect(await site(path)).toMatchObject({ requests: 9000, distinct: 100 })
  }
})
