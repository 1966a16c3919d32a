// Long runs of the simulation. A seed names the same schedule only while the engine takes the same steps.
//   --schedules N   how many seeds to run (10,000)      --from N   the first of them (0)
//   --seed N        run one seed and tell its story     --file F   the same for a schedule in a JSON file
//   --reached       list how often each feature and fault was reached
import { readFileSync } from 'node:fs'
import { parseArgs } from 'node:util'
import { explainFailure, tell } from './shrink.ts'
import { replay, runSeed } from './simulation.ts'

const text = { type: 'string' } as const
const { values } = parseArgs({
  options: { schedules: text, from: text, seed: text, file: text, reached: { type: 'boolean' } },
})

function wholeNumber(name: 'schedules' | 'from' | 'seed', otherwise = 0): number {
  const number = Number(values[name] ?? otherwise)
  if (Number.isSafeInteger(number) && number >= 0) return number
  console.error(`--${name} must be a whole number, 0 or more.`)
  process.exit(2)
}

async function runOne(): Promise<boolean> {
  const seed = wholeNumber('seed')
  const schedule = values.file ? JSON.parse(readFileSync(values.file, 'utf8')) : (await runSeed(seed)).schedule
  const report = await replay(schedule, true)
  console.log(report.violation && !values.file ? await explainFailure(seed, report) : tell(report))
  return report.violation === undefined
}

/** Goes on after a failure, and prints the first of each kind. */
async function runMany(): Promise<boolean> {
  const [from, count] = [wholeNumber('from'), wholeNumber('schedules', 10_000)]
  const failures = new Map<string, number[]>()
  const reached = new Map<string, number>()
  let steps = 0
  let last = { done: 0, cpu: process.cpuUsage() }
  for (let done = 1; done <= count; done++) {
    const seed = from + done - 1
    const report = await runSeed(seed)
    steps += report.steps
    for (const feature of report.reached) reached.set(feature, (reached.get(feature) ?? 0) + 1)
    if (report.violation) {
      const kind = `${report.violation.rule}: ${report.violation.what}`
      if (!failures.has(kind)) console.log(`${await explainFailure(seed, report)}\n`)
      failures.set(kind, [...(failures.get(kind) ?? []), seed])
    }
    if (done % 25_000 !== 0 && done !== count) continue
    const { user, system } = process.cpuUsage(last.cpu)
    const each = ((user + system) / 1000 / (done - last.done)).toFixed(2)
    last = { done, cpu: process.cpuUsage() }
    console.log(
      `${done} schedules, ${steps} steps, ${each} ms of CPU each, ${[...failures.values()].flat().length} failed`,
    )
  }
  if (values.reached) for (const [feature, times] of [...reached].sort()) console.log(`${feature}: ${times}`)
  for (const [kind, seeds] of failures)
    console.log(`${kind}: ${seeds.length}, with seeds ${seeds.slice(0, 8).join(' ')}`)
  return failures.size === 0
}

process.exitCode = (await (values.seed === undefined && values.file === undefined ? runMany() : runOne())) ? 0 : 1
