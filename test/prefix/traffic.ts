// Traffic for the prefix tests and benchmark, and the least that it could have cost.
import { readFileSync } from 'node:fs'
import { createPrefixPlanner, createPrefixSimulator } from 'sameworld/prefix'
import { prose, seeded } from '../../bench/workloads.ts'
import { outlineOf } from '../../src/llm/prefix/outline.ts'
import { readPrompt } from '../../src/llm/prefix/request.ts'
import { createRuleBook } from '../../src/llm/prefix/rules.ts'
import { dataPath } from '../support/needs.ts'

export interface Message {
  role: string
  content: string | null
  tool_calls?: { id: string; function: { name: string; arguments: string } }[] | undefined
  tool_call_id?: string | undefined
}
export interface Call {
  messages: Message[]
  time: number
}

export const SECOND = 1000
export const MINUTE = 60_000
export const TAU_BENCH = 'trajectories/tau-bench-gpt-4o-airline.jsonl'
export const SWE_AGENT = 'trajectories/swe-agent.jsonl'

export const text = (seed: number, length: number) => prose(seeded(seed * 7919 + 1), length)
export const system = (content: string): Message => ({ role: 'system', content })
export const user = (content: string): Message => ({ role: 'user', content })
export const assistant = (content: string): Message => ({ role: 'assistant', content })

export function trajectories(file: string): Message[][] {
  return readFileSync(dataPath(file), 'utf8')
    .trim()
    .split('\n')
    .map((line) => {
      const row = JSON.parse(line)
      return (row.traj ?? row.history).map((message: Message & { tool_call_ids?: string[] }) => ({
        role: message.role,
        content: message.content,
        tool_calls: message.tool_calls ?? undefined,
        tool_call_id: message.tool_call_id ?? message.tool_call_ids?.[0],
      }))
    })
}

export function conversation(seed: number, turns: number, instructions = text(0, 8000)): Message[] {
  const turn = (nth: number) => [user(text(seed * 1000 + nth, 1200)), assistant(text(seed * 1000 + nth + 500, 800))]
  return [system(instructions), ...Array.from({ length: turns }, (_, nth) => turn(nth + 1)).flat()]
}

/** The call before each reply. `lanes` conversations run at once; `gap` is the wait since the lane's last call. */
export function schedule(runs: Message[][], gap: (last: Message) => number, lanes = 1): Call[] {
  const clocks = Array.from({ length: lanes }, (_, lane) => lane * 50)
  const calls: Call[] = []
  for (const run of runs) {
    const lane = clocks.indexOf(Math.min(...clocks))
    run.forEach((message, index) => {
      if (message.role !== 'assistant') return
      const time = (clocks[lane] as number) + gap(run[index - 1] as Message)
      clocks[lane] = time
      calls.push({ messages: run.slice(0, index), time })
    })
  }
  return calls.sort((a, b) => a.time - b.time)
}

export const singles = (count: number, make: (nth: number) => Message[]): Message[][] =>
  Array.from({ length: count }, (_, nth) => [...make(nth + 1), assistant('')])
export const fixedPrompt = (count: number) =>
  singles(count, (nth) => [system(text(0, 12_000)), user(`${nth}. ${text(nth, 200)}`)])
export const oneOffs = (count: number) => singles(count, (nth) => [system('Summarise.'), user(text(nth, 10_000))])

function anthropic(messages: Message[]) {
  const converted = messages.slice(1).map(({ role, content, tool_calls, tool_call_id }) => {
    if (role === 'tool') return { role: 'user', content: [{ type: 'tool_result', tool_use_id: tool_call_id, content }] }
    if (!tool_calls) return { role, content }
    const uses = tool_calls.map(({ id, function: call }) => ({
      type: 'tool_use',
      id,
      name: call.name,
      input: JSON.parse(call.arguments),
    }))
    return { role, content: [...(content ? [{ type: 'text', text: content }] : []), ...uses] }
  })
  return { model: 'claude-sonnet-4-6', max_tokens: 1024, system: messages[0]?.content, messages: converted }
}

function responses(messages: Message[]) {
  const input = messages.flatMap(({ role, content, tool_calls = [], tool_call_id }): object[] => {
    if (role === 'tool') return [{ type: 'function_call_output', call_id: tool_call_id, output: content }]
    const calls = tool_calls.map(({ id, function: call }) => ({ type: 'function_call', call_id: id, ...call }))
    return [...(content ? [{ role, content }] : []), ...calls]
  })
  return { model: 'gpt-5.6', input }
}

export const formats = { anthropic, chat: (messages: Message[]) => ({ model: 'gpt-5.6', messages }), responses }
export type Format = (messages: Message[]) => object

/** The planner's requests are billed as sent, by a simulator that shares no state with it. */
export function costs(calls: Call[], format: Format) {
  const planner = createPrefixPlanner()
  const [none, automatic, planned] = [
    createPrefixSimulator({ markers: 'none' }),
    createPrefixSimulator({ markers: 'automatic' }),
    createPrefixSimulator(),
  ]
  const requests = calls.map(({ messages, time }) => ({ request: format(messages), time }))
  for (const { request, time } of requests) {
    none.send(request, { time })
    automatic.send(request, { time })
    planned.send(planner.plan(request, { tenant: 'acme', time }).request, { time })
  }
  return {
    none: none.total.cost,
    automatic: automatic.total.cost,
    planned: planned.total.cost,
    bound: lowerBound(requests),
  }
}

/**
 * No placement of markers costs less than this, even one chosen in hindsight. Each stretch of tokens is priced by
 * itself, free of the limits on markers and lookback, and three rules remain: it is read only after it was written,
 * never after a gap past the longest lifetime, and not after a gap past the short one if that is what was just paid for.
 */
export function lowerBound(requests: { request: object; time: number }[]): number {
  const rulesOf = createRuleBook()
  const stretches = new Map<number, { tokens: number; times: number[] }>()
  let rules: ReturnType<typeof rulesOf>
  let cost = 0
  for (const { request, time } of requests) {
    const prompt = readPrompt(request, {})
    rules = prompt && rulesOf(prompt.model, prompt.api)
    if (!prompt || !rules) throw new Error('The bound needs requests for a known model.')
    const outline = outlineOf(prompt, rules)
    let covered = 0
    for (const { hash, tokens, part } of outline.blocks) {
      // OpenAI's own marker can end a user or tool message that takes no explicit one.
      const canEnd = part.markable || part.role === 'user' || part.role === 'tool'
      if (!canEnd || tokens < rules.minTokens) continue
      const stretch = stretches.get(hash) ?? { tokens: tokens - covered, times: [] }
      stretch.times.push(time)
      stretches.set(hash, stretch)
      covered = tokens
    }
    cost += outline.tokens - covered
  }
  if (!rules) return 0
  const [short, long = short] = rules.terms
  for (const { tokens, times } of stretches.values()) {
    // The least that the uses from here on can cost, when the stretch is not cached, and when it is.
    let cold = 0
    let warm = 0
    for (let use = times.length - 1; use >= 0; use--) {
      const gap = (times[use + 1] ?? Number.POSITIVE_INFINITY) - (times[use] as number)
      const kept = gap < long.ms ? warm : cold
      warm = rules.read + kept
      cold = Math.min(1 + cold, (gap < short.ms ? short.write : long.write) + kept)
    }
    cost += tokens * cold
  }
  return cost
}
