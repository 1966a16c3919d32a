import fc from 'fast-check'
import { createPrefixPlanner, createPrefixSimulator, defaultPrefixPlanner, planPrefix } from 'sameworld/prefix'
import { describe, expect, test } from 'vitest'
import { assistant, conversation, formats, MINUTE, system, text, user } from './traffic.ts'

const LONG = text(0, 8000)
const ask = (question: string, format: any = formats.anthropic) => format([system(LONG), user(question)])
const paths = (plan) => plan.markers.map((marker) => marker.path)

function planEach(calls: number, make, gap = 1000) {
  const planner = createPrefixPlanner()
  return Array.from({ length: calls }, (_, nth) => planner.plan(make(nth), { tenant: 'acme', time: nth * gap }))
}

describe('placement', () => {
  test('marks a fixed prompt at once, and soon stops marking the question', () => {
    const plans = planEach(10, (nth) => ask(`Question ${nth}`))
    for (const plan of plans) expect(paths(plan)).toContain('system')
    expect(plans[9].request).toEqual({
      ...ask('Question 9'),
      system: [{ type: 'text', text: LONG, cache_control: { type: 'ephemeral' } }],
    })
    expect(plans[9].expected.writtenTokens).toBe(0)
  })

  test('stops marking one-off prompts, and starts again when one repeats', () => {
    const plans = planEach(22, (nth) => formats.anthropic([system(text(Math.min(nth, 19), 8000)), user(`Q${nth}`)]))
    expect(plans.slice(6, 20).map((plan) => plan.reason)).toEqual(Array(14).fill('not_worth_writing'))
    expect(paths(plans[20])).toEqual(['system'])
    expect(plans[21].expected.readTokens).toBeGreaterThan(1024)
  })

  test("turns off OpenAI's own marker where it would only cost", () => {
    const { request } = planEach(10, (nth) => formats.chat([system('Sum up.'), user(text(nth, 8000))])).at(-1)
    expect(request.prompt_cache_options).toEqual({ mode: 'explicit' })
    expect(JSON.stringify(request)).not.toContain('prompt_cache_breakpoint')
  })

  test('takes the longer lifetime when calls come further apart, where the API has one', () => {
    const ttls = (format) =>
      planEach(3, (nth) => ask(`Q${nth}`, format), 40 * MINUTE).map((plan) => plan.markers[0]?.ttl)
    expect(ttls(formats.anthropic)).toEqual(['5m', '1h', '1h'])
    expect(ttls(formats.responses)).toEqual(['30m', '12h', '12h'])
    expect(ttls(formats.chat)).not.toContain('12h')
  })

  test('reads a turn that lies beyond the lookback', () => {
    const run = conversation(1, 30)
    const [first, second] = planEach(2, (nth) => formats.anthropic(run.slice(0, nth ? 60 : 4)))
    const provider = createPrefixSimulator()
    const written = provider.send(first.request, { time: 0 }).writtenTokens
    expect(provider.send(second.request, { time: 1000 }).readTokens).toBe(written)
  })

  test('processes that share a conversation and no history still read what the others wrote', () => {
    for (const format of Object.values(formats)) {
      const planners = [createPrefixPlanner(), createPrefixPlanner(), createPrefixPlanner()]
      const [planned, automatic] = [createPrefixSimulator(), createPrefixSimulator({ markers: 'automatic' })]
      const run = conversation(1, 15)
      for (let turn = 1; turn <= 15; turn++) {
        const [request, time] = [format(run.slice(0, 2 * turn)), turn * 1000]
        planned.send(planners[turn % 3].plan(request, { time }).request, { time })
        automatic.send(request, { time })
      }
      expect(planned.total.cost).toBeLessThanOrEqual(automatic.total.cost * 1.02)
    }
  })

  test('never marks thinking, empty text or a deferred tool', () => {
    const request = {
      model: 'claude-sonnet-4-6',
      tools: [
        { name: 'a', description: LONG, input_schema: {} },
        { name: 'b', defer_loading: true },
      ],
      messages: [
        user('Hi'),
        { role: 'assistant', content: [{ type: 'thinking', thinking: 'Hm', signature: 's' }] },
        user(' '),
      ],
    }
    expect(paths(createPrefixPlanner().plan(request))).toEqual(['tools[0]', 'messages[0].content'])
  })

  test('on any traffic, keeps to the limits and changes nothing but markers', () => {
    const call = fc.record({
      run: fc.nat(2),
      turns: fc.integer({ min: 1, max: 6 }),
      gap: fc.constantFrom(1, 10, 45, 900),
    })
    const runs = [0, 1, 2].map((seed) => conversation(seed, 6, text(seed % 2, 6000)))
    const unmarked = (_, value) => {
      if (!Array.isArray(value) || value.length !== 1 || !value[0].text) return value
      return value[0].cache_control || value[0].prompt_cache_breakpoint ? value[0].text : value
    }
    const property = fc.property(
      fc.array(call, { maxLength: 15 }),
      fc.constantFrom(...Object.values(formats)),
      (calls, format) => {
        const [ofObjects, ofText] = [createPrefixPlanner(), createPrefixPlanner()]
        let time = 0
        for (const { run, turns, gap } of calls) {
          time += gap * MINUTE
          const request = format(runs[run].slice(0, 2 * turns))
          const plan = ofObjects.plan(request, { time })
          expect(JSON.parse(ofText.plan(JSON.stringify(request, null, 1), { time }).request)).toEqual(plan.request)
          const { prompt_cache_options, ...rest } = JSON.parse(JSON.stringify(plan.request), unmarked)
          expect(JSON.stringify(rest)).toBe(JSON.stringify(request))
          expect(plan.markers.length).toBeLessThanOrEqual(format === formats.anthropic || prompt_cache_options ? 4 : 3)
          expect(plan.markers.map((marker) => marker.ttl.at(-1)).join('')).toMatch(/^h*m*$/)
        }
      },
    )
    fc.assert(property, { numRuns: 60 })
  })
})

describe('the body', () => {
  test('keeps every byte of JSON text, integer-like keys and large integers included', () => {
    const schema = '{"properties":{"b":{},"2":{"const":12345678901234567890},"1":{"const":1.0},"cache_control":{}}}'
    const body = (instructions: string, block: string) =>
      ` {"system":"x", "tools":[{"name":"t\\\\","input_schema":${schema}}],\n"\\u0073ystem" : ${instructions},` +
      `"model":"claude-sonnet-4-6","messages":[{"role":"user","content":[{"type":"text","text":"]}\\"\\u00e9"${block}}]}]}\n`
    const long = JSON.stringify(LONG)
    const marker = '"cache_control":{"type":"ephemeral"}'
    const expected = body(`[{"type":"text","text":${long},${marker}}]`, `,${marker}`)
    expect(createPrefixPlanner().plan(body(long, '')).request).toBe(expected)
    expect(createPrefixPlanner().plan(body(long, ',"cache_control":null')).request).toBe(expected)
  })

  test('leaves the object that it was given unchanged', () => {
    const request = formats.anthropic([system(LONG), user('a'), assistant('b'), user('c')])
    const copy = structuredClone(request)
    expect(planPrefix(request, { tenant: 'unchanged' }).request).not.toEqual(copy)
    expect(request).toEqual(copy)
    defaultPrefixPlanner.forget('unchanged')
    expect(defaultPrefixPlanner.size).toBe(0)
  })

  test('makes a bare Responses input one user message when it needs a marker', () => {
    const { request } = planEach(2, () => JSON.stringify({ model: 'gpt-5.6', input: LONG }), 40 * MINUTE)[1]
    const block = { type: 'input_text', text: LONG, prompt_cache_breakpoint: { mode: 'explicit', ttl: '12h' } }
    expect(JSON.parse(request).input).toEqual([{ role: 'user', content: [block] }])
  })

  const marked = { type: 'text', text: 'x', cache_control: { type: 'ephemeral' } }
  test.each([
    ['already_marked', { ...ask('Q'), cache_control: { type: 'ephemeral' } }],
    [
      'already_marked',
      { ...ask('Q'), messages: [{ role: 'user', content: [{ type: 'tool_result', content: [marked] }] }] },
    ],
    ['already_marked', { ...ask('Q', formats.chat), prompt_cache_options: { mode: 'implicit' } }],
    ['unknown_model', { ...ask('Q'), model: 'claude-opus-5-9' }],
    ['unknown_model', { ...ask('Q', formats.chat), model: 'gpt-5.9' }],
    ['unknown_model', { ...ask('Q', formats.chat), model: 'claude-sonnet-4-6' }],
    ['unknown_model', { ...ask('Q', formats.chat), model: 'constructor' }],
    ['below_minimum', { ...ask('Q'), model: 'claude-haiku-4-5-20251001' }],
    ['provider_managed', { model: 'gemini-2.5-pro', contents: LONG }],
  ])('%s: the request is left alone', (reason, request) => {
    const plan = createPrefixPlanner().plan(request, { tenant: 'acme' })
    expect(plan).toMatchObject({ reason, markers: [] })
    expect(plan.request).toBe(request)
  })

  test('adds no marker to a prompt whose start the provider holds', () => {
    const request = { model: 'gpt-5.6', previous_response_id: 'resp_1', input: LONG }
    expect(createPrefixPlanner().plan(request)).toMatchObject({ reason: 'server_state', request })
  })

  test.each(['gpt-4o', 'gpt-5.6'])('%s gets a cache key for each tenant, unless it has one', (model) => {
    const keyOf = (tenant, task, own = {}) =>
      createPrefixPlanner().plan({ ...ask('Q', formats.chat), model, ...own }, { tenant, task }).request
        .prompt_cache_key
    expect(keyOf('acme', 'a')).toMatch(/^sw-[0-9a-f]{32}$/)
    expect(keyOf('acme', 'a')).toBe(keyOf('acme', 'b'))
    expect(keyOf('acme', 'a')).not.toBe(keyOf('globex', 'a'))
    expect(keyOf('acme', 'a', { prompt_cache_key: 'mine' })).toBe('mine')
  })
})

describe('history', () => {
  test('is kept for each tenant and task, and can be forgotten', () => {
    const planner = createPrefixPlanner()
    const read = (tenant, task) => planner.plan(ask('Q'), { tenant, task, time: 0 }).expected.readTokens > 0
    expect([read('a', 'b:k'), read('a:b', 'k'), read('a', 'k'), read('a', 'b:k')]).toEqual([false, false, false, true])
    planner.forget('a')
    expect([read('a', 'b:k'), read('a:b', 'k')]).toEqual([false, true])
  })

  test('stays within its limit, however many tenants and prompts come', () => {
    const planner = createPrefixPlanner({ maxRecords: 2000 })
    let most = 0
    for (let nth = 0; nth < 6000; nth++) {
      planner.plan(ask(`Q${nth}`), { tenant: nth < 3000 ? 'busy' : `t${nth}`, time: nth * MINUTE })
      most = Math.max(most, planner.size)
    }
    expect(most).toBeGreaterThan(1500)
    expect(most).toBeLessThanOrEqual(2000)
  })
})

describe('options', () => {
  test('rules can be changed, and added for a new model', () => {
    const rules = { 'claude-sonnet-4-6': { minTokens: 9000 }, mine: { like: 'claude-opus-5', maxMarkers: 1 } }
    const planner = createPrefixPlanner({ rules })
    expect(planner.plan(ask('Q')).reason).toBe('below_minimum')
    expect(planner.plan({ ...ask('Q'), model: 'mine' }).markers).toHaveLength(1)
  })

  const cyclic = { model: 'gpt-5.6', messages: [{ role: 'user', content: [] }] }
  cyclic.messages[0].content.push(cyclic.messages[0])
  test.each([
    [() => planPrefix(ask('Q'), { tenent: 'a' }), /Did you mean 'tenant'/],
    [() => planPrefix(ask('Q'), { time: new Date() }), /time must be a number/],
    [() => planPrefix('{"messages": ['), /must be a request body/],
    [() => planPrefix({ model: 'gpt-5.6' }), /must be a request body/],
    [() => planPrefix(cyclic), /refers to itself/],
    [() => createPrefixPlanner({ rules: { mine: { minTokens: 1 } } }), /like must be a known model/],
    [() => createPrefixPlanner({ rules: { 'gpt-5.6': { minToken: 1 } } }), /Did you mean 'minTokens'/],
    [() => createPrefixPlanner({ rules: { 'gpt-5.6': { lifetimes: [] } } }), /one or two/],
  ])('bad input is refused with the cause (%#)', (action, message) => {
    expect(action).toThrow(message)
  })
})
