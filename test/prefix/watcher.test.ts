import fc from 'fast-check'
import { createPrefixSimulator } from 'sameworld/prefix'
import { expect, test } from 'vitest'
import { createPrefixWatcher } from '../../src/llm/prefix/watcher.ts'
import { createPrices } from '../../src/llm/prices.ts'
import { needsData } from '../support/needs.ts'
import {
  conversation,
  fixedPrompt,
  formats,
  oneOffs,
  SWE_AGENT,
  schedule,
  system,
  TAU_BENCH,
  text,
  trajectories,
  user,
} from './traffic.ts'

const LONG = text(0, 8000)
const prices = createPrices()
const usageOf = (usage = {}) => ({
  inputTokens: 2000,
  readTokens: 0,
  writtenTokens: 0,
  writtenLongTokens: 0,
  outputTokens: 1,
  ...usage,
})
const callOf = (messages, more = {}) => ({
  tenant: 'acme',
  task: 'chat',
  provider: 'anthropic',
  api: 'messages',
  model: 'claude-sonnet-4-6',
  body: JSON.stringify(formats.anthropic(messages)),
  time: 0,
  ...more,
})
const stamped = (nth: number) => `SECRET ${new Date(nth * 1000).toISOString()} ${LONG}`
const breakingCall = (nth: number, more = {}) => callOf([system(stamped(nth)), user('Why?')], more)

/** Nothing is marked, so the provider reads nothing and cannot vouch for any prefix. */
function breaksIn(calls) {
  const watcher = createPrefixWatcher()
  const provider = createPrefixSimulator()
  return calls
    .map(({ messages, time }) => callOf(messages, { time }))
    .flatMap((call) => watcher.observe(call, usageOf(provider.send(call.body)), prices))
    .filter(Boolean)
}

test('tells once of a prefix that keeps breaking, without its text', () => {
  const watcher = createPrefixWatcher()
  const events = Array.from({ length: 20 }, (_, nth) => watcher.observe(breakingCall(nth), usageOf(), prices))
  expect(events.flatMap((some, nth) => (some ? [nth] : []))).toEqual([3])
  expect(events[3]).toMatchObject({ cause: 'timestamp', path: 'system' })
  expect(events[3].lostUsd).toBeGreaterThan(0)
  expect(JSON.stringify(events)).not.toMatch(/SECRET|1970|warehouse/)
})

test('finds breaks among interleaved conversations', () => {
  const calls = schedule(
    [1, 2, 3].map((seed) => conversation(seed, 12)),
    () => 1000,
    3,
  )
  const withClock = calls.map(({ messages, time }, nth) => ({ messages: messages.with(0, system(stamped(nth))), time }))
  const windowed = calls.map(({ messages, time }) => ({
    messages: [messages[0], ...messages.slice(1).slice(-11)],
    time,
  }))
  expect(breaksIn(withClock).map((event) => event.cause)).toEqual(['timestamp'])
  expect(breaksIn(windowed).map((event) => event.cause)).toEqual(['history_changed'])
})

test.each([
  ['a changing question', fixedPrompt(30), 1],
  ['one-off prompts', oneOffs(30), 1],
  ['interleaved conversations', Array.from({ length: 12 }, (_, seed) => conversation(seed, 6)), 6],
  ['two variants of a prompt', Array.from({ length: 30 }, (_, seed) => conversation(seed, 1, stamped(seed % 2))), 1],
  [
    'one new version of a prompt',
    Array.from({ length: 30 }, (_, seed) => conversation(seed, 1, stamped(+(seed > 9)))),
    1,
  ],
])('sees no break in %s', (_, runs, lanes) => {
  expect(breaksIn(schedule(runs, () => 1000, lanes))).toEqual([])
})

test.runIf(needsData(TAU_BENCH, 'prefix breaks')).each([TAU_BENCH, SWE_AGENT])('sees no break in %s', (file) => {
  expect(breaksIn(schedule(trajectories(file).slice(0, 100), () => 1000, 7))).toEqual([])
})

test('sees no break where the provider read the prefix, or across tenants', () => {
  const watcher = createPrefixWatcher()
  for (let nth = 0; nth < 10; nth++) {
    expect(watcher.observe(breakingCall(nth), usageOf({ readTokens: 1990 }))).toBeUndefined()
    expect(watcher.observe(breakingCall(nth, { tenant: `t${nth}` }), usageOf())).toBeUndefined()
  }
})

test('forgets a tenant, and its calls that were under way', () => {
  const watcher = createPrefixWatcher()
  const observe = (nth: number, time: number) => watcher.observe(breakingCall(nth, { time }), usageOf()) !== undefined
  const before = [0, 1, 2].map((nth) => observe(nth, 0))
  watcher.forget('acme')
  const underWay = [3, 4, 5, 6].map((nth) => observe(nth, 0))
  const later = [7, 8, 9, 10].map((nth) => observe(nth, Date.now() + 1000))
  expect([...before, ...underWay, ...later].indexOf(true)).toBe(10)
})

test('plans a body, and passes on what it cannot read', () => {
  const watcher = createPrefixWatcher()
  expect(watcher.plan(breakingCall(0))).toContain('"cache_control"')
  const deep = `{"messages":[${'['.repeat(5000)}${']'.repeat(5000)}]}`
  for (const body of ['', '{', 'null', '{"messages":3}', deep])
    expect(watcher.plan(breakingCall(0, { body }))).toBe(body)
})

test('no JSON makes it throw or send what is not JSON', () => {
  const field = fc.constantFrom(
    'role',
    'content',
    'type',
    'text',
    'output',
    'parts',
    'source',
    'mimeType',
    'toString',
    '__proto__',
  )
  const { odd } = fc.letrec((tie) => ({
    odd: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(LONG, '', 'user', 'system', 'text', 'input_text', 'image', 'function_call_output', null, 0, true),
      fc.array(tie('odd'), { maxLength: 3 }),
      fc.dictionary(field, tie('odd'), { maxKeys: 4 }),
    ),
  }))
  const models = { messages: 'claude-opus-5', chat: 'gpt-5.6', responses: 'gpt-5.6', generate: 'gemini-2.5-pro' }
  const list = fc.array(odd, { maxLength: 3 })
  const request = fc.record({
    messages: list,
    input: odd,
    contents: odd,
    system: odd,
    instructions: odd,
    tools: odd,
    config: odd,
  })
  const watcher = createPrefixWatcher()
  const property = fc.property(request, fc.constantFrom(...Object.entries(models)), (body, [api, model]) => {
    const call = breakingCall(0, { api, model, body: JSON.stringify(body) })
    expect(JSON.parse(watcher.plan(call))).toBeTypeOf('object')
    expect(() => watcher.observe(call, usageOf({ inputTokens: 5000 }))).not.toThrow()
  })
  fc.assert(property, { numRuns: 1500 })
})
