import assert from 'node:assert'
import type { Authority } from '../stores/types.ts'
import { read } from './clock-cases.ts'
import {
  AWKWARD_NAMES,
  assertBytes,
  type Cases,
  collect,
  forAll,
  noise,
  pause,
  race,
  range,
  soleWinner,
  text,
  textOf,
} from './fixture.ts'

const LIFETIME = 400

const names = async (store: Authority, scope: string, prefix = '') =>
  (await collect(store.list(scope, prefix))).map(({ name }) => name)

/** Waits until `LIFETIME` has passed by the authority's own time. */
async function outlive(store: Authority, scope: string): Promise<void> {
  const end = (await read(store, scope)).now + LIFETIME + 20
  for (let round = 0; (await read(store, scope)).now < end; round++) {
    assert.ok(round < 200, "the authority's time must move")
    await pause(50)
  }
}

export const recordCases: Cases<Authority> = {
  async 'swap writes, replaces and removes only what is expected'({ store, peer, scope }) {
    await store.create(scope, 'secret')
    const steps: [
      expected: string | undefined,
      next: string | undefined,
      swapped: boolean,
      left: string | undefined,
    ][] = [
      [undefined, undefined, true, undefined],
      ['one', 'two', false, undefined],
      ['', 'two', false, undefined],
      [undefined, 'one', true, 'one'],
      [undefined, 'two', false, 'one'],
      [undefined, undefined, false, 'one'],
      ['on', 'two', false, 'one'],
      ['two', undefined, false, 'one'],
      ['one', 'one', true, 'one'],
      ['one', '', true, ''],
      [undefined, 'two', false, ''],
      ['', undefined, true, undefined],
    ]
    const bytes = (content: string | undefined) => (content === undefined ? undefined : text(content))
    for (const [expected, next, swapped, left] of steps) {
      const step = `swap from ${JSON.stringify(expected)} to ${JSON.stringify(next)}`
      assert.strictEqual(await store.swap(scope, 'r', bytes(expected), bytes(next)), swapped, step)
      assert.strictEqual(textOf(await peer.get(scope, 'r')), left, `the record after a ${step}`)
    }
    assert.strictEqual((await read(store, scope)).revision, 0)
  },

  async 'records of several megabytes are stored and compared to the last byte'({ store, scope }) {
    await store.create(scope, 'secret')
    const record = noise(5 * 2 ** 20)
    assert.strictEqual(await store.swap(scope, 'r', undefined, record, { durable: true, budgeted: true }), true)
    assertBytes(await store.get(scope, 'r'), record)
    assertBytes((await collect(store.list(scope, '')))[0]?.bytes, record, 'the bytes listed')
    const nearly = record.slice()
    nearly[record.length - 1] = (record.at(-1) as number) ^ 1
    assert.strictEqual(await store.swap(scope, 'r', nearly, undefined), false)
    assert.strictEqual(await store.swap(scope, 'r', record, Uint8Array.of(0xff, 0)), true)
    assert.strictEqual(await store.swap(scope, 'r', Uint8Array.of(0xfe, 0), undefined), false)
    assertBytes(await store.get(scope, 'r'), Uint8Array.of(0xff, 0))
  },

  async 'bytes written, read and listed are not shared with the store'({ store, scope }) {
    await store.create(scope, 'secret')
    const written = noise(64)
    await store.swap(scope, 'a', undefined, written)
    await store.swap(scope, 'b', undefined, noise(64, 2))
    written.fill(0)
    const copies = [await store.get(scope, 'a'), (await collect(store.list(scope, '')))[0]?.bytes]
    await store.get(scope, 'b')
    for (const copy of copies) {
      assertBytes(copy, noise(64), 'bytes read before another read')
      copy?.fill(0)
    }
    assertBytes(await store.get(scope, 'a'), noise(64), 'bytes read after an earlier copy was edited')
  },

  async 'of racing swaps exactly one wins'(fixture) {
    const { store, scope } = fixture
    await store.create(scope, 'secret')
    let held: Uint8Array | undefined
    for (const durable of [false, true, false]) {
      const expected = held
      const next = (index: number) => text(`${textOf(expected)} ${index}`)
      held = next(
        soleWinner(
          await race(fixture, 12, (handle, index) => handle.swap(scope, 'r', expected, next(index), { durable })),
        ),
      )
      assertBytes(await store.get(scope, 'r'), held)
    }
    soleWinner(await race(fixture, 12, (handle) => handle.swap(scope, 'r', held, undefined)))
  },

  async 'a counter kept with swap loses no step'(fixture) {
    const { store, scope } = fixture
    await store.create(scope, 'secret')
    await race(fixture, 4, async (handle) => {
      for (let steps = 0, tries = 0; steps < 8; tries++) {
        assert.ok(tries < 200, 'a swap may fail only when another has succeeded')
        const count = await handle.get(scope, 'count')
        if (await handle.swap(scope, 'count', count, text(String(Number(textOf(count) ?? 0) + 1)))) steps++
      }
    })
    assert.strictEqual(textOf(await store.get(scope, 'count')), '32')
  },

  async 'a record reads as missing after its lifetime, which each swap sets anew'({ store, scope }) {
    await store.create(scope, 'secret')
    const bytes = text('held')
    const start = (await read(store, scope)).now
    for (const name of ['ends', 'kept', 'renewed', 'taken']) {
      await store.swap(scope, name, undefined, bytes, { lifetime: LIFETIME + 0.5 })
    }
    const inTime = [
      await store.swap(scope, 'kept', bytes, bytes),
      await store.swap(scope, 'renewed', bytes, bytes, { lifetime: 315_360_000_000 }),
    ]
    // On a slow machine they may have expired already, which is no fault.
    if ((await read(store, scope)).now - start < LIFETIME) assert.deepStrictEqual(inTime, [true, true])
    await outlive(store, scope)
    assert.deepStrictEqual(
      await names(store, scope),
      ['kept', 'renewed'].filter((_, index) => inTime[index]),
    )
    assert.strictEqual(await store.get(scope, 'ends'), undefined)
    assert.strictEqual(await store.swap(scope, 'ends', bytes, bytes), false)
    assert.strictEqual(await store.swap(scope, 'taken', undefined, text('new')), true)
    assert.strictEqual(textOf(await store.get(scope, 'taken')), 'new')
  },

  async 'reset destroys the records, and swap is refused until there is a clock again'({ store, peer, scope, other }) {
    assert.strictEqual(await store.swap(scope, 'r', undefined, text('early')), false)
    for (const each of [scope, other]) {
      await store.create(each, 'secret')
      assert.strictEqual(await store.swap(each, 'r', undefined, text('old'), { durable: true, budgeted: true }), true)
    }
    await store.reset(scope)
    assert.strictEqual(await peer.swap(scope, 'r', text('old'), text('late')), false)
    assert.strictEqual(await peer.swap(scope, 's', undefined, text('late')), false)
    assert.deepStrictEqual([await peer.get(scope, 'r'), await names(peer, scope)], [undefined, []])
    await store.create(scope, 'secret')
    assert.deepStrictEqual([await peer.get(scope, 'r'), await names(peer, scope)], [undefined, []])
    assert.strictEqual(textOf(await peer.get(other, 'r')), 'old')
  },

  async 'no record or mark outlives a reset that races it'(fixture) {
    const { store, scope } = fixture
    await store.create(scope, 'secret')
    await race(fixture, 17, async (handle, index) => {
      if (index === 8) await handle.reset(scope)
      else if (index % 3) await handle.swap(scope, `r${index}`, undefined, text('racing'))
      else await handle.mark(scope, ['e1'])
    })
    assert.strictEqual(await store.create(scope, 'secret'), true)
    assert.deepStrictEqual(await names(store, scope), [])
    assert.strictEqual((await read(store, scope, ['e1'])).marks[0], undefined)
  },

  async 'list gives the records with a prefix in ascending order, and no marks'({ store, scope, other }) {
    for (const each of [scope, other]) await store.create(each, 'secret')
    await store.mark(scope, ['a', 'e1'])
    await store.swap(other, 'b', undefined, text('theirs'))
    for (const name of AWKWARD_NAMES.toReversed()) await store.swap(scope, name, undefined, text(name))
    const listed = await collect(store.list(scope, ''))
    assert.deepStrictEqual(
      listed.map(({ name }) => name),
      AWKWARD_NAMES,
    )
    assert.deepStrictEqual(
      listed.map(({ bytes }) => textOf(bytes)),
      AWKWARD_NAMES,
    )
    assert.deepStrictEqual(await names(store, scope, 'a/'), ['a/', 'a//b', 'a/b'])
    assert.deepStrictEqual(await names(store, scope, 'b'), [])
    assert.strictEqual((await read(store, scope, ['a'])).marks[0]?.revision, 1)
  },

  async 'a long list is whole and in order, may be left early, and bears deletes as it goes'({ store, scope }) {
    await store.create(scope, 'secret')
    const all = range(1100).map((index) => `r${index}`)
    await forAll(all, (name) => store.swap(scope, name, undefined, text(name)))
    for await (const _ of store.list(scope, 'r')) break
    const seen: string[] = []
    for await (const { name, bytes } of store.list(scope, 'r')) {
      if (seen.push(name) % 8 === 0) assert.strictEqual(await store.swap(scope, name, bytes, undefined), true)
    }
    assert.deepStrictEqual(seen, all.sort())
  },
}
