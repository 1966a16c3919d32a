import assert from 'node:assert/strict'
import { hkdfSync, scryptSync } from 'node:crypto'
import { memory } from 'sameworld'
import { test } from 'vitest'
import { Keyring } from '../../src/tenancy/keyring.ts'
import { KeyWrapper } from '../../src/tenancy/master-key.ts'
import { Scopes, SYSTEM_SCOPE } from '../../src/tenancy/scope.ts'
import { SealingKey } from '../../src/tenancy/seal.ts'
import { down, rejectsWith } from '../promises/world.ts'

const secret = Buffer.alloc(32, 1)
const plain = Buffer.from('plain')
const acme = { id: 'acme', tenant: 'Acme' }
const [right, wrong] = ['a'.repeat(32), 'b'.repeat(32)]

test('a sealed record opens under its own key, scope and address alone', () => {
  const key = new SealingKey(secret, 'acme')
  const sealed = key.seal('name', plain)
  assert.deepEqual(key.open('name', sealed), plain)
  assert.equal(key.open('other', sealed), 'corrupt')
  assert.equal(new SealingKey(secret, 'other').open('name', sealed), 'corrupt')
  assert.equal(new SealingKey(Buffer.alloc(32, 2), 'acme').open('name', sealed), 'other_key')
  assert.deepEqual(key.open('name', key.seal('name')), Buffer.alloc(0))
})

test('no changed byte and no cut goes unnoticed', () => {
  const key = new SealingKey(secret, 'acme')
  const sealed = key.seal('name', plain)
  for (const at of sealed.keys()) {
    const changed = sealed.map((byte, index) => (index === at ? byte ^ 1 : byte))
    assert.equal(key.open('name', changed), at >= 1 && at <= 8 ? 'other_key' : 'corrupt')
    assert.equal(key.open('name', sealed.subarray(0, at)), 'corrupt')
  }
  assert.equal(key.open('name', Buffer.alloc(60, 2)), 'corrupt')
})

test('every record has a salt of its own', () => {
  const key = new SealingKey(secret, 'acme')
  const allocate = Buffer.allocUnsafe
  // Memory that is not cleared could pass for a salt.
  Buffer.allocUnsafe = Buffer.alloc
  const [first, second] = [key.seal('name', plain), key.seal('name', plain)]
  Buffer.allocUnsafe = allocate
  assert.notDeepEqual(first.subarray(33, -16), second.subarray(33, -16))
})

test.each([
  ['a long master key', right, () => hkdfSync('sha256', right, 'sameworld master key', '', 32)],
  ['a password', 'a'.repeat(31), () => scryptSync('a'.repeat(31), 'sameworld master key', 32)],
])('%s is stretched as stored keys expect', async (_, masterKey, stretch) => {
  const sealed = new SealingKey(new Uint8Array(stretch()), acme.id).seal('scope key', secret)
  const stored = JSON.stringify({ key: `wrapped:${Buffer.from(sealed).toString('base64')}` })
  assert.deepEqual(await new KeyWrapper(masterKey).unwrap(acme, stored), secret)
})

test('a wrapped key hides the key, names its tenant, and opens for its own scope alone', async () => {
  const wrapper = new KeyWrapper([right, wrong])
  const stored = await wrapper.wrap(acme, secret)
  assert.deepEqual([stored.includes(secret.toString('base64')), KeyWrapper.tenantOf(stored)], [false, 'Acme'])
  assert.deepEqual(await new KeyWrapper(right).unwrap(acme, stored), secret)
  await rejectsWith(wrapper.unwrap({ id: 'other', tenant: 'Acme' }, stored), 'wrong_master_key')
  await assert.rejects(new KeyWrapper(undefined).unwrap(acme, stored), /written with a masterKey/)
  const bare = new KeyWrapper(undefined)
  assert.deepEqual(await bare.unwrap(acme, await bare.wrap(acme, secret)), secret)
  await assert.rejects(wrapper.unwrap(acme, await bare.wrap(acme, secret)), /written without a masterKey/)
})

test.each(['', '{}', 'null', '{"key":"other:AAAA"}', '{"key":7}'])('the stored key %j is damaged', async (stored) => {
  await rejectsWith(new KeyWrapper(undefined).unwrap(acme, stored), 'corrupt_record')
})

test.each([[[]], [[right, '']], [7], [null], [[[1]]], [new Uint8Array()]])('masterKey %j is refused', async (keys) => {
  assert.throws(() => new KeyWrapper(keys as any), { code: 'invalid_option' })
  await rejectsWith(new KeyWrapper(() => keys as any).wrap(acme, secret), 'invalid_option')
})

function keyringOn(masterKey?, authority: any = memory().authority) {
  const calls: string[] = []
  const counted = { ...authority }
  for (const method of ['create', 'secret']) {
    counted[method] = (scope, ...rest) => calls.push(`${method} ${scope}`) && authority[method](scope, ...rest)
  }
  return {
    keyring: new Keyring(counted, masterKey, () => {}),
    authority,
    calls,
    epoch: () => authority.clock('acme', []).epoch,
  }
}

test('a key is given for the epoch that holds it, and no other', async () => {
  const { keyring, authority, epoch } = keyringOn()
  assert.equal(await keyring.keyOf(acme, 'none'), undefined)
  await keyring.create(acme)
  const before = epoch()
  const sealed = (await keyring.keyOf(acme, before))?.seal('name', plain) as Uint8Array
  authority.reset('acme')
  await keyring.create(acme)
  assert.equal((await keyring.keyOf(acme, epoch()))?.open('name', sealed), 'other_key')
  assert.equal(await keyring.keyOf(acme, before), undefined)
})

test('calls at once make and read one key, and the master key is checked once', async () => {
  const { keyring, calls, epoch } = keyringOn(right)
  await Promise.all([keyring.create(acme), keyring.create(acme)])
  await keyring.create({ id: 'next', tenant: 'next' })
  const [key] = await Promise.all([keyring.keyOf(acme, epoch()), keyring.keyOf(acme, epoch())])
  assert.equal(keyring.keyOf(acme, epoch()), key)
  assert.deepEqual(calls, ['create system', 'secret system', 'create acme', 'create next', 'secret acme'])
  keyring.forget(acme)
  assert.notEqual(await keyring.keyOf(acme, epoch()), key)
})

test('a failure to make or read a key is not remembered', async () => {
  const { keyring, authority, epoch } = keyringOn()
  const { create, secret } = authority
  authority.create = down
  await assert.rejects(keyring.create(acme), /refused/)
  Object.assign(authority, { create })
  await keyring.create(acme)
  authority.secret = down
  await assert.rejects(keyring.keyOf(acme, epoch()) as Promise<unknown>, /refused/)
  Object.assign(authority, { secret })
  assert.ok(await keyring.keyOf(acme, epoch()))
})

test('a wrong master key is refused every time, and adds no tenant', async () => {
  const { keyring, authority } = keyringOn(right)
  await keyring.create(SYSTEM_SCOPE)
  const mistaken = keyringOn(wrong, authority).keyring
  for (let tries = 0; tries < 2; tries++) await rejectsWith(mistaken.create(acme), 'wrong_master_key')
  assert.equal(authority.clock('acme', []), undefined)
})

test("a master key for each tenant is asked for that tenant's alone", async () => {
  const asked: unknown[] = []
  await keyringOn((tenant) => asked.push(tenant) && right).keyring.create(acme)
  assert.deepEqual(asked, ['Acme'])
})

test("a tenant is made though the cache's own key is lost while it is checked", async () => {
  const { keyring, authority, epoch } = keyringOn(right)
  authority.secret = () => undefined
  await keyring.create(acme)
  assert.ok(epoch())
})

test("a scope's id fits every store, and tells nothing of the tenant", () => {
  const scopes = new Scopes()
  const [first, second, again] = ['Acme/1', 'acme/1', 'Acme/1'].map((tenant) => scopes.of(tenant))
  assert.match(first.id, /^[0-9a-f]{32}$/)
  assert.notEqual(first.id, second.id)
  assert.equal(again, first)
  assert.match(scopes.of('x'.repeat(1000)).id, /^[0-9a-f]{32}$/)
})
