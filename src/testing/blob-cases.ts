import assert from 'node:assert'
import type { MaybePromise } from '../base/maybe.ts'
import type { ArtifactStore, EntryStore } from '../stores/types.ts'
import { AWKWARD_NAMES, assertBytes, type Cases, collect, forAll, noise, range, text, textOf } from './fixture.ts'

/** More than one page of the usual listing APIs, which give 1,000 names at a time. */
const MANY = 1100

/** The rules that entry stores and artifact stores have in common. */
export function blobCases<Role extends EntryStore | ArtifactStore>(
  write: (store: Role, scope: string, name: string, bytes: Uint8Array) => MaybePromise<boolean>,
): Cases<Role> {
  const names = async (store: Role, scope: string, prefix: string) =>
    store.list && (await collect(store.list(scope, prefix))).map(({ name }) => name).sort()

  return {
    async 'a name that was never written is missing, and deleting it does nothing'({ store, scope }) {
      assert.strictEqual(await store.get(scope, 'a'), undefined)
      await store.delete(scope, 'a')
      assert.deepStrictEqual((await names(store, scope, '')) ?? [], [])
    },

    async 'bytes come back exactly, from none to over 4 MiB'({ store, peer, scope, eventually }) {
      for (const length of [0, 1, 5000, 4 * 2 ** 20 + 64]) {
        assert.strictEqual(await write(store, scope, `b${length}`, noise(length)), true)
        await eventually(async () => assertBytes(await peer.get(scope, `b${length}`), noise(length)))
      }
    },

    async 'bytes written and bytes read are not shared with the store'({ store, scope, eventually }) {
      const written = noise(64)
      await write(store, scope, 'a', written)
      written.fill(0)
      await write(store, scope, 'b', noise(64, 2))
      await eventually(async () => {
        const first = await store.get(scope, 'a')
        assertBytes(await store.get(scope, 'b'), noise(64, 2))
        assertBytes(first, noise(64), 'bytes read before another read')
        first?.fill(0)
      })
      assertBytes(await store.get(scope, 'a'), noise(64), 'bytes read after an earlier copy was edited')
    },

    async 'every valid name is a name of its own'({ store, scope, eventually }) {
      for (const name of AWKWARD_NAMES) assert.strictEqual(await write(store, scope, name, text(name)), true, name)
      await eventually(async () => {
        for (const name of AWKWARD_NAMES) assert.strictEqual(textOf(await store.get(scope, name)), name)
        assert.deepStrictEqual((await names(store, scope, '')) ?? AWKWARD_NAMES, AWKWARD_NAMES)
      })
    },

    async 'scopes are apart, also when one name starts with the other'({ store, scope, other, eventually }) {
      await write(store, scope, 'ab', text('mine'))
      await write(store, other, 'b', text('theirs'))
      await store.delete(other, 'ab')
      await eventually(async () => {
        assert.strictEqual(textOf(await store.get(scope, 'ab')), 'mine')
        assert.strictEqual(textOf(await store.get(other, 'b')), 'theirs')
        assert.strictEqual(await store.get(scope, 'b'), undefined)
        assert.deepStrictEqual((await names(store, scope, '')) ?? ['ab'], ['ab'])
      })
    },

    async 'delete removes one name, which can then be written again'({ store, peer, scope, eventually }) {
      for (const name of ['a', 'ab']) await write(store, scope, name, text('first'))
      await eventually(async () => assert.ok(await peer.get(scope, 'a')))
      await store.delete(scope, 'a')
      await eventually(async () => {
        assert.strictEqual(await peer.get(scope, 'a'), undefined)
        assert.deepStrictEqual((await names(peer, scope, '')) ?? ['ab'], ['ab'])
      })
      assert.strictEqual(await write(store, scope, 'a', text('second')), true)
      await eventually(async () => assert.strictEqual(textOf(await peer.get(scope, 'a')), 'second'))
    },

    async 'list gives the names with a prefix, and their sizes'({ store, scope, eventually }) {
      if (!store.list) return
      for (const name of ['a', 'b', 'b/c', 'bd', 'cb']) await write(store, scope, name, noise(name.length * 100))
      await eventually(async () => {
        assert.deepStrictEqual(await names(store, scope, 'b'), ['b', 'b/c', 'bd'])
        assert.deepStrictEqual(await names(store, scope, 'b/'), ['b/c'])
        assert.deepStrictEqual(await names(store, scope, 'd'), [])
      })
      for await (const { name, size } of store.list(scope, '')) assert.strictEqual(size, name.length * 100)
    },

    async 'a long list is whole, may be left early, and bears deletes as it goes'({ store, scope, eventually }) {
      if (!store.list) return
      const all = range(MANY).map((index) => `n${index}`)
      await forAll(all, (name) => write(store, scope, name, text(name)))
      all.sort()
      await eventually(async () => assert.deepStrictEqual(await names(store, scope, 'n'), all))
      for await (const _ of store.list(scope, 'n')) break
      const seen = new Set<string>()
      for await (const { name } of store.list(scope, 'n')) {
        if (seen.add(name).size % 8 === 0) await store.delete(scope, name)
      }
      assert.deepStrictEqual([...seen].sort(), all)
    },
  }
}
