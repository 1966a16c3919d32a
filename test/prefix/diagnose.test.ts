import { diagnosePrefix } from 'sameworld/prefix'
import { expect, test } from 'vitest'
import { assistant, conversation, formats, system, text, user } from './traffic.ts'

const LONG = text(0, 8000)
const ask = (instructions = LONG, question = 'Why?', more = {}) => ({
  ...formats.anthropic([system(instructions), user(question)]),
  ...more,
})
const tool = (name: string, input_schema: object = { type: 'object' }) => ({ name, input_schema })
const withTools = (...tools) => ask(LONG, 'Why?', { tools })
const run = conversation(1, 8)
const chat = (more) => ({ ...formats.chat([system(LONG), user('Why?')]), ...more })
const gemini = (...names: string[]) => ({
  model: 'gemini-2.5-pro',
  contents: LONG + LONG,
  config: { tools: [{ functionDeclarations: names.map((name) => ({ name })) }] },
})

test.each([
  ['timestamp', 'system', ask(`Now: 2027-01-02T10:00:01Z\n${LONG}`), ask(`Now: 2027-01-02T10:00:09Z\n${LONG}`)],
  ['timestamp', 'system', ask(`${LONG} It is Monday.`), ask(`${LONG} It is Tuesday.`)],
  ['id', 'system', ask(`Session 9f1c-77ab. ${LONG} End 1a2b`), ask(`Session 03de-12cc. ${LONG} End 9z8y`)],
  ['whitespace', 'system', ask(`Hi.\n${LONG}`), ask(`Hi.\r\n${LONG}`)],
  ['instructions_changed', 'system', ask(`Greet Ann. ${LONG}`), ask(`Greet Bob. ${LONG}`)],
  ['tools_reordered', 'tools[0]', withTools(tool('a'), tool('b')), withTools(tool('b'), tool('a'))],
  ['tools_reordered', 'config.tools[0].functionDeclarations[0]', gemini('a', 'b'), gemini('b', 'a')],
  ['tools_changed', 'tools[1]', withTools(tool('a'), tool('b')), withTools(tool('a'))],
  ['tools_changed', 'tools[1]', withTools(tool('a')), withTools(tool('a'), tool('b'))],
  ['key_order', 'tools[0]', withTools(tool('a', { x: 1, y: 2 })), withTools(tool('a', { y: 2, x: 1 }))],
  ['model_changed', 'model', ask(), ask(LONG, 'Why?', { model: 'claude-sonnet-4-5' })],
  ['setting_changed', 'reasoning_effort', chat({ reasoning_effort: 'low' }), chat({ reasoning_effort: 'high' })],
  ['setting_changed', 'service_tier', chat({ service_tier: 'flex' }), chat({})],
  [
    'history_changed',
    'messages[1].content',
    formats.chat(run.slice(0, 14)),
    formats.chat([run[0], ...run.slice(3, 16)]),
  ],
  ['varying_first', 'messages[0].content', ask('Answer.', `Who? ${LONG}`), ask('Answer.', `How so? ${LONG}`)],
  ['mixed_block', 'messages[0].content', ask('Answer.', `${LONG} Who?`), ask('Answer.', `${LONG} How so?`)],
])('finds %s at %s', (cause, path, previous, next) => {
  const diagnosis = diagnosePrefix(previous, next)
  expect(diagnosis).toMatchObject({ cause, path })
  expect(diagnosis.lostTokens).toBeGreaterThan(1024)
  expect(diagnosis.message).toContain(path)
})

test('prices the loss, and shows the text apart from the message', () => {
  const diagnosis = diagnosePrefix(ask(`At 10:00. ${LONG}`), JSON.stringify(ask(`At 10:01. ${LONG}`)))
  expect(diagnosis.offset).toBe(7)
  expect(diagnosis.lostUsd).toBeCloseTo((diagnosis.lostTokens * (3 - 0.3)) / 1e6, 9)
  expect(diagnosis.excerpt.next).toMatch(/^At 10:01/)
  expect(diagnosis.message).not.toContain('10:0')
})

test('explains a break on an unknown model too, with a price only if given one', () => {
  const pair = ['10:00', '10:01'].map((time) => ({
    model: 'mine',
    messages: [system(`${time} ${LONG}`), user('Why?')],
  }))
  expect(diagnosePrefix(...pair)).toMatchObject({ cause: 'timestamp', lostUsd: undefined })
  expect(diagnosePrefix(...pair, { prices: { mine: { input: 1, cacheRead: 0.5 } } }).lostUsd).toBeGreaterThan(0)
})

const fetched = (question: string) =>
  formats.chat([system(LONG), user(question), assistant('On it.'), { role: 'tool', content: LONG }])
test.each([
  ['none', ask(), ask(LONG, 'Why?', { temperature: 1, system: [{ text: LONG, type: 'text', cache_control: {} }] })],
  ['none', formats.chat(run.slice(0, 2)), formats.chat(run.slice(0, 6))],
  ['new_content', ask(LONG, 'Where is order 1234?'), ask(LONG, 'Where is order 9876?')],
  ['new_content', formats.chat(run), formats.chat(conversation(2, 8))],
  ['new_content', fetched('I am Ann.'), fetched('I am Bob.')],
])('sees no fault in %s (%#)', (cause, previous, next) => {
  const diagnosis = diagnosePrefix(previous, next)
  expect(diagnosis).toMatchObject({ cause, lostTokens: 0, lostUsd: 0 })
  expect(diagnosis.sharedTokens).toBeGreaterThan(1024)
})

test('names the minimum when the shared prefix is too short', () => {
  const diagnosis = diagnosePrefix(ask(text(0, 2000), 'A?'), ask(text(0, 2000), 'B?'))
  expect(diagnosis).toMatchObject({ cause: 'below_minimum', lostTokens: diagnosis.sharedTokens })
  expect(diagnosis.message).toContain('1024')
})

test('says which request is not one', () => {
  expect(() => diagnosePrefix(ask(), 'hello')).toThrow(/^The next request must be/)
})
