import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { InMemoryTransport } from '@modelcontextprotocol/sdk/inMemory.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { generateText, tool } from 'ai'
import { cachedMcp, cachedTools } from 'sameworld/tools'
import { beforeEach, describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { deferred } from '../../src/base/maybe.ts'
import { mockModel } from '../ai-sdk/support.ts'
import { acme, createWorld, MINUTE, SECOND } from '../economics/world.ts'

beforeEach(() => void vi.spyOn(console, 'warn').mockImplementation(() => {}))

const order = (id) => `order:${id}`

/** A small database. `hooks` run inside the tools, after they have read or written. */
function shop(rules = {}, options = {}, world = createWorld()) {
  const db = { 1: 'new', 2: 'new' }
  const hooks = {}
  const reads = []
  const raw = {
    async get(id) {
      reads.push(id)
      const found = { status: db[id] }
      return (await hooks.get?.()) ?? found
    },
    async set(id, status) {
      db[id] = status
      return (await hooks.set?.()) ?? { id }
    },
    think: () => reads.push('think'),
  }
  const process = world.open(options)
  const toolsOf = (cache, caller = acme) =>
    cachedTools(cache, raw, {
      name: 'shop',
      caller,
      reads: { get: { entities: order } },
      writes: { set: { entities: order } },
      ...rules,
    })
  return { ...process, world, db, hooks, reads, toolsOf, tools: toolsOf(process.cache) }
}

describe('reads', () => {
  it('are served until a write names their entity, in any process, and unlisted tools always run', async () => {
    const { tools, toolsOf, world, reads } = shop()
    for (const id of [1, 2, 1, 2]) await tools.get(id)
    await toolsOf(world.open().cache).set(1, 'paid')
    expect([await tools.get(1), await tools.get(2)]).toEqual([{ status: 'paid' }, { status: 'new' }])
    for (const _ of [1, 2]) await tools.think()
    expect(reads).toEqual([1, 2, 1, 'think', 'think'])
  })

  it('end with their lifetime, or with what their result names', async () => {
    const rule = { ttl: '1m', resultEntities: () => order(2) }
    const { tools, world, reads } = shop({ reads: { get: rule } })
    const steps = [() => {}, () => {}, () => world.skip(MINUTE), () => tools.set(2, 'paid')]
    const counts = []
    for (const step of steps) {
      await step()
      await tools.get(1)
      counts.push(reads.length)
    }
    expect(counts).toEqual([1, 1, 2, 3])
  })

  it.each([
    ['isError', { isError: true }, {}],
    ['an error of the user’s own kind', 'Error: no', { isError: (result) => result === 'Error: no' }],
    ['a result whose rule throws', 'text', { reads: { get: { resultEntities: (text) => JSON.parse(text) } } }],
    ['an input whose rule throws', 'text', { reads: { get: { entities: () => undefined } } }],
    ['a result that nothing would end', 'text', { reads: { get: { entities: () => [] } } }],
  ])('give but do not store %s', async (_, result, rules) => {
    const { tools, hooks, reads } = shop(rules)
    hooks.get = () => result
    expect([await tools.get(1), await tools.get(1)]).toEqual([result, result])
    expect(reads).toHaveLength(2)
  })

  it('are apart by tenant, user, name and code, copied, and guarded on hits', async () => {
    let allowed = true
    const { cache, toolsOf, reads } = shop({ varyBy: ['user'] }, { authorize: () => allowed })
    const callers = ['a', 'b'].flatMap((tenant) => ['u', 'v'].map((user) => ({ tenant, user })))
    for (const caller of [...callers, ...callers, ...callers]) {
      const result = await toolsOf(cache, () => caller).get(1)
      expect(result).toEqual({ status: 'new' })
      result.status = 'edited'
    }
    expect(reads).toHaveLength(4)
    const other = (name, get) =>
      cachedTools(cache, { get }, { name, caller: acme, reads: { get: { ttl: '1h' } } }).get()
    const from = (value) => () => value
    expect([await other('x', from(1)), await other('y', from(2)), await other('y', () => 3)]).toEqual([1, 2, 3])
    allowed = false
    await expect(toolsOf(cache, callers[0]).get(1)).rejects.toMatchObject({ code: 'denied' })
    await expect(toolsOf(cache, callers[0]).set(1, 'x')).rejects.toMatchObject({ code: 'denied' })
  })

  it('that overlap a write are neither stored nor joined afterwards', async () => {
    const { tools, hooks } = shop()
    const [started, gate] = [deferred(), deferred()]
    hooks.get = () => started.resolve() ?? gate.promise
    const early = tools.get(1)
    await started.promise
    hooks.get = undefined
    await tools.set(1, 'paid')
    const late = tools.get(1)
    gate.resolve()
    expect([await early, await late, await tools.get(1)].map(({ status }) => status)).toEqual(['new', 'paid', 'paid'])
  })

  it('that see the middle of a write end with it', async () => {
    const { tools, hooks, db } = shop()
    await tools.get(1)
    hooks.set = async () => {
      expect(await tools.get(1)).toEqual({ status: 'paying' })
      db[1] = 'paid'
    }
    await tools.set(1, 'paying')
    expect(await tools.get(1)).toEqual({ status: 'paid' })
  })
})

describe('writes', () => {
  const broken = () => Promise.reject(new Error('midway'))

  it('run every time, concurrent ones too, and in every mode', async () => {
    for (const mode of ['on', 'observe', 'replay', 'off']) {
      const { tools, hooks } = shop({}, { mode })
      hooks.set = vi.fn()
      await Promise.all([tools.set(1, 'a'), tools.set(1, 'a')])
      expect(hooks.set).toHaveBeenCalledTimes(2)
    }
  })

  it('invalidate when they fail midway, and again in case they land late', async () => {
    const { tools, hooks, db, world, idle } = shop()
    await tools.get(1)
    hooks.set = broken
    await expect(tools.set(1, 'half')).rejects.toThrow('midway')
    expect(await tools.get(1)).toEqual({ status: 'half' })
    db[1] = 'landed'
    world.pass(MINUTE)
    await idle()
    expect(await tools.get(1)).toEqual({ status: 'landed' })
  })

  it.each([
    ['gives a result', undefined, [1]],
    ['throws', broken, [1, 2]],
    ['reports an error', () => ({ isError: true, id: 9 }), [1, 2]],
    ['gives what its rule cannot read', () => 'text', [1, 2]],
  ])('named by their result invalidate enough when one %s', async (_, hook, again) => {
    const { tools, hooks, reads } = shop({ writes: { set: { resultEntities: ({ id }) => order(id.toFixed()) } } })
    for (const id of [1, 2]) await tools.get(id)
    hooks.set = hook
    await tools.set(1, 'paid').catch(() => {})
    for (const id of [1, 2]) await tools.get(id)
    expect(reads.slice(2)).toEqual(again)
  })

  it.each([[{}], [{ entities: () => undefined }]])('that name nothing invalidate every read: %j', async (set) => {
    const { tools } = shop({ writes: { set } })
    await tools.get(1)
    await tools.set(1, 'paid')
    expect(await tools.get(1)).toEqual({ status: 'paid' })
  })

  function withLostMarks(rules) {
    const world = createWorld()
    const fault = { on: false }
    const mark = (...args) => (fault.on ? Promise.reject(new Error('down')) : world.store.authority.mark(...args))
    const store = { entries: world.store.entries, authority: { ...world.store.authority, mark } }
    return { fault, ...shop(rules, { store }, world) }
  }

  it('whose invalidation is not recorded say so, keep their result, and pay when the store is back', async () => {
    const { tools, toolsOf, fault, world, idle } = withLostMarks()
    await tools.get(1)
    fault.on = true
    const error = await tools.set(1, 'paid').catch((error) => error)
    expect(error).toMatchObject({ code: 'store_unavailable', message: expect.stringContaining('do not repeat') })
    expect(error.result.value).toEqual({ id: 1 })
    expect(await tools.get(1)).toEqual({ status: 'paid' })
    fault.on = false
    for (const _ of [1, 2]) {
      world.pass(30 * SECOND)
      await idle()
    }
    expect(await toolsOf(world.open().cache).get(1)).toEqual({ status: 'paid' })
  })

  it('resolve with onUnrecorded, and pay at close', async () => {
    const onUnrecorded = vi.fn()
    const { cache, tools, toolsOf, fault, world } = withLostMarks({ onUnrecorded })
    await tools.get(1)
    fault.on = true
    expect(await tools.set(1, 'paid')).toEqual({ id: 1 })
    expect(onUnrecorded).toHaveBeenCalledOnce()
    fault.on = false
    await cache.close()
    expect(await toolsOf(world.open().cache).get(1)).toEqual({ status: 'paid' })
  })
})

describe('under a parent', () => {
  it.each(['set', 'think'])('%s keeps every ancestor from being stored or shared', async (name) => {
    const { cache, toolsOf, hooks, reads } = shop()
    hooks.set = () => void reads.push('set')
    const parent = cache.derived('parent', { compute: (_, run) => toolsOf(cache, run)[name](1, 'paid') })
    const root = cache.derived('root', { compute: (_, run) => parent(run) })
    await Promise.all([root(acme), root(acme)])
    await root(acme)
    expect(reads).toEqual([name, name, name])
  })

  it('a read lets it be stored, until a write', async () => {
    const { cache, tools, toolsOf } = shop()
    const parent = cache.derived('parent', { compute: (_, run) => toolsOf(cache, run).get(1) })
    await parent(acme)
    expect((await parent.lookup(acme)).cache).toBe('hit')
    await tools.set(1, 'paid')
    expect(await parent(acme)).toEqual({ status: 'paid' })
  })
})

it.each([
  [{ name: undefined }, 'name must be'],
  [{ caller: undefined }, 'needs a caller'],
  [{ reads: { get: {} } }, 'entities, resultEntities or a ttl'],
  [{ reads: { get: { tll: 1 } } }, "Did you mean 'ttl'"],
  [{ writes: { sett: {} } }, "Did you mean 'set'"],
  [{ writes: { get: {} } }, 'not both'],
  [{ writes: { set: { entities: [''] } } }, 'not empty'],
])('refuses %j', (rules, message) => {
  expect(() => shop(rules)).toThrow(message)
})

describe('AI SDK tools', () => {
  const inputSchema = z.object({ id: z.string() })
  const byId = { entities: ({ id }) => order(id) }
  async function use(tools, toolName, more) {
    const content = [{ type: 'tool-call', toolCallId: crypto.randomUUID(), toolName, input: '{"id":"1"}' }]
    const model = mockModel({ change: () => ({ content }) })
    return (await generateText({ model, prompt: crypto.randomUUID(), tools, ...more })).toolResults[0].output
  }

  it('are cached and invalidated through generateText, those that yield too', async () => {
    let status = 0
    const get = vi.fn(async () => ({ status }))
    async function* set() {
      yield 'working'
      yield ++status
    }
    const raw = {
      get: tool({ inputSchema, execute: get }),
      set: tool({ inputSchema, execute: set }),
      ask: tool({ inputSchema }),
    }
    const rules = { name: 'shop', caller: acme, reads: { get: byId }, writes: { set: byId } }
    const tools = cachedTools(createWorld().open().cache, raw, rules)
    const outputs = []
    for (const name of ['get', 'get', 'set', 'get']) outputs.push(await use(tools, name))
    expect(outputs).toEqual([{ status: 0 }, { status: 0 }, 1, { status: 1 }])
    expect(get).toHaveBeenCalledTimes(2)
    expect(tools.ask).toBe(raw.ask)
    const left = tools.set.execute({ id: '1' }, {})
    expect((await left.next()).value).toBe('working')
    status = await tools.get.execute({ id: '1' }, {}).then(() => 7)
    await left.return()
    expect(await use(tools, 'get')).toEqual({ status: 7 })
  })

  it.each([
    [false, ['u1', 'u2']],
    [true, ['u1', 'u1']],
  ])('that read the context are cached only with ignoreContext: %s', async (ignoreContext, expected) => {
    const get = tool({ inputSchema, execute: (_, options) => options.experimental_context })
    const rules = { name: 'shop', caller: acme, reads: { get: byId }, ignoreContext }
    const tools = cachedTools(createWorld().open().cache, { get }, rules)
    const outputs = []
    for (const experimental_context of ['u1', 'u2']) outputs.push(await use(tools, 'get', { experimental_context }))
    expect(outputs).toEqual(expected)
  })
})

it('wraps the methods of a class instance', async () => {
  class Counter {
    #count = 0
    reads = 0
    get() {
      this.reads++
      return this.#count
    }
    add() {
      this.#count++
    }
  }
  const counter = new (class extends Counter {})()
  const rules = { name: 'counter', caller: acme, reads: { get: { entities: 'n' } }, writes: { add: { entities: 'n' } } }
  const tools = cachedTools(createWorld().open().cache, counter, rules)
  expect([await tools.get(), await tools.get(), await tools.add(), await tools.get()]).toEqual([0, 0, undefined, 1])
  expect(counter.reads).toBe(2)
})

it.each(['entities', 'resultEntities'])('invalidates everything when %s gives a promise that rejects', async (rule) => {
  const { tools } = shop({ writes: { set: { [rule]: () => Promise.reject(new Error('no names')) } } })
  await tools.get(1)
  await tools.set(1, 'paid')
  expect(await tools.get(1)).toEqual({ status: 'paid' })
})

describe('an MCP client', () => {
  async function connect(write = 'pay') {
    const state = { status: 'new', calls: [], hold: undefined }
    const server = new McpServer({ name: 'shop', version: '1' })
    const register = (name, run) =>
      server.registerTool(
        name,
        { inputSchema: { id: z.string() }, annotations: { readOnlyHint: true } },
        async ({ id }) => {
          state.calls.push(name)
          await state.hold
          return { content: [{ type: 'text', text: run(id) }] }
        },
      )
    register('get', (id) => (id === '1' ? state.status : expect.fail('no such order')))
    register('peek', () => state.status)
    register('pay', () => Object.assign(state, { status: 'paid' }).status)
    const [near, far] = InMemoryTransport.createLinkedPair()
    const byId = { entities: ({ id }) => order(id) }
    const rules = { name: 'shop', caller: acme, reads: { get: byId }, writes: { [write]: byId } }
    const client = cachedMcp(createWorld().open().cache, new Client({ name: 'test', version: '1' }), rules)
    await Promise.all([server.connect(far), client.connect(near)])
    const call = (name, id = '1', more = {}, options) =>
      client.callTool({ name, arguments: { id }, ...more }, undefined, options)
    return { client, state, call }
  }

  it('caches listed reads only, never an error, and stays a client', async () => {
    const { client, state, call } = await connect()
    const texts = []
    for (const name of ['get', 'get', 'peek', 'peek', 'pay', 'get']) texts.push((await call(name)).content[0].text)
    expect(texts).toEqual(['new', 'new', 'new', 'new', 'paid', 'paid'])
    for (const _ of [1, 2]) expect(await call('get', '2')).toMatchObject({ isError: true })
    expect(state.calls).toEqual(['get', 'peek', 'peek', 'pay', 'get', 'get', 'get'])
    expect((await client.listTools()).tools).toHaveLength(3)
    expect(client).toBeInstanceOf(Client)
    await client.close()
  })

  it('serves no old read after a write whose rule is misspelt, and says so', async () => {
    const { call } = await connect('pya')
    for (const name of ['get', 'pay']) await call(name)
    expect((await call('get')).content[0].text).toBe('paid')
    expect(console.warn).toHaveBeenCalledWith(expect.stringContaining("does not list the write 'pya'"))
  })

  it('reads every page of the tool list once, and is careful while it cannot', async () => {
    const pages = ({ cursor } = {}) => (cursor ? { tools: [{ name: 'pay' }] } : { tools: [], nextCursor: '2' })
    const inner = { callTool: vi.fn(() => ({})), listTools: vi.fn(pages).mockRejectedValueOnce(new Error('down')) }
    const rules = { name: 'shop', caller: acme, reads: { get: { ttl: '1h' } }, writes: { pay: {} } }
    const client = cachedMcp(createWorld().open().cache, inner, rules)
    for (const name of ['get', 'peek', 'get', 'peek', 'get', 'peek']) await client.callTool({ name })
    expect(inner.callTool.mock.calls.map(([{ name }]) => name)).toEqual(['get', 'peek', 'get', 'peek', 'peek'])
    expect(inner.listTools).toHaveBeenCalledTimes(3)
  })

  it('keys _meta, apart from progress and tracing', async () => {
    const { state, call } = await connect()
    for (const _meta of [{ user: 'a' }, { user: 'a', progressToken: 1 }, { user: 'b' }])
      await call('get', '1', { _meta })
    expect(state.calls).toHaveLength(2)
  })

  it('goes on for a waiter when the first caller aborts', async () => {
    const { state, call } = await connect()
    const [gate, controller] = [deferred(), new AbortController()]
    state.hold = gate.promise
    const [first, second] = [call('get', '1', {}, { signal: controller.signal }), call('get')]
    await vi.waitFor(() => expect(state.calls).toEqual(['get']))
    controller.abort()
    await expect(first).rejects.toMatchObject({ name: 'AbortError' })
    gate.resolve()
    expect((await second).content[0].text).toBe('new')
    expect(state.calls).toEqual(['get'])
  })
})
