import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { expect, it, onTestFinished } from 'vitest'
import { answer } from '../support/upstream.ts'
import { chat, gate, HIT, setUp } from './support.ts'

const [OLD, NEW] = ['gpt-4o-2024-08-06', 'gpt-4o-2024-11-20']

async function aliased(cacheOptions?: any, sharedUpstream?: any) {
  const world = await setUp({}, cacheOptions, sharedUpstream)
  return {
    ...world,
    /** Asks, with the snapshot that answers if it misses. */
    via(model: string, prompt: string, fields = {}) {
      world.upstream.respond = (call) => answer(call, { model })
      return world.ask(chat(fields, prompt))
    },
    has: async (prompt: string, fields = {}) =>
      (await world.ask(chat(fields, prompt), { headers: { 'cache-control': 'only-if-cached' } })).status === HIT,
  }
}

it('stops serving the old snapshot once a miss shows a new one, for that alias alone', async () => {
  const { via, has } = await aliased()
  await via(OLD, 'a')
  await via(OLD, 'pinned', { model: OLD })
  await via(NEW, 'b', { stream: true })
  expect([await has('a'), await has('b', { stream: true }), await has('pinned', { model: OLD })]).toEqual([
    false,
    true,
    true,
  ])
})

it('holds across restarts', async () => {
  const directory = mkdtempSync(join(tmpdir(), 'sameworld-fetch-'))
  onTestFinished(() => rmSync(directory, { recursive: true }))
  const first = await aliased({ store: disk(directory) })
  await first.via(OLD, 'a')
  await first.cache.close()
  const second = await aliased({ store: disk(directory) }, first.upstream)
  expect(await second.has('a')).toBe(true)
  await second.via(NEW, 'b')
  await second.cache.close()
  const third = await aliased({ store: disk(directory) }, first.upstream)
  await third.via(OLD, 'c')
  expect([await third.has('a'), await third.has('b'), await third.has('c')]).toEqual([false, true, false])
})

it('keeps the new snapshot’s answers, and none of the old, while two alternate', async () => {
  const { via, has } = await aliased()
  for (let i = 0; i < 20; i++) await via(i % 2 ? NEW : OLD, `q${i}`)
  for (let i = 0; i < 20; i++) expect(await has(`q${i}`)).toBe(i % 2 === 1)
  expect((await via(OLD, 'more')).status).toBe('sameworld; fwd=miss; detail=retired_snapshot')
})

it('follows a provider that goes back for good, without reviving old entries', async () => {
  const { via, has } = await aliased()
  await via(OLD, 'a')
  await via(NEW, 'b')
  for (let i = 0; i < 5; i++) await via(OLD, `q${i}`)
  expect([await has('a'), await has('b'), await has('q3'), await has('q4')]).toEqual([false, false, false, true])
})

it('takes an answer that only repeats the alias for no news', async () => {
  const { via, has } = await aliased()
  await via('gpt-4o', 'a')
  await via(OLD, 'b')
  await via('gpt-4o', 'c')
  expect([await has('a'), await has('b'), await has('c')]).toEqual([false, true, true])
  await via(NEW, 'd')
  expect(await has('c')).toBe(false)
})

it('does not store an old answer that was under way', async () => {
  const { via, has, ask, upstream } = await aliased()
  await via(OLD, 'a')
  const held = gate()
  upstream.next((call) => held.opened.then(() => answer(call, { model: OLD })))
  const slow = ask(chat({}, 'slow'))
  await upstream.called(2)
  await via(NEW, 'b')
  held.open()
  await slow
  expect([await has('slow'), await has('b')]).toEqual([false, true])
})

it('finishes an invalidation that failed at the next miss', async () => {
  const store = memory()
  const mark = store.authority.mark.bind(store.authority)
  let isDown = false
  store.authority.mark = (...given) => (isDown ? Promise.reject(new Error('down')) : mark(...given))
  const { via, has } = await aliased({ store })
  await via(OLD, 'a')
  isDown = true
  expect((await via(NEW, 'b')).text).toContain('answer 2')
  isDown = false
  await via(NEW, 'c')
  expect([await has('a'), await has('c')]).toEqual([false, true])
})
