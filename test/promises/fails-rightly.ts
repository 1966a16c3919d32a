import assert from 'node:assert/strict'
import { type Cases, down, hold, is, rejectsWith } from './world.ts'

const counting = (_, __, runs) => runs

export const failsRightly: Cases = {
  async 'without the authority a task computes, serves nothing stored, and invalidate rejects'(w) {
    const task = w.task(counting)
    await task(w.a, 1)
    w.faults['authority.*'] = down
    is(await task.lookup(w.a, 1), 'bypass', { value: 2, reason: 'store_unavailable' })
    await rejectsWith(w.cache.invalidate(w.a, { all: true }), 'store_unavailable')
    await rejectsWith(w.cache.admin.invalidate({ task: 'task' }), 'store_unavailable')
    assert.ok(w.events.some((event) => event.type === 'store_error' && event.role === 'authority'))
  },

  async 'in an outage calls still share work, but only work that began after they did'(w) {
    w.faults['authority.*'] = down
    const held = hold()
    const task = w.task((_, __, runs) => held.pass().then(() => runs))
    const early = [task(w.a, 1), task(w.a, 1)]
    await held.reached
    const late = [task(w.a, 1), task(w.a, 1)]
    await w.quiet()
    held.release()
    assert.deepEqual(await Promise.all([...early, ...late]), [1, 1, 2, 2])
  },

  async 'without the entry store a task computes and says so'(w) {
    w.faults['entries.*'] = down
    const task = w.task(counting)
    is(await task.lookup(w.a, 1), 'miss', { value: 1, reason: 'store_unavailable' })
    assert.ok(w.events.some((event) => event.type === 'store_error' && event.role === 'entries'))
  },

  async 'a store that never answers holds a call for its deadline only'(w) {
    const own = { deadline: 30, close: undefined, onDrop: undefined, touch: undefined }
    const hang = (member) => (typeof member === 'function' ? () => new Promise(() => {}) : member)
    const hung = (role) => new Proxy({}, { get: (_, name) => (name in own ? own[name] : hang(role[name])) })
    const cache = w.process({ store: { entries: hung(w.store.entries), authority: hung(w.store.authority) } })
    is(await w.task(counting, {}, cache).lookup(w.a, 1), 'bypass', { value: 1, reason: 'store_unavailable' })
    await rejectsWith(cache.invalidate(w.a, { all: true }), 'store_unavailable')
  },

  async 'a damaged entry is a miss with a reason, and is then replaced'(w) {
    const written = new Map()
    w.faults['entries.set'] = (real, _, name, write) => written.set(name, write.bytes()) && real()
    const { key } = await w.task(() => 'stored').lookup(w.a, 1)
    const sealed = written.get(`e${key}`)
    const flipped = (at) => sealed.map((byte, index) => (index === at ? byte ^ 1 : byte))
    for (const damaged of [
      flipped(0),
      flipped(20),
      flipped(60),
      flipped(sealed.length - 1),
      sealed.subarray(0, 50),
      new Uint8Array(),
    ]) {
      w.faults['entries.get'] = (_, __, name) => (name === `e${key}` ? damaged : undefined)
      const task = w.task(() => 'computed', {}, w.process())
      is(await task.lookup(w.a, 1), 'miss', { value: 'computed', reason: 'corrupt' })
      is(await task.lookup(w.a, 1), 'hit')
    }
  },
}
