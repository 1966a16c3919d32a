import assert from 'node:assert/strict'
import { unavailable } from 'sameworld'
import { type Cases, collect, gate, hold, is, rejectsWith } from './world.ts'

function stream(w, compute, cache = w.cache) {
  const task = cache.stream('stream', {
    compute: (input, run) => compute(input, run, ++task.runs),
    complete: (chunks) => chunks.at(-1) === 'end',
  })
  task.runs = 0
  return task
}

const heldAfterFirst = (held, declare = (_run) => {}) =>
  async function* (_, run, runs) {
    declare(run)
    yield { run: runs }
    await held.pass()
    yield 'end'
  }

export const streams: Cases = {
  async 'chunks arrive as they are made, a joiner gets its own copies from the start, and then it hits'(w) {
    const held = hold()
    const task = stream(w, heldAfterFirst(held))
    const first = task(w.a, 1)
    ;(await first.next()).value.run = 'edited'
    const joiner = await task.lookup(w.a, 1)
    is(joiner, 'joined')
    assert.deepEqual((await joiner.value.next()).value, { run: 1 })
    held.release()
    assert.deepEqual(await collect(joiner.value), ['end'])
    const hit = await task.lookup(w.a, 1)
    is(hit, 'hit')
    assert.deepEqual([await collect(hit.value), await collect(first)], [[{ run: 1 }, 'end'], ['end']])
  },

  async 'a reader may ask for several chunks at once, and stop at the final one'(w) {
    const task = stream(w, async function* () {
      yield* [1, 2, 'end']
    })
    const chunks = task(w.a, 1)
    const steps = await Promise.all([chunks.next(), chunks.next(), chunks.next()])
    assert.deepEqual(
      steps.map((step) => step.value),
      [1, 2, 'end'],
    )
    await chunks.return()
    is(await task.lookup(w.a, 1), 'hit')
  },

  async 'a stream that nobody reads does not hold up another process'(w) {
    async function* compute() {
      yield* [1, 'end']
    }
    const unread = await stream(w, compute).lookup(w.a, 1)
    assert.deepEqual(await collect(stream(w, compute, w.process())(w.a, 1)), [1, 'end'])
    await unread.value.return()
  },

  async 'a cut stream is passed on as it came, and neither it nor its parent is stored'(w) {
    const task = stream(w, async function* (count) {
      yield* ['one', 'two'].slice(0, count)
    })
    const cut = await task.lookup(w.a, 2)
    assert.deepEqual(await collect(cut.value), ['one', 'two'])
    is(await cut.ended, 'miss', { state: 'incomplete' })
    assert.deepEqual(await collect(task(w.a, 0)), [])
    is(await w.task((n, run) => collect(task(run, n))).lookup(w.a, 2), 'miss', { reason: 'nested_failed' })
    assert.equal(task.runs, 3)
  },

  async 'an error or a negative result after the last chunk reaches the reader, and nothing is stored'(w) {
    const task = stream(w, async function* (throws) {
      yield 'end'
      if (throws) throw new Error('boom')
      return unavailable({ source: 'model' })
    })
    for (let round = 0; round < 2; round++) {
      await assert.rejects(collect(task(w.a, true)), /boom/)
      await rejectsWith(collect(task(w.a, false)), 'upstream_unavailable')
    }
    assert.equal(task.runs, 4)
  },

  async 'the producer keeps pace with its reader, and stops when the last one leaves'(w) {
    const stopped = gate()
    let made = 0
    const task = stream(w, async function* (_, run) {
      try {
        while (true) yield ++made
      } finally {
        stopped.open(run.signal.aborted)
      }
    })
    const [first, second] = [task(w.a, 1), task(w.a, 1)]
    await first.next()
    await second.next()
    await first.return()
    assert.equal((await second.next()).value, 2)
    await w.quiet()
    assert.equal(made, 2)
    await second.return()
    assert.equal(await stopped.opened, true)
    is(await task.explain(w.a, 1), 'miss')
  },

  async 'a reader that begins after an invalidation gets no chunk from before it'(w) {
    for (const isNamedLate of [false, true]) {
      const held = hold()
      const task = stream(w, async function* (input, run, runs) {
        yield* heldAfterFirst(held, () => isNamedLate || run.dependsOn('doc'))(input, run, runs)
        run.dependsOn('doc')
      })
      const old = collect(task(w.a, isNamedLate))
      await held.reached
      await w.cache.invalidate(w.a, { entity: 'doc' })
      const later = collect(task(w.a, isNamedLate))
      await w.quiet()
      held.release()
      assert.deepEqual([(await old)[0], (await later)[0]], [{ run: 1 }, { run: 2 }])
    }
  },

  async 'a label is checked before the chunk after it goes out, for each reader'(w) {
    w.allow = (caller, { access }) => access.length === 0 || caller.hr === true
    const held = hold()
    const task = stream(w, async function* (_, run) {
      yield 'public'
      await held.pass()
      run.requires('hr')
      yield* ['secret', 'end']
    })
    const hr = collect(task(w.caller('a', { hr: true }), 1))
    await held.reached
    const seen: string[] = []
    const read = async () => {
      for await (const chunk of task(w.a, 1)) seen.push(chunk)
    }
    const joiner = rejectsWith(read(), 'denied')
    await w.quiet()
    held.release()
    assert.deepEqual(await hr, ['public', 'secret', 'end'])
    await joiner
    await rejectsWith(read(), 'denied')
    assert.deepEqual(seen, ['public', 'public'])
  },

  async "a joiner gets a nested stream's chunks only once it is known that it may"(w) {
    w.allow = (caller, { access }) => access.length === 0 || caller.hr === true
    const held = hold()
    async function* secrets(_, run) {
      run.requires('hr')
      yield* ['secret', 'end']
    }
    const inner = w.cache.stream('inner', { compute: secrets, complete: () => true })
    const task = stream(w, async function* (n, run) {
      yield 'public'
      await held.pass()
      yield* inner(run, n)
    })
    const hr = w.caller('a', { hr: true })
    const first = collect(task(hr, 1))
    await held.reached
    const [allowed, refused] = [task(hr, 1), task(w.a, 1)]
    assert.deepEqual([(await allowed.next()).value, (await refused.next()).value], ['public', 'public'])
    const rest = Promise.all([collect(allowed), assert.rejects(refused.next())])
    held.release()
    assert.deepEqual(
      [await first, (await rest)[0]],
      [
        ['public', 'secret', 'end'],
        ['secret', 'end'],
      ],
    )
  },

  async 'a parent that read a whole stream is stored, and inherits its entities'(w) {
    const task = stream(
      w,
      heldAfterFirst({ pass() {} }, (run) => run.dependsOn('doc')),
    )
    const parent = w.task((n, run) => collect(task(run, n)))
    await parent(w.a, 1)
    is(await parent.lookup(w.a, 1), 'hit')
    await w.cache.invalidate(w.a, { entity: 'doc' })
    is(await parent.lookup(w.a, 1), 'miss', { value: [{ run: 2 }, 'end'] })
  },
}
