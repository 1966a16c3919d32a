// `sameworld analyze` on a generated log, against a program that only reads and parses the same file.
// Each runs in a process of its own, so that its peak memory can be told. The target is set for a gigabyte, over which
// start-up and the samples count for little: SAMEWORLD_BENCH_MB=1024 runs that, in a few minutes.
import { execFileSync } from 'node:child_process'
import { closeSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { median } from '../harness.ts'

const MEGABYTES = Number(process.env.SAMEWORLD_BENCH_MB ?? 100)
const ROUNDS = MEGABYTES > 500 ? 1 : 3
const TARGET = { times: 4, megabytes: 512 }
const CLI = process.env.SAMEWORLD_CLI ?? fileURLToPath(new URL('../../dist/cli.js', import.meta.url))

const READ_AND_PARSE = `
  const lines = require('node:readline').createInterface({ input: require('node:fs').createReadStream(process.argv[1]) })
  lines.on('line', (line) => JSON.parse(line))`
const TELL_USAGE = `data:text/javascript,import { writeSync } from 'node:fs'
  ;process.on('exit', () => writeSync(1, '\\n' + JSON.stringify(process.resourceUsage())))`

const WORDS =
  'order refund invoice delivery account password plan upgrade cancel address late broken missing twice'.split(' ')

function textOf(seed: number, words: number): string {
  const word = (_: unknown, place: number) =>
    WORDS[(Math.imul(seed + 1, 2654435761 + place * 40503) >>> 9) % WORDS.length]
  return `${Array.from({ length: words }, word).join(' ')} #${seed}`
}

const SYSTEM = textOf(0, 90)
const SHAPES: Record<string, (id: number) => object> = {
  'chat requests with answers': (id) => ({
    task: `site-${id % 5}`,
    latency_ms: 400 + (id % 900),
    request: {
      model: 'gpt-4o-mini',
      temperature: 0,
      messages: [
        { role: 'system', content: SYSTEM },
        { role: 'user', content: textOf(id, 50) },
      ],
    },
    response: {
      choices: [{ index: 0, finish_reason: 'stop', message: { role: 'assistant', content: textOf(id + 7, 50) } }],
      usage: { prompt_tokens: 160, completion_tokens: 55 },
    },
  }),
  'prompts of 1 KB': (id) => ({ prompt: textOf(id, 130) }),
  'short queries': (id) => ({ query: textOf(id, 6) }),
  'bare queries of 25 bytes': (id) => ({ time: undefined, tenant: undefined, query: `item ${id}` }),
}

/** Three requests in four are new. Times are a little out of order, as in a log written when calls end. */
function generate(path: string, shape: (id: number) => object): { requests: number; distinct: number } {
  const file = openSync(path, 'w')
  let [bytes, requests, distinct] = [0, 0, 0]
  while (bytes < MEGABYTES * 1024 * 1024) {
    const lines = Array.from({ length: 1000 }, () => {
      const id = ++requests % 4 === 0 ? Math.floor(distinct * Math.random() ** 3) : distinct++
      const time = new Date(Date.UTC(2026, 0) + requests * 50 - Math.random() * 500).toISOString()
      return `${JSON.stringify({ time, tenant: `t${id % 40}`, ...shape(id) })}\n`
    })
    bytes += writeSync(file, lines.join(''))
  }
  closeSync(file)
  return { requests, distinct }
}

function run(...args: string[]) {
  const start = performance.now()
  const output = execFileSync(process.execPath, ['--import', TELL_USAGE, ...args], { encoding: 'utf8' })
  const seconds = (performance.now() - start) / 1000
  const end = output.lastIndexOf('\n')
  const { maxRSS, userCPUTime, systemCPUTime }: NodeJS.ResourceUsage = JSON.parse(output.slice(end))
  return { seconds, cpu: (userCPUTime + systemCPUTime) / 1e6, megabytes: maxRSS / 1024, output: output.slice(0, end) }
}

console.log(`\n## Analysing ${MEGABYTES} MB of JSON Lines\n`)
console.log(
  '| log | requests | read and parse | analyze | ratio | CPU ratio | peak memory | target |\n| - | - | - | - | - | - | - | - |',
)
const folder = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
try {
  for (const [name, shape] of Object.entries(SHAPES)) {
    const path = join(folder, 'log.jsonl')
    const { requests, distinct } = generate(path, shape)
    const rounds = Array.from(
      { length: ROUNDS },
      () => [run('-e', READ_AND_PARSE, path), run(CLI, 'analyze', path, '--json')] as const,
    )
    if (rounds.some(([, ours]) => JSON.parse(ours.output).distinct !== distinct))
      throw new Error(`${name}: wrong count`)
    const [baseline, ours] = [
      median(rounds.map(([each]) => each.seconds)),
      median(rounds.map(([, each]) => each.seconds)),
    ]
    const peak = Math.max(...rounds.map(([, each]) => each.megabytes))
    const met = ours <= TARGET.times * baseline && peak < TARGET.megabytes
    const cells = [
      name,
      requests.toLocaleString('en-US'),
      `${baseline.toFixed(2)} s`,
      `${ours.toFixed(2)} s`,
      `${(ours / baseline).toFixed(2)}x`,
      `${median(rounds.map(([baseline, ours]) => ours.cpu / baseline.cpu)).toFixed(2)}x`,
      `${peak.toFixed(0)} MB`,
      MEGABYTES < 1000 ? 'set for 1 GB' : `${TARGET.times}x, ${TARGET.megabytes} MB ${met ? 'met' : 'MISSED'}`,
    ]
    console.log(`| ${cells.join(' | ')} |`)
  }
} finally {
  rmSync(folder, { recursive: true })
}
