// What the prefix planner saves, by simulation, and how long it takes.
import { createPrefixPlanner, createPrefixSimulator } from 'sameworld/prefix'
import * as traffic from '../../test/prefix/traffic.ts'
import { needsData } from '../../test/support/needs.ts'
import { measure, report } from '../harness.ts'
import { chatRequests, seeded } from '../workloads.ts'

const { MINUTE, SECOND, schedule, singles, system, text, user } = traffic
const random = seeded(4)
const every = (gap: number) => () => gap
const atRandom = (mean: number) => () => -mean * Math.log(1 - random())
/** Tools answer in seconds. People take a minute at the median, and one in seven takes over five. */
const human = (last: traffic.Message) =>
  last.role === 'tool'
    ? 3 * SECOND
    : MINUTE * Math.exp(1.5 * Math.sqrt(-2 * Math.log(1 - random())) * Math.cos(2 * Math.PI * random()))

const workloads: Record<string, traffic.Call[]> = {}
for (const [name, file] of Object.entries({ 'tau-bench': traffic.TAU_BENCH, 'SWE-agent': traffic.SWE_AGENT })) {
  if (!needsData(file, `the prefix benchmark on ${name}`)) continue
  const runs = traffic.trajectories(file)
  workloads[`${name}, 10 s apart`] = schedule(runs, every(10 * SECOND))
  workloads[`${name}, 20 at once, 10 s apart`] = schedule(runs, every(10 * SECOND), 20)
  workloads[`${name}, 5 at once, human pauses`] = schedule(runs, human, 5)
  workloads[`${name}, 10 min apart`] = schedule(runs, every(10 * MINUTE))
}
const documents = singles(200, (nth) => [
  system('Answer.'),
  user(text(Math.ceil(nth / 4), 10_000)),
  user(`Question ${nth}?`),
])
const conversations = (count: number, instructions?: string) =>
  Array.from({ length: count }, (_, nth) => traffic.conversation(nth + 1, 5, instructions ?? text(nth + 500, 8000)))
Object.assign(workloads, {
  'fixed prompt, 10 s apart': schedule(traffic.fixedPrompt(200), every(10 * SECOND)),
  'fixed prompt, at random, mean 4 min': schedule(traffic.fixedPrompt(200), atRandom(4 * MINUTE)),
  'fixed prompt, 40 min apart': schedule(traffic.fixedPrompt(200), every(40 * MINUTE)),
  'fixed prompt, a day apart': schedule(traffic.fixedPrompt(200), every(24 * 60 * MINUTE)),
  'one-off prompts, 1 s apart': schedule(traffic.oneOffs(200), every(SECOND)),
  'short conversations, 8 min apart': schedule(conversations(24, text(0, 8000)), every(8 * MINUTE), 3),
  '60 unrelated conversations begun at once': schedule(conversations(60), every(20 * SECOND), 60),
  'four questions a document, 10 s apart': schedule(documents, every(10 * SECOND)),
})

console.log('\n## Simulated input cost, as a share of the cost with no markers\n')
console.log('The bound is a lower bound: no placement in hindsight costs less.\n')
console.log(
  '| traffic | API | calls | no markers | automatic | planner | bound | planner / bound | planner / automatic |',
)
console.log(`|${' --- |'.repeat(9)}`)
for (const [name, calls] of Object.entries(workloads)) {
  for (const [api, format] of Object.entries(traffic.formats)) {
    const { none, automatic, planned, bound } = traffic.costs(calls, format)
    const shares = [none, automatic, planned, bound].map((cost) => cost / none)
    const figures = [...shares, planned / bound, planned / automatic].map((figure) => figure.toFixed(3))
    console.log(`| ${[name, api, calls.length, ...figures].join(' | ')} |`)
  }
}

const planner = createPrefixPlanner()
const simulator = createPrefixSimulator({ markers: 'automatic' })
const long = JSON.parse(chatRequests(65_536, 1)[0] as string).messages
const shapes: Record<string, traffic.Message[]> = {
  '24 messages': long,
  '200 messages': [system(text(0, 2000)), ...Array.from({ length: 199 }, (_, nth) => user(text(nth, 290)))],
}
const timings = []
for (const [shape, messages] of Object.entries(shapes)) {
  for (const api of ['anthropic', 'chat'] as const) {
    const input = (nth: number) => JSON.stringify(traffic.formats[api]([...messages, user(`Question ${nth}?`)]))
    const contenders = [
      { name: 'plan', run: (body: string) => planner.plan(body, { tenant: 'acme', task: shape }) },
      { name: 'simulate', run: (body: string) => simulator.send(body) },
      { name: 'JSON.parse alone', run: (body: string) => JSON.parse(body) },
    ]
    timings.push({ ...(await measure({ name: `${api}, ${shape}`, input, contenders })), ratio: undefined })
  }
}
report('A 64 KB request as JSON text, its prefix seen before (target: 1K plans a second)', timings)
