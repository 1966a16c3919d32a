import { once } from 'node:events'
import { createServer } from 'node:http'
import { json } from 'node:stream/consumers'
import { definePrompt, diagnosePrefix } from 'sameworld/prefix'
import { expect, test } from 'vitest'
import { callEachSdk, markers } from './sdk-calls.ts'
import { text } from './traffic.ts'

const instructions = text(0, 16_000)
const find = { name: 'find', description: 'Finds.', parameters: { type: 'object', properties: { z: {}, a: {} } } }
const prompt = definePrompt({ instructions, tools: [find, { name: 'cancel' }], output: { type: 'object' } })
const models = { chat: 'gpt-5.6', responses: 'gpt-5.6', anthropic: 'claude-sonnet-4-6', gemini: 'gemini-2.5-pro' }

test.each(Object.entries(models))('%s: equal parts give equal bytes, and the stable ones come first', (api, model) => {
  const parameters = { properties: { z: {}, a: {} }, type: 'object' }
  const shuffled = definePrompt({
    output: { type: 'object' },
    tools: [{ name: 'cancel' }, { ...find, parameters }],
    instructions,
  })
  parameters.properties = {}
  const parts = { model, material: 'Terms.', input: 'A?' }
  const bytes = JSON.stringify(prompt[api](parts))
  expect(JSON.stringify(shuffled[api](parts))).toBe(bytes)
  expect(bytes).toContain('{"z":{},"a":{}}')
  expect(diagnosePrefix(bytes, prompt[api]({ ...parts, input: 'B?' }))).toMatchObject({ cause: 'new_content' })
  expect(diagnosePrefix(bytes, prompt[api]({ ...parts, material: 'Other.' })).sharedTokens).toBeGreaterThan(2000)
})

test('editing one request does not change the next', () => {
  const build = () => prompt.anthropic({ model: 'm', input: 'A?' })
  build().tools[1].input_schema.properties.z.edited = true
  expect(JSON.stringify(build())).not.toContain('edited')
})

test.each([
  [() => definePrompt({ instruction: 'x' }), /Did you mean 'instructions'/],
  [() => definePrompt({ instructions: 'x', tools: [find, find] }), /name must be its own/],
  [() => definePrompt({ instructions: 'x', output: { parse() {} } }), /plain JSON/],
  [() => prompt.chat({ model: 'm' }), /input must be given/],
  [() => prompt.chat({ model: 'm', input: 3 }), /input must be text/],
])('bad parts are refused (%#)', (action, message) => {
  expect(action).toThrow(message)
})

test('the real SDKs send built and planned requests, markers included', async () => {
  const received = []
  const server = createServer(async (request, response) => {
    received.push(await json(request))
    response.setHeader('content-type', 'application/json').end('{"output":[]}')
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  try {
    await callEachSdk(prompt, `http://127.0.0.1:${server.address().port}`)
  } finally {
    server.close().closeAllConnections()
  }
  const [chat, responses, anthropic, , gemini] = received
  expect(chat.messages[0].content[1].prompt_cache_breakpoint).toEqual(markers.openai)
  expect(responses.input[0].content[1].prompt_cache_breakpoint).toEqual(markers.openai)
  expect(anthropic.system[1].cache_control).toEqual(markers.anthropic)
  expect(gemini.systemInstruction.parts[0].text).toBe(instructions)
  expect(gemini.tools[0].functionDeclarations.map((tool) => tool.name)).toEqual(['cancel', 'find'])
})
