import fc from 'fast-check'
import { memory } from 'sameworld'
import { beforeAll, describe, expect, it } from 'vitest'
import { ExportReader, keyOfExport, writeExport } from '../../src/admin/transfer/file.ts'
import { KeyWrapper } from '../../src/tenancy/master-key.ts'
import { Scopes } from '../../src/tenancy/scope.ts'
import { SealingKey } from '../../src/tenancy/seal.ts'
import { acme, all, bytesOf, flipped, shop } from './shop.ts'

const RUNS = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 200) }

/** Flips, cuts, inserts, or copies one stretch over another. */
function mutationsOf(bytes: Buffer) {
  const at = fc.nat(bytes.length - 1)
  const anywhere = fc.noBias(at)
  const splice = (from, to, piece) => Buffer.concat([bytes.subarray(0, from), piece, bytes.subarray(to)])
  return fc
    .oneof(
      fc.tuple(at, fc.integer({ min: 1, max: 255 })).map(([index, bits]) => flipped(bytes, index, bits)),
      anywhere.map((end) => bytes.subarray(0, end)),
      fc
        .tuple(anywhere, fc.nat(64), fc.uint8Array())
        .map(([from, length, piece]) => splice(from, from + length, piece)),
      fc.tuple(anywhere, anywhere, anywhere).map(([from, a, b]) => splice(from, from, bytes.subarray(a, b))),
      fc.uint8Array({ maxLength: 200 }).map((noise) => Buffer.from(noise)),
    )
    .filter((mutated) => !mutated.equals(bytes))
}

it('opens a seal only with its own bytes, key, scope and address', () => {
  const secret = Buffer.alloc(32, 7)
  const key = new SealingKey(secret, 'scope')
  for (const plain of [Buffer.alloc(0), Buffer.from('x'.repeat(100))]) {
    const sealed = Buffer.from(key.seal('name', plain))
    expect(key.open('name', sealed)).toEqual(plain)
    fc.assert(
      fc.property(mutationsOf(sealed), (bytes) => ['corrupt', 'other_key'].includes(key.open('name', bytes) as string)),
      RUNS,
    )
    expect(key.open('other', sealed)).toBe('corrupt')
    expect(new SealingKey(secret, 'other').open('name', sealed)).toBe('corrupt')
    expect(new SealingKey(Buffer.alloc(32, 8), 'scope').open('name', sealed)).toBe('other_key')
  }
})

describe('an export', () => {
  let file: Buffer
  const store = memory()
  const { admin } = shop({ store }).cache
  async function expectRefused(bytes: Uint8Array, message = /./) {
    await expect(admin.import(bytes)).rejects.toMatchObject({
      code: 'invalid_export',
      message: expect.stringMatching(message),
    })
    expect(await all(store.authority.scopes())).toEqual([])
  }
  beforeAll(async () => {
    const app = shop()
    await app.fill(acme)
    file = await bytesOf(app.cache.admin.export('acme'))
  })

  it('is refused after any change, and nothing is stored', async () => {
    await fc.assert(
      fc.asyncProperty(mutationsOf(file), (bytes) => expectRefused(bytes)),
      RUNS,
    )
    for (let at = 0; at < 250; at++) await expectRefused(flipped(file, at))
  })

  it('is refused with the cause', async () => {
    const frames = [file.subarray(0, 9)]
    for (let at = 9; at < file.length; at += frames.at(-1).length)
      frames.push(file.subarray(at, at + 8 + file.readUInt32LE(at)))
    for (let count = 1; count < frames.length; count++)
      await expectRefused(Buffer.concat(frames.slice(0, count)), /cut short/)
    await expectRefused(Buffer.concat(frames.toSpliced(-2, 1)), /altered/)
    await expectRefused(Buffer.concat([file, file]), /added after its end/)
    await expectRefused(Buffer.alloc(0), /empty/)
    await expectRefused(Buffer.from('{"entries":[]}'), /not an export/)
    await expectRefused(flipped(file, 8, 3), /format 2.*Upgrade/)
    for (const [from, to] of [
      ['\n', '\r\n'],
      ['\r\n', '\n'],
    ]) {
      await expectRefused(Buffer.from(file.toString('latin1').replaceAll(from, to), 'latin1'), /as if it were text/)
    }
  })

  it('reads the same however it is cut into chunks', async () => {
    for (const size of [1, 7, 4096]) {
      const chunks = Array.from({ length: Math.ceil(file.length / size) }, (_, n) =>
        file.subarray(n * size, (n + 1) * size),
      )
      expect(await shop().cache.admin.import(() => chunks)).toMatchObject({ entries: 3, artifacts: 1, decisions: 1 })
    }
  })

  it('that is well sealed but malformed is refused whole or imported whole', async () => {
    const wrapper = new KeyWrapper(undefined)
    const reader = new ExportReader([file])
    const { scope, secret } = await reader.header(new Scopes())
    const items: any[] = await all(reader.items(await keyOfExport(wrapper, scope, secret)))
    const pathsIn = (value, path = []) => [
      path,
      ...(value?.constructor === Object
        ? Object.keys(value).flatMap((name) => pathsIn(value[name], [...path, name]))
        : []),
    ]
    const replaced = (value, [name, ...rest], by) =>
      name === undefined ? by : { ...value, [name]: replaced(value[name], rest, by) }
    const places = fc.constantFrom(...items.flatMap((item, index) => pathsIn(item).map((path) => ({ index, path }))))
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 2 }),
      fc.constant(undefined),
      fc.uint8Array(),
      fc.constantFrom(...items),
    )
    const property = fc.asyncProperty(fc.noBias(places), junk, async ({ index, path }, by) => {
      const forged = items.with(index, replaced(items[index], path, by))
      const bytes = await bytesOf(writeExport(wrapper, scope, forged as any))
      const { cache } = shop()
      const error = await cache.admin.import(bytes).then(
        () => undefined,
        (thrown) => thrown,
      )
      if (error) expect([error.code, await cache.admin.tenants()]).toEqual(['invalid_export', []])
      else {
        expect(await cache.admin.verify()).toMatchObject({ ok: true })
        await Promise.all([cache.ledger(acme), all(cache.entries(acme)), cache.admin.gc()])
      }
      await cache.close()
    })
    await fc.assert(property, RUNS)
  })
})
