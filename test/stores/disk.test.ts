import {
  chmodSync,
  cpSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { createCache, local } from 'sameworld'
import { disk } from 'sameworld/disk'
import { describe, expect, test } from 'vitest'
import { Secrets } from '../../src/stores/disk/secrets.ts'
import { all, filesHolding, filesIn, pathsIn, program, scratch, writeOf } from './disk-support.ts'

const newDir = scratch()
const start = program('disk-worker.ts', newDir())
const bytes = (text: string) => new Uint8Array(Buffer.from(text))
const coded = (code: string) => expect.objectContaining({ code })
const contents = (dir: string) => filesIn(dir).map((path) => [path, readFileSync(path, 'base64')])

async function succeed(running) {
  const { status, errors, lines } = await running.ended
  expect({ status, errors }).toEqual({ status: 0, errors: '' })
  return lines
}

describe('the directory', () => {
  test('is for its owner alone, and hidden from git', async () => {
    const dir = newDir()
    chmodSync(dir, 0o755)
    const { entries, artifacts, authority } = disk(dir)
    await authority.create('t', 'secret')
    await artifacts.put('t', 'a/0', bytes('part'))
    await entries.set('t', 'e1', writeOf(10))
    for (const path of [dir, ...pathsIn(dir)]) expect(statSync(path).mode & 0o077, path).toBe(0)
    expect(readFileSync(join(dir, '.gitignore'), 'utf8')).toBe('*\n')
    await entries.close()
  })

  test.each([
    ["someone else's", 'notes.txt', 'mine'],
    ['of a newer format', 'sameworld-store.json', '{"format":2}'],
    ['with a damaged marker', 'sameworld-store.json', '{"for'],
  ])('is refused, unchanged, when it is %s', (_, file, content) => {
    const dir = newDir()
    chmodSync(dir, 0o755)
    writeFileSync(join(dir, file), content)
    const before = contents(dir)
    for (const create of [true, false]) expect(() => disk(dir, { create })).toThrow(coded('store_format'))
    expect(() => disk(join(dir, file))).toThrow(coded('store_format'))
    expect([contents(dir), statSync(dir).mode & 0o777]).toEqual([before, 0o755])
  })

  test('is not created under create: false', () => {
    const dir = newDir()
    for (const path of [dir, join(dir, 'missing')])
      expect(() => disk(path, { create: false })).toThrow(coded('not_found'))
    expect(readdirSync(dir)).toEqual([])
  })

  test('is not created when an option is wrong', () => {
    const dir = join(newDir(), 'store')
    for (const options of [{ maxByte: 1 }, { maxBytes: '64' }, { create: 'no' }]) {
      expect(() => disk(dir, options)).toThrow(coded('invalid_option'))
    }
    for (const path of ['', undefined, { dir }]) expect(() => disk(path)).toThrow(coded('invalid_option'))
    expect(existsSync(dir)).toBe(false)
  })

  test('keeps its budget when a tool visits it', async () => {
    const dir = newDir()
    const owner = disk(dir, { maxBytes: '5GB' })
    await owner.entries.set('t', 'e1', writeOf(10))
    const visitor = disk(dir, { create: false })
    expect(visitor.entries.budget).toBe(5 * 2 ** 30)
    await Promise.all([owner.entries.close(), visitor.entries.close()])
  })

  test('can be copied, and opens whatever a power cut left of the leases', async () => {
    const [dir, copy] = [newDir(), newDir()]
    const store = disk(dir)
    await store.authority.create('t', 'secret')
    await store.entries.set('t', 'e1', writeOf(10))
    await store.entries.close()
    cpSync(dir, copy, { recursive: true })
    writeFileSync(join(copy, 'leases.mdb'), Buffer.alloc(20_000, 7))
    const { authority, entries } = disk(copy)
    expect(entries.get('t', 'e1')).toHaveLength(10)
    expect(authority.swap('t', 'lease', undefined, bytes('held'), { lifetime: 1000 })).toBe(true)
    await entries.close()
  })

  test('gives a coded error when a table is not an LMDB file', async () => {
    const dir = newDir()
    await disk(dir).entries.close()
    writeFileSync(join(dir, 'entries.mdb'), Buffer.alloc(20_000, 7))
    expect(() => disk(dir)).toThrow(coded('store_unavailable'))
    expect(() => disk(dir)).toThrow(/damaged.*delete entries\.mdb/)
    rmSync(join(dir, 'entries.mdb'))
    await disk(dir).entries.close()
  })

  test('starts a cut entries file afresh, and refuses a cut authority', async () => {
    const dir = newDir()
    const statusAfterOpening = async () => {
      const cache = createCache({ store: disk(dir) })
      const result = await cache.derived('task', { compute: () => 'x'.repeat(100_000) }).lookup(local)
      await cache.close()
      return result.cache
    }
    await statusAfterOpening()
    truncateSync(join(dir, 'entries.mdb'), 12_288)
    expect([await statusAfterOpening(), await statusAfterOpening()]).toEqual(['miss', 'hit'])
    truncateSync(join(dir, 'authority.mdb'), 8192)
    expect(() => disk(dir)).toThrow(/authority\.mdb was cut short.*backup/)
  })
})

describe('secrets', () => {
  test('are overwritten by rewrap and reset, and are then in no file', async () => {
    const dir = newDir()
    const { authority } = disk(dir)
    await authority.create('t', 'first-secret')
    // A second name shows what became of the file's blocks.
    const witness = join(newDir(), 'witness')
    linkSync(filesHolding(dir, 'first-secret')[0], witness)
    await authority.rewrap('t', 'first-secret', 'second-secret')
    expect(filesHolding(dir, 'first-secret')).toEqual([])
    expect(readFileSync(witness).every((byte) => byte === 0)).toBe(true)
    expect(filesHolding(dir, 'second-secret')).toHaveLength(1)
    await authority.reset('t')
    expect(filesHolding(dir, 'second-secret')).toEqual([])
    await authority.close()
  })

  test('that an interrupted reset left behind are shredded by the next to open the store', async () => {
    const dir = newDir()
    const { authority } = disk(dir)
    await authority.create('t', 'the-secret')
    const { shredRetired } = Secrets.prototype
    Secrets.prototype.shredRetired = () => {}
    await authority.reset('t')
    Secrets.prototype.shredRetired = shredRetired
    await authority.close()
    expect(filesHolding(dir, 'the-secret')).toHaveLength(1)
    await disk(dir).authority.close()
    expect(filesHolding(dir, 'the-secret')).toEqual([])
  })

  test.each([
    ['missing', (path) => rmSync(path)],
    ['altered', (path) => writeFileSync(path, readFileSync(path, 'utf8').replace('the-secret', 'the-secreu'))],
  ])('that are %s are an error, and never replaced until a reset', async (_, damage) => {
    const dir = newDir()
    const { authority } = disk(dir)
    await authority.create('t', 'the-secret')
    damage(filesHolding(dir, 'the-secret')[0])
    expect(() => authority.secret('t')).toThrow(coded('corrupt_record'))
    expect(await authority.create('t', 'new')).toBe(false)
    await authority.reset('t')
    expect(await authority.create('t', 'new')).toBe(true)
    await authority.close()
  })
})

describe('one process', () => {
  test('close lets writes under way finish, and later calls are refused', async () => {
    const dir = newDir()
    const { entries, artifacts, authority } = disk(dir)
    await authority.create('t', 'secret')
    const writes = [
      entries.set('t', 'e1', writeOf(10)),
      artifacts.put('t', 'a', bytes('x')),
      authority.mark('t', ['a']),
    ]
    await entries.close()
    expect(await Promise.all(writes)).toMatchObject([true, true, { revision: 1 }])
    expect(() => authority.clock('t', [])).toThrow(coded('closed'))
    await expect(all(entries.list('t', ''))).rejects.toThrow(coded('closed'))
    entries.touch('t', 'e1')
  })

  test('a record is one record, whether it is written as a lease or durably', async () => {
    const { authority } = disk(newDir())
    await authority.create('t', 'secret')
    const lease = { lifetime: 60_000 }
    const names = Array.from({ length: 700 }, (_, index) => `r${1000 + index}`)
    await Promise.all(
      names.map((name, index) => authority.swap('t', name, undefined, bytes('1'), index % 5 ? lease : {})),
    )
    for (const name of names.slice(0, 2)) {
      for (const options of [lease, {}])
        expect(await authority.swap('t', name, undefined, bytes('2'), options)).toBe(false)
      expect(await authority.swap('t', name, bytes('1'), bytes('2'), { durable: true })).toBe(true)
      expect(await authority.swap('t', name, bytes('2'), bytes('3'), lease)).toBe(true)
      expect(authority.get('t', name)).toEqual(bytes('3'))
    }
    expect((await all(authority.list('t', 'r'))).map(({ name }) => name)).toEqual(names)
    await authority.close()
  })

  test('a lost part reads as missing, and can be put again', async () => {
    const dir = newDir()
    const { artifacts } = disk(dir, { maxKeptBytes: 8 })
    await artifacts.put('t', 'a', bytes('the-part'))
    rmSync(filesHolding(dir, 'the-part')[0])
    expect(artifacts.get('t', 'a')).toBeUndefined()
    expect(await artifacts.put('t', 'a', bytes('the-part'))).toBe(true)
    await artifacts.delete('t', 'a')
    expect(filesHolding(dir, 'the-part')).toEqual([])
    await artifacts.close()
  })
})

describe('several processes', () => {
  test('that open new directories at once agree on everything', async () => {
    const dir = newDir()
    const rivals = [1, 2, 3, 4].map(() => start(['rival', dir, 8]))
    await Promise.all(rivals.map(({ started }) => started))
    for (const { child } of rivals) child.stdin.write('go')
    const lines = (await Promise.all(rivals.map(succeed))).flat()
    for (let round = 1; round <= 8; round++) {
      const outcomes = lines.filter((line) => line.round === round)
      for (const race of ['created', 'put', 'leased']) expect(outcomes.filter((each) => each[race])).toHaveLength(1)
      expect(outcomes.map(({ revision }) => revision).sort()).toEqual([1, 2, 3, 4])
    }
  })

  test('lose no commit while others keep opening the store', async () => {
    const dir = newDir()
    const writer = start(['writer', dir])
    await writer.started
    await Promise.all([1, 2].map(() => succeed(start(['opener', dir, 60]))))
    writer.child.stdin.write('stop')
    await succeed(writer)
  })

  test("see each other's marks and leases", async () => {
    const dir = newDir()
    const { authority } = disk(dir)
    await authority.create('t', 'secret')
    authority.swap('t', 'lease', undefined, bytes('ours'), { lifetime: 60_000 })
    const marker = start(['marker', dir])
    // This loop never yields, so no timer renews the snapshot for it.
    for (const end = Date.now() + 50_000; authority.clock('t', []).revision === 0 && Date.now() < end; );
    expect(authority.clock('t', ['e1']).marks[0].revision).toBe(1)
    expect(await succeed(marker)).toEqual([false])
    await authority.close()
  })

  test('share what they know of cost and use, also when they end without close', async () => {
    const dir = newDir()
    const first = disk(dir, { maxBytes: '256KB' }).entries
    for (const name of ['used', 'plain']) await first.set('t', name, writeOf(3000))
    await first.set('t', 'dear', writeOf(3000, 1))
    await first.close()
    await succeed(start(['reader', dir, 50]))
    const { entries } = disk(dir, { maxBytes: '256KB' })
    await Promise.all(Array.from({ length: 300 }, (_, index) => entries.set('t', `e${index}`, writeOf(3000))))
    expect(['used', 'dear', 'plain'].filter((name) => entries.get('t', name))).toEqual(['used', 'dear'])
    await entries.close()
  })

  test('may exit in the middle of a write', async () => {
    const dir = newDir()
    await succeed(start(['exiter', dir, 500]))
    const { entries } = disk(dir)
    expect(entries.get('t', 'e0')).toEqual(bytes('kept'))
    await entries.close()
  })

  test('do not grow while reading in a loop that never yields', async () => {
    const [growth] = await succeed(start(['spinner', newDir(), 300_000]))
    expect(growth).toBeLessThan(2 ** 21)
  })
})
