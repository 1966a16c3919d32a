import { inspect } from 'node:util'
import { createCache, memory } from 'sameworld'
import { describe, expect, test } from 'vitest'
import { SameworldError } from '../../src/base/errors.ts'
import { batchClocks, batchReads } from '../../src/stores/read-batch.ts'
import { resolveStore } from '../../src/stores/roles.ts'
import { collect, gate } from '../promises/world.ts'

const turn = () => new Promise(setImmediate)
const never = () => new Promise(() => {})

/** A guarded store with a deadline of 1000 ms, whose calls the test answers and whose time the test moves. */
function rig() {
  const timers = new Set<{ at: number; action(): void }>()
  let now = 0
  const host: any = {
    elapsed: () => now,
    after(milliseconds, action) {
      const timer = { at: now + milliseconds, action }
      timers.add(timer)
      return () => timers.delete(timer)
    },
  }
  const backend = { calls: 0, answer: never as () => any }
  const call = () => {
    backend.calls++
    return backend.answer()
  }
  const { entries, authority } = memory()
  const remote = { name: 'remote', deadline: 1000, close() {}, get: call }
  const list = async function* () {
    for (;;) yield await call()
  }
  const store: any = resolveStore(
    {
      entries: Object.assign(Object.create(entries), remote, { set: call }),
      authority: Object.assign(Object.create(authority), remote, { list }),
    },
    host,
  )

  /** Time passes at a stroke, as when the event loop is blocked. */
  async function block(milliseconds) {
    await turn()
    now += milliseconds
    for (const timer of [...timers]) if (timer.at <= now && timers.delete(timer)) timer.action()
    await turn()
  }
  async function pass(milliseconds) {
    for (let passed = 0; passed < milliseconds; passed += 250) await block(250)
  }
  return { store, backend, timers, block, pass, get: () => watch(store.entries.get('s', 'n')) }
}

function watch(promise) {
  const seen: any = { state: 'pending' }
  Promise.resolve(promise).then(
    (value) => Object.assign(seen, { state: value }),
    (error) => Object.assign(seen, { state: error.code, error }),
  )
  return seen
}

describe('the deadline', () => {
  test('ends a call that gets no answer, and not before its time', async () => {
    const { get, pass } = rig()
    const call = get()
    await pass(750)
    expect(call.state).toBe('pending')
    await pass(250)
    expect(call.state).toBe('store_unavailable')
    expect(call.error.message).toContain('The remote store is unavailable: no answer within 1000 ms')
  })

  test('leaves a synchronous answer synchronous, and no timer behind any answer', async () => {
    const { store, backend, timers } = rig()
    backend.answer = () => 'at once'
    expect(store.entries.get('s', 'n')).toBe('at once')
    backend.answer = async () => 'later'
    const calls = [store.entries.get('s', 'n'), store.authority.get('s', 'n')]
    expect(timers.size).toBe(1)
    expect(await Promise.all(calls)).toEqual(['later', 'later'])
    expect(timers.size).toBe(0)
  })

  test('does not take a blocked event loop for a dead store', async () => {
    const { get, backend, block } = rig()
    const answer = gate()
    backend.answer = () => answer.opened
    const call = get()
    await block(60_000)
    answer.open('found')
    await turn()
    expect(call.state).toBe('found')
  })

  test('waits while the store works through a burst', async () => {
    const { get, backend, pass } = rig()
    const queue = Array.from({ length: 20 }, gate)
    backend.answer = () => queue[backend.calls - 1].opened
    const calls: any[] = []
    for (const _ of queue) {
      calls.push(get())
      await turn()
    }
    for (const answer of queue) {
      await pass(500)
      answer.open('found')
    }
    await turn()
    expect(calls.map((call) => call.state)).toEqual(Array(20).fill('found'))
  })

  test('ends a call that later ones overtake', async () => {
    const { get, backend, pass } = rig()
    const stuck = get()
    backend.answer = async () => 'found'
    for (let step = 0; step < 4; step++) {
      await turn()
      get()
      await pass(250)
    }
    expect(stuck.state).toBe('store_unavailable')
  })

  test('grows with the size of a write', async () => {
    const { store, pass } = rig()
    const write = watch(store.entries.set('s', 'n', { size: 3 * 2 ** 20 }))
    await pass(3750)
    expect(write.state).toBe('pending')
    await pass(250)
    expect(write.state).toBe('store_unavailable')
  })

  test('holds for each step of a list', async () => {
    const { store, backend, pass } = rig()
    backend.answer = () => (backend.calls < 3 ? 'record' : never())
    const listing = watch(collect(store.authority.list('s', '')))
    await pass(5000)
    expect([listing.state, backend.calls]).toEqual(['store_unavailable', 3])
  })
})

describe('the breaker', () => {
  async function failThrice({ get, backend }, error) {
    backend.answer = () => Promise.reject(error)
    const calls: any[] = []
    for (let count = 0; count < 3; count++) {
      calls.push(get())
      await turn()
    }
    return calls
  }

  test('stops calls to a dead store on all its roles, probes once a second, and closes on an answer', async () => {
    const { store, get, backend, pass } = rig()
    await failThrice({ get, backend }, new Error('refused'))
    await expect(store.authority.get('s', 'n')).rejects.toMatchObject({ code: 'store_unavailable' })
    expect(backend.calls).toBe(3)

    backend.answer = never
    await pass(1000)
    get()
    await turn()
    const refused = get()
    await turn()
    expect([refused.state, backend.calls]).toEqual(['store_unavailable', 4])

    backend.answer = async () => 'found'
    await pass(1000)
    expect(await store.entries.get('s', 'n')).toBe('found')
    expect(await store.authority.get('s', 'n')).toBe('found')
  })

  test('counts the calls of one turn as one failure', async () => {
    const { store, backend } = rig()
    backend.answer = () => Promise.reject(new Error('reset'))
    await Promise.allSettled(Array.from({ length: 100 }, () => store.entries.get('s', 'n')))
    backend.answer = async () => 'found'
    expect(await store.entries.get('s', 'n')).toBe('found')
  })

  test("lets the store's own refusals through, and stays closed", async () => {
    const { store, get, backend } = rig()
    const refusal = new SameworldError('budget_exceeded', 'Full.')
    for (const call of await failThrice({ get, backend }, refusal)) expect(call.error).toBe(refusal)
    backend.answer = () => 'found'
    expect(store.entries.get('s', 'n')).toBe('found')
  })

  test('keeps the cause, and leaves credentials out of the message', async () => {
    const cause = new Error('cannot reach redis://me:hunter@2@db.test:6379')
    const [{ error }] = await failThrice(rig(), cause)
    expect(error.cause).toBe(cause)
    expect(error.message).toContain('cannot reach redis://db.test:6379')
  })
})

describe('roles', () => {
  const { entries, authority, artifacts } = memory()
  const declaring = (role, declared) => Object.assign(Object.create(role), declared)
  const durable = declaring(artifacts, { durable: true })

  test('one without a deadline is not wrapped', () => {
    const resolved = resolveStore({ entries, authority, artifacts }, {} as any)
    expect(resolved.entries).toBe(entries)
    expect(resolved.authority).toBe(authority)
    expect(resolved.artifacts).toBe(artifacts)
  })

  test.each([
    ['redis://127.0.0.1', 'invalid_option', 'a preset such as'],
    [Promise.resolve(memory()), 'invalid_option', 'await it first'],
    [{ entries }, 'invalid_option', '{ entries, authority, artifacts }'],
    [{ entries, authority, artifact: artifacts }, 'invalid_option', "Did you mean 'artifacts'?"],
    [{ entries, authority: memory() }, 'invalid_option', 'add .authority'],
    [{ entries: artifacts, authority }, 'invalid_option', 'lacks set'],
    [{ entries: declaring(entries, { deadline: 0 }), authority }, 'invalid_option', 'above zero'],
    [{ entries, authority: entries }, 'unsafe_store', 'cannot be the authority'],
    [{ entries, authority, artifacts: durable }, 'unsafe_store', 'ends with the process'],
    [
      { entries, authority: declaring(authority, { durable: true, lossy: true }), artifacts: durable },
      'unsafe_store',
      'can lose acknowledged writes',
    ],
  ])('a wrong store is refused with the reason (%#)', (store: any, code, reason) => {
    expect(() => createCache({ store })).toThrow(
      expect.objectContaining({ code, message: expect.stringContaining(reason) }),
    )
  })
})

describe('batched reads', () => {
  test('share a request within a turn, and never one that was sent before they began', async () => {
    const [sent, answers] = [[] as string[][], gate()]
    const read = batchReads({
      schedule: setImmediate,
      limit: () => 2,
      async send(keys) {
        const request = sent.push(keys)
        await answers.opened
        return keys.map((key) => `${key}${request}`)
      },
    })
    const early = ['a', 'b', 'a', 'c'].map(read)
    await turn()
    const late = read('a')
    answers.open()
    expect(await Promise.all([...early, late])).toEqual(['a1', 'b1', 'a1', 'c2', 'a3'])
    expect(sent).toEqual([['a', 'b'], ['c'], ['a']])
  })

  test('skip the marks only when every caller of a scope may', async () => {
    const sent: string[] = []
    const clock = batchClocks({
      schedule: setImmediate,
      limit: () => 10,
      async send(queries) {
        for (const { scope, names, unlessAt } of queries)
          sent.push(`${scope} ${[...names]} ${inspect(unlessAt?.revision)}`)
        return queries.map(() => undefined)
      },
    })
    const at = (revision) => ({ epoch: 'x', revision })
    await Promise.all([
      ...[clock('agree', ['a', 'e1'], at(2)), clock('agree', []), clock('agree', ['a', 'e2'], at(2))],
      ...[clock('differ', ['e1'], at(2)), clock('differ', ['e2'], at(1)), clock('differ', ['e3'], at(2))],
      ...[clock('always', ['e1']), clock('always', ['e2'], at(2))],
    ])
    expect(sent).toEqual(['agree a,e1,e2 2', 'differ e1,e2,e3 undefined', 'always e1,e2 undefined'])
  })
})
