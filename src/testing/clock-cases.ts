import assert from 'node:assert'
import { DAY } from '../base/time.ts'
import type { Authority, Clock, Stamp } from '../stores/types.ts'
import { type Cases, collect, pause, race, range, soleWinner, watch } from './fixture.ts'

export async function read(store: Authority, scope: string, names: string[] = [], unlessAt?: Stamp): Promise<Clock> {
  const clock = await store.clock(scope, names, unlessAt)
  assert.ok(clock, 'the scope must have a clock')
  return clock
}

const revisions = (clock: Clock) => Array.from(clock.marks, (mark) => mark?.revision)
const floors = (clock: Clock) => [clock.floors.entity, clock.floors.key]

export const clockCases: Cases<Authority> = {
  async 'it declares its name, and whether it is lossy and durable'({ store }) {
    assert.ok(store.name, 'name')
    assert.strictEqual(typeof store.lossy, 'boolean', 'lossy')
    assert.strictEqual(typeof store.durable, 'boolean', 'durable')
  },

  async 'only create gives a scope a clock'({ store, scope }) {
    assert.strictEqual(await store.mark(scope, ['e1']), undefined)
    assert.strictEqual(await store.prune(scope, 5), 0)
    assert.strictEqual(await store.rewrap(scope, '', 'next'), false)
    await store.reset(scope)
    assert.strictEqual(await store.clock(scope, ['e1']), undefined)
    assert.strictEqual(await store.secret(scope), undefined)
    assert.ok(!(await collect(store.scopes())).includes(scope), 'a scope without a clock must not be listed')
    await store.create(scope, 'secret')
    assert.deepStrictEqual(revisions(await read(store, scope, ['e1'])), [undefined])
  },

  async 'a new clock is at revision 0, with an epoch of its own'({ store, peer, scope, other }) {
    assert.strictEqual(await peer.clock(scope, []), undefined)
    for (const each of [scope, other]) assert.strictEqual(await store.create(each, 'secret'), true)
    const clock = await read(peer, scope)
    assert.deepStrictEqual([clock.revision, floors(clock), revisions(clock)], [0, [0, 0], []])
    assert.ok(typeof clock.epoch === 'string' && clock.epoch, 'the epoch must be text')
    assert.notStrictEqual((await read(peer, other)).epoch, clock.epoch)
  },

  async 'its time is in milliseconds since 1970, and moves'({ store, scope, eventually }) {
    await store.create(scope, 'secret')
    const { now } = await read(store, scope)
    assert.ok(Math.abs(now - Date.now()) < DAY, `the time is ${now}`)
    await pause(20)
    await eventually(async () => assert.ok((await read(store, scope)).now > now, 'the time must move'))
  },

  async 'of racing creates exactly one wins, and a later one changes nothing'(fixture) {
    const { store, scope } = fixture
    const winner = soleWinner(await race(fixture, 12, (handle, index) => handle.create(scope, `secret ${index}`)))
    const stamp = await store.mark(scope, ['e1'])
    assert.strictEqual(await store.create(scope, 'late'), false)
    assert.deepStrictEqual({ ...(await store.secret(scope)) }, { epoch: stamp?.epoch, secret: `secret ${winner}` })
    assert.deepStrictEqual(revisions(await read(store, scope, ['e1'])), [1])
  },

  async 'mark raises the revision by one and marks each name'({ store, peer, scope, other }) {
    for (const each of [scope, other]) await store.create(each, 'secret')
    const before = await read(peer, scope)
    assert.deepStrictEqual({ ...(await store.mark(scope, ['e1', 'k1', 'e1'])) }, { epoch: before.epoch, revision: 1 })
    await store.mark(scope, ['k1', 't1', 'a'])
    const clock = await read(peer, scope, ['t1', 'e2', 'e1', 'k1', 'a', 'e1', 'e'])
    assert.deepStrictEqual([clock.revision, ...revisions(clock)], [2, 2, undefined, 1, 2, 2, 1, undefined])
    const at = clock.marks[0]?.at ?? Number.NaN
    assert.ok(before.now <= at && at <= clock.now, "a mark must carry the authority's time")
    assert.strictEqual(before.revision, 0, 'an earlier reading must not change')
    const untouched = await read(peer, other, ['e1'])
    assert.deepStrictEqual([untouched.revision, ...revisions(untouched)], [0, undefined])
  },

  async 'a reading shows every mark acknowledged before it began'({ store, peer, scope }) {
    await store.create(scope, 'secret')
    await watch(
      async () => {
        for (let revision = 1; revision <= 25; revision++) {
          await store.mark(scope, ['e1'])
          assert.deepStrictEqual(revisions(await read(peer, scope, ['e1'])), [revision])
        }
      },
      // Keeps an older reading in flight, which the one above must not share.
      async () => void (await peer.clock(scope, ['e1'])),
    )
  },

  async 'marks are left out only when both epoch and revision equal unlessAt'({ store, scope }) {
    await store.create(scope, 'secret')
    await store.mark(scope, ['e1'])
    const { epoch } = await read(store, scope)
    for (const stamp of [
      { epoch, revision: 0 },
      { epoch, revision: 2 },
      { epoch: 'other', revision: 1 },
    ]) {
      assert.deepStrictEqual(revisions(await read(store, scope, ['e1'], stamp)), [1])
    }
    // Together, since an adapter may merge them into one request.
    const [unmoved, full] = await Promise.all([
      read(store, scope, ['e1'], { epoch, revision: 1 }),
      read(store, scope, ['e2', 'e1']),
    ])
    assert.deepStrictEqual([unmoved.epoch, unmoved.revision], [epoch, 1])
    assert.deepStrictEqual(revisions(unmoved), unmoved.marks.length > 0 ? [1] : [])
    assert.deepStrictEqual(revisions(full), [undefined, 1])
  },

  async 'thousands of names are marked, read and pruned in one call'({ store, scope }) {
    await store.create(scope, 'secret')
    const names = range(9000).map((index) => `e${String(index).padStart(64, '0')}`)
    assert.strictEqual((await store.mark(scope, names.slice(1)))?.revision, 1)
    assert.deepStrictEqual(
      revisions(await read(store, scope, names)),
      names.map((_, index) => (index ? 1 : undefined)),
    )
    assert.strictEqual(await store.prune(scope, 1), names.length - 1)
  },

  async 'racing marks each get a revision of their own'(fixture) {
    const { store, scope } = fixture
    await store.create(scope, 'secret')
    const stamps = await race(fixture, 24, (handle, index) => handle.mark(scope, [`e${index}`, 'ecommon']))
    const given = stamps.map((stamp) => stamp?.revision ?? 0)
    assert.deepStrictEqual(
      given.toSorted((a, b) => a - b),
      range(25).slice(1),
    )
    const clock = await read(store, scope, [...range(24).map((index) => `e${index}`), 'ecommon'])
    assert.deepStrictEqual([clock.revision, ...revisions(clock)], [24, ...given, 24])
  },

  async 'a reader never sees half a mark'({ store, peer, scope }) {
    await store.create(scope, 'secret')
    const names = range(40).map((index) => `e${index}`)
    await watch(
      async () => {
        for (const _ of range(25)) await store.mark(scope, names)
      },
      async () => {
        const clock = await read(peer, scope, names)
        assert.deepStrictEqual(
          revisions(clock),
          names.map(() => clock.revision || undefined),
        )
      },
    )
  },

  async 'prune removes old entity and key marks, and raises a floor for each kind'({ store, scope, other }) {
    for (const each of [scope, other]) await store.create(each, 'secret')
    await store.mark(other, ['e1'])
    for (const names of [['e1', 'e2', 't1', 'a'], ['k1'], ['t2'], ['e2'], ['k2']]) await store.mark(scope, names)
    const names = ['e1', 'k1', 'e2', 'k2', 't1', 't2', 'a']
    const before = await read(store, scope, names)
    assert.strictEqual(await store.prune(scope, 3), 2)
    const clock = await read(store, scope, names)
    assert.deepStrictEqual(revisions(clock), [undefined, undefined, 4, 5, 1, 3, 1])
    assert.deepStrictEqual([clock.epoch, clock.revision, floors(clock)], [before.epoch, 5, [1, 2]])
    assert.deepStrictEqual(floors(before), [0, 0], 'an earlier reading must not change')
    assert.strictEqual(await store.prune(scope, 0), 0)
    assert.deepStrictEqual(floors(await read(store, scope)), [1, 2], 'floors must never fall')
    assert.strictEqual(await store.prune(scope, 1000), 2)
    assert.deepStrictEqual(floors(await read(store, scope)), [4, 5])
    assert.deepStrictEqual(revisions(await read(store, other, ['e1'])), [1])
  },

  async 'a reader never sees a prune without its floor, and a racing mark survives it'({ store, peer, scope }) {
    await store.create(scope, 'secret')
    await watch(
      async () => {
        for (const revision of range(20)) {
          await Promise.all([peer.prune(scope, revision), store.mark(scope, ['e1', 'k1'])])
          assert.deepStrictEqual(revisions(await read(store, scope, ['e1'])), [revision + 1])
          if (revision % 2 === 0) continue
          await store.prune(scope, revision + 1)
          // Also gives the other reader time to look while the marks are gone.
          assert.deepStrictEqual(floors(await read(store, scope)), [revision + 1, revision + 1])
        }
      },
      async () => {
        const clock = await read(peer, scope, ['e1', 'k1'])
        const covered = floors(clock).map((floor, kind) => Math.max(floor, clock.marks[kind]?.revision ?? 0))
        assert.deepStrictEqual(covered, [clock.revision, clock.revision])
      },
    )
  },

  async 'reset destroys clock, marks and secret, and the epoch never comes back'({ store, peer, scope, other }) {
    for (const each of [scope, other]) {
      await store.create(each, 'old')
      await store.mark(each, ['e1', 'k1', 't1', 'a'])
    }
    await store.prune(scope, 1)
    await store.mark(scope, ['e1'])
    const old = await peer.secret(scope)
    await store.reset(scope)
    assert.deepStrictEqual([await peer.clock(scope, []), await peer.secret(scope)], [undefined, undefined])
    assert.strictEqual(await peer.create(scope, 'new'), true)
    const clock = await read(store, scope, ['e1', 't1', 'a'])
    assert.notStrictEqual(clock.epoch, old?.epoch)
    assert.deepStrictEqual(
      [clock.revision, floors(clock), revisions(clock)],
      [0, [0, 0], [undefined, undefined, undefined]],
    )
    assert.strictEqual((await store.secret(scope))?.secret, 'new')
    assert.deepStrictEqual(revisions(await read(store, other, ['e1'])), [1])
    assert.strictEqual((await store.secret(other))?.secret, 'old')
  },

  async "a secret is never read with another clock's epoch"({ store, peer, scope }) {
    const secrets = new Map<string, string>()
    const observe = async () => {
      const found = await peer.secret(scope)
      if (!found) return
      assert.strictEqual(found.secret, secrets.get(found.epoch) ?? found.secret)
      secrets.set(found.epoch, found.secret)
    }
    await watch(async () => {
      for (const round of range(10)) {
        await store.create(scope, `secret ${round}`)
        await observe()
        await store.reset(scope)
      }
    }, observe)
    assert.deepStrictEqual(
      [...secrets.values()].sort(),
      range(10).map((round) => `secret ${round}`),
    )
  },

  async 'scopes lists every scope that has a clock'({ store, peer, scope, other }) {
    const listed = async () => new Set((await collect(peer.scopes())).filter((each) => each.startsWith(scope)))
    for (const each of [scope, other]) await store.create(each, 'secret')
    assert.deepStrictEqual(await listed(), new Set([scope, other]))
    await store.reset(scope)
    assert.deepStrictEqual(await listed(), new Set([other]))
    await store.create(scope, 'secret')
    assert.deepStrictEqual(await listed(), new Set([scope, other]))
  },

  async 'rewrap replaces the expected secret once, and leaves the clock'(fixture) {
    const { store, scope } = fixture
    const first = `{"key":"a+b/c=", 'é':\\}${'x'.repeat(2000)}`
    await store.create(scope, first)
    const stamp = await store.mark(scope, ['e1'])
    assert.strictEqual(await store.rewrap(scope, 'wrong', 'next'), false)
    assert.strictEqual((await store.secret(scope))?.secret, first)
    const winner = soleWinner(await race(fixture, 8, (handle, index) => handle.rewrap(scope, first, `next ${index}`)))
    assert.deepStrictEqual({ ...(await store.secret(scope)) }, { epoch: stamp?.epoch, secret: `next ${winner}` })
    const clock = await read(store, scope, ['e1'])
    assert.deepStrictEqual([clock.epoch, clock.revision, revisions(clock)], [stamp?.epoch, 1, [1]])
  },
}
