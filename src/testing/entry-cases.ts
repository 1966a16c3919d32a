import assert from 'node:assert'
import { HOUR } from '../base/time.ts'
import type { EntryStore, EntryWrite } from '../stores/types.ts'
import { blobCases } from './blob-cases.ts'
import { assertBytes, type Cases, noise, race, text, textOf } from './fixture.ts'

/** The engine never edits what `bytes` gave, so the copy is made here. */
function entry(content: Uint8Array, lifetime: number | undefined): EntryWrite {
  const bytes = new Uint8Array(content.length + 1).subarray(1)
  bytes.set(content)
  return { bytes: () => bytes, size: bytes.length, cost: 0.001, lifetime }
}

export const entryCases: Cases<EntryStore> = {
  async 'it declares its name and visibility'({ store }) {
    assert.ok(store.name, 'name')
    assert.ok(['local', 'eventual', 'immediate'].includes(store.visibility), 'visibility')
    assert.ok(store.budget === undefined || store.budget > 0, 'budget')
  },

  ...blobCases<EntryStore>((store, scope, name, bytes) => store.set(scope, name, entry(bytes, HOUR))),

  async 'a later write replaces an earlier one'({ store, peer, scope, eventually }) {
    for (const content of ['first', 'second, which is longer', 'third']) {
      assert.strictEqual(await store.set(scope, 'a', entry(text(content), HOUR)), true)
      await eventually(async () => assert.strictEqual(textOf(await peer.get(scope, 'a')), content))
    }
  },

  async 'a lifetime may be missing, fractional, tiny or ten years'({ store, scope, eventually }) {
    await store.set(scope, 'tiny', entry(text('tiny'), 0.5))
    for (const [name, lifetime] of Object.entries({ none: undefined, odd: HOUR + 0.5, long: 87_600 * HOUR })) {
      assert.strictEqual(await store.set(scope, name, entry(text(name), lifetime)), true)
      await eventually(async () => assert.strictEqual(textOf(await store.get(scope, name)), name))
    }
    await store.delete(scope, 'none')
    await store.delete(scope, 'long')
  },

  async 'racing writes leave one of them whole'(fixture) {
    const { store, scope, eventually } = fixture
    await race(fixture, 8, (handle, index) => handle.set(scope, 'a', entry(noise(50_000 + index, index), HOUR)))
    await eventually(async () => {
      const bytes = await store.get(scope, 'a')
      assert.ok(bytes, 'one of the writes must be there')
      assertBytes(bytes, noise(bytes.length, bytes.length - 50_000))
    })
  },

  async 'an entry larger than the budget is declined, and evicts nothing'({ store, scope }) {
    if (store.budget === undefined || store.budget > 2 ** 26) return
    await store.set(scope, 'small', entry(text('small'), HOUR))
    assert.strictEqual(await store.set(scope, 'large', entry(new Uint8Array(store.budget + 1), HOUR)), false)
    assert.strictEqual(await store.get(scope, 'large'), undefined)
    assert.strictEqual(textOf(await store.get(scope, 'small')), 'small')
  },

  async 'touch changes no content and creates nothing'({ store, scope, eventually }) {
    if (!store.touch) return
    await store.set(scope, 'a', entry(text('kept'), HOUR))
    store.touch(scope, 'a')
    store.touch(scope, 'b')
    await eventually(async () => assert.strictEqual(textOf(await store.get(scope, 'a')), 'kept'))
    assert.strictEqual(await store.get(scope, 'b'), undefined)
  },

  async 'onDrop reports deletes but not overwrites, until it is ended'({ store, scope }) {
    if (!store.onDrop) return
    const dropped: string[] = []
    const end = store.onDrop((from, name) => void (from === scope && dropped.push(name)))
    for (const name of ['a', 'a', 'b']) await store.set(scope, name, entry(text(name), HOUR))
    await store.delete(scope, 'a')
    end()
    await store.delete(scope, 'b')
    assert.deepStrictEqual(dropped, ['a'])
  },
}
