import assert from 'node:assert'
import type { ArtifactStore } from '../stores/types.ts'
import { blobCases } from './blob-cases.ts'
import { assertBytes, type Cases, noise, race, soleWinner, text, textOf, watch } from './fixture.ts'

export const artifactCases: Cases<ArtifactStore> = {
  async 'it declares its name and whether it is durable'({ store }) {
    assert.ok(store.name, 'name')
    assert.strictEqual(typeof store.durable, 'boolean', 'durable')
  },

  ...blobCases<ArtifactStore>((store, scope, name, bytes) => store.put(scope, name, bytes)),

  async 'the first write wins'({ store, peer, scope }) {
    assert.strictEqual(await store.put(scope, 'a', text('first')), true)
    assert.strictEqual(await peer.put(scope, 'a', text('second')), false)
    assert.strictEqual(await peer.put(scope, 'a', text('first')), false)
    assert.strictEqual(textOf(await store.get(scope, 'a')), 'first')
  },

  async 'of racing writes exactly one wins, and its bytes stay'(fixture) {
    for (const name of ['a', 'b', 'c']) {
      const outcomes = await race(fixture, 8, (handle, index) => handle.put(fixture.scope, name, noise(50_000, index)))
      assertBytes(await fixture.store.get(fixture.scope, name), noise(50_000, soleWinner(outcomes)))
    }
  },

  async 'a reader never sees half a part'({ store, peer, scope }) {
    const part = noise(2 ** 21)
    await watch(
      async () => void (await store.put(scope, 'a', part)),
      async () => assertBytes((await peer.get(scope, 'a')) ?? part, part),
    )
  },
}
