import assert from 'node:assert/strict'
import { test } from 'vitest'
import { engineOf } from '../../src/cache.ts'
import { isArtifactRef, keepArtifact } from '../../src/engine/catalog.ts'
import { Vault } from '../../src/engine/vault.ts'
import { rejectsWith } from '../promises/world.ts'
import { Rig, START } from './rig.ts'

const HOUR = 3_600_000

async function opened(options = {}) {
  const w = new Rig()
  const engine = engineOf(w.process(options))
  const open = (epoch?) => Vault.openOrCreate(engine, engine.scopes.of(w.a.tenant), epoch) as Promise<Vault>
  return { w, open, vault: await open() }
}

const raise = (record) => ({ count: (record?.count ?? 0) + 1 })

test('updates at once lose nothing, one that changes nothing writes nothing, and undefined deletes', async () => {
  const { w, vault } = await opened()
  await Promise.all([1, 2, 3].map(() => vault.update('x', raise)))
  const swaps = w.spy('authority.swap')
  assert.deepEqual([await vault.update('x', (record) => record), swaps], [{ count: 3 }, []])
  await vault.update('x', () => undefined)
  assert.equal(await vault.get('x'), undefined)
})

test('a damaged record is replaced as if it were missing', async () => {
  const { w, vault } = await opened()
  w.store.authority.swap(w.scopeOf(), 'x', undefined, new Uint8Array(3))
  assert.equal(await vault.get('x'), 'corrupt')
  assert.equal(await vault.update('x', (record) => record), undefined)
  assert.deepEqual(await w.names('x', 'authority'), [])
})

test('an update that keeps losing gives up', async () => {
  const { w, vault } = await opened()
  let swaps = 0
  w.faults['authority.swap'] = () => ++swaps < 0
  await rejectsWith(vault.update('x', raise), 'store_unavailable')
  assert.equal(swaps, 100)
})

test("work from before an erasure neither brings the tenant back nor touches its successor's records", async () => {
  const { w, open, vault } = await opened()
  w.loseClock()
  await rejectsWith(vault.update('x', raise), 'erased')
  assert.equal(await open(vault.clock.epoch), undefined)
  assert.equal(w.store.authority.clock(w.scopeOf(), []), undefined)
  const successor = await open()
  await successor.update('x', raise)
  assert.equal(await open(vault.clock.epoch), undefined)
  await rejectsWith(vault.update('x', raise), 'erased')
  assert.deepEqual(await successor.get('x'), { count: 1 })
})

test.each([
  ['starts again when it is used', '1d', 5, { keptFrom: START + 5, expiresAt: START + 5 + 24 * HOUR }],
  ['never moves back', '1d', -5, { keptFrom: START, expiresAt: START + 24 * HOUR }],
  ['starts again when there is no limit', undefined, 5, { keptFrom: START + 5, expiresAt: undefined }],
  ['is left alone at the same moment', undefined, 0, { keptFrom: START, expiresAt: undefined }],
])("an artifact's retention %s", async (_, retention, later, expected) => {
  const { vault } = await opened({ retention: () => retention })
  await vault.update('a/id', () => ({ keptFrom: START, expiresAt: retention && START + 24 * HOUR }))
  assert.deepEqual(await keepArtifact(vault, 'id', START + later), expected)
  assert.equal(await keepArtifact(vault, 'missing', START), undefined)
})

test.each([
  [undefined, START + HOUR, undefined],
  ['1h', undefined, START + 5 + HOUR],
])('under the retention %s, a used artifact loses its old limit, durably', async (retention, before, after) => {
  const { w, vault } = await opened({ retention: () => retention })
  await vault.update('a/id', () => ({ keptFrom: START, expiresAt: before }))
  const swaps = w.spy('authority.swap')
  assert.deepEqual(await keepArtifact(vault, 'id', START + 5), { keptFrom: START + 5, expiresAt: after })
  assert.deepEqual(swaps[0][4], { durable: true })
})

test('only a whole ref is taken for an artifact', () => {
  const ref = { id: 'a'.repeat(64), sha256: 'b', access: [] }
  const ids = [[ref.id], `${ref.id}/`, `/${ref.id}`, 'g'.repeat(64)].map((id) => ({ ...ref, id }))
  const others = [null, 'text', { ...ref, sha256: 1 }, { ...ref, access: 'all' }, ...ids]
  assert.deepEqual([ref, ...others].filter(isArtifactRef), [ref])
})

test('an update learns of an erasure between its attempts', async () => {
  const { w, vault } = await opened()
  w.once('authority.swap', (real) => w.loseClock() ?? real())
  await rejectsWith(vault.update('x', raise), 'erased')
})
