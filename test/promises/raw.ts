import assert from 'node:assert/strict'
import { type Cases, collect, is, rejectsWith } from './world.ts'

const text = (bytes) => Buffer.from(bytes).toString()

export const raw: Cases = {
  async 'the same bytes under the same labels are one artifact, and its ref is plain JSON'(w) {
    const { put, get } = w.cache.raw
    const ref = await put(w.a, 'héllo', { mediaType: 'text/plain', source: 'a.txt' })
    assert.equal((await put(w.a, new Blob(['hé', 'llo']))).id, ref.id)
    assert.notEqual((await put(w.a, 'héllo', { access: ['hr'] })).id, ref.id)
    assert.notEqual((await put(w.b, 'héllo')).id, ref.id)
    assert.equal(text(await w.process().raw.get(w.a, JSON.parse(JSON.stringify(ref)))), 'héllo')
    assert.deepEqual(await get(w.a, await put(w.a, '')), new Uint8Array())
  },

  async 'an artifact of several parts goes in and out as a stream'(w) {
    const bytes = Buffer.alloc(4 * 2 ** 20 + 5, 'seven b')
    async function* pieces() {
      for (let from = 0; from < bytes.length; from += 1_000_003) yield bytes.subarray(from, from + 1_000_003)
    }
    const ref = await w.cache.raw.put(w.a, pieces())
    assert.equal((await w.cache.raw.put(w.a, bytes)).id, ref.id)
    assert.ok(Buffer.concat(await collect(await w.cache.raw.open(w.a, ref))).equals(bytes))
  },

  async 'neither another tenant nor an edited ref reaches it'(w) {
    const ref = await w.cache.raw.put(w.a, 'secret', { access: ['hr'] })
    await w.cache.raw.put(w.b, 'other')
    await rejectsWith(w.cache.raw.get(w.b, ref), 'artifact_missing')
    w.allow = (_, { access }) => access.length === 0
    await rejectsWith(w.cache.raw.get(w.a, ref), 'denied')
    await rejectsWith(w.cache.raw.open(w.a, { ...ref, access: [] }), 'artifact_missing')
    await rejectsWith(w.cache.raw.get(w.a, ref.id), 'invalid_ref')
  },

  async 'read through a run, it is evidence, and its labels guard what is derived'(w) {
    const ref = await w.cache.raw.put(w.a, 'secret', { access: ['hr'] })
    const parse = w.task(async (given, run) => text(await w.cache.raw.get(run, given)), {}, w.cache, 'parse')
    const summary = w.task((_, run) => parse(run, ref))
    assert.deepEqual((await summary.lookup(w.a, 1)).provenance.evidence, [ref])
    await w.cache.invalidate(w.a, { all: true })
    assert.equal(await summary(w.a, 1), 'secret')
    w.allow = (_, { access }) => access.length === 0
    await rejectsWith(summary(w.a, 1), 'denied')
  },

  async 'damage is an error, spoils what was derived meanwhile, and a new put repairs it'(w) {
    const ref = await w.cache.raw.put(w.a, 'evidence')
    const careless = w.task((_, run) => w.cache.raw.get(run, ref).then(text, () => 'no evidence'))
    for (const damage of [(bytes) => bytes.map((byte, at) => (at === 35 ? byte ^ 1 : byte)), () => undefined]) {
      w.faults['artifacts.get'] = async (real) => damage(await real())
      await rejectsWith(w.cache.raw.get(w.a, ref), 'corrupt_artifact')
      await rejectsWith(w.cache.raw.open(w.a, ref).then(collect), 'corrupt_artifact')
      is(await careless.lookup(w.a, 1), 'miss', { reason: 'nested_failed' })
    }
    delete w.faults['artifacts.get']
    await w.cache.raw.put(w.a, 'evidence')
    is(
      w.events.findLast((event) => event.type === 'artifact'),
      'miss',
    )
    assert.equal(await careless(w.a, 1), 'evidence')
  },

  async 'a retention set later still keeps the evidence of the decisions that it keeps'(w) {
    const ref = await w.cache.raw.put(w.a, 'cited')
    w.advance(9 * 86_400_000)
    const rules = { versions: { code: 1 }, live: () => ({ policy: 1 }), recheck: () => true }
    await w.cache.decision('decide', { ...rules, compute: (_, run) => w.cache.raw.get(run, ref) })(w.a, 1)
    w.advance(2 * 86_400_000)
    assert.equal(text(await w.process({ retention: () => '10d' }).raw.get(w.a, ref)), 'cited')
  },

  async 'retention ends an artifact, but not before the decision that cites it'(w) {
    const cache = w.process({ retention: () => '10d' })
    const [cited, idle] = [await cache.raw.put(w.a, 'cited'), await cache.raw.put(w.a, 'idle')]
    w.advance(9 * 86_400_000)
    await cache.decision('decide', {
      versions: { code: 1 },
      live: () => ({ policy: 1 }),
      compute: (_, run) => cache.raw.get(run, cited),
      recheck: () => true,
    })(w.a, 1)
    w.advance(2 * 86_400_000)
    await rejectsWith(cache.raw.get(w.a, idle), 'artifact_missing')
    assert.equal(text(await cache.raw.get(w.a, cited)), 'cited')
    assert.equal((await cache.ledger(w.a)).length, 1)
    w.advance(9 * 86_400_000)
    await rejectsWith(cache.raw.get(w.a, cited), 'artifact_missing')
    assert.deepEqual(await cache.ledger(w.a), [])
  },
}
