import { memory } from 'sameworld'
import { expect, it, vi } from 'vitest'
import { answer, json, sse } from '../support/upstream.ts'
import { acme, chat, eventsFor, setUp } from './support.ts'

/** A task that swallows whatever becomes of its model call. */
function parentIn({ cache, client }: any, ...request: unknown[]) {
  const compute = async (input: string, run: unknown) =>
    input +
    (
      await client({ caller: run })
        .ask(...request)
        .catch(() => ({}))
    ).text
  const task = cache.derived('parent', { compute })
  return async (input = '', options?: any) => task.lookup(acme, input, options)
}

it.each([
  ['an answer', [chat()]],
  ['a stream', [chat({ stream: true })]],
  ['embeddings', [{ model: 'e', input: ['a', 'b'] }, { path: '/v1/embeddings' }]],
])('is stored over %s, missed or hit, and found by a cache that never made the call', async (_, request) => {
  const store = memory()
  const world = await setUp({ entities: ['order:1'] }, { store })
  const parent = parentIn(world, ...request)
  for (const input of ['over a miss', 'over a hit']) await parent(input)
  const elsewhere = parentIn(await setUp({ entities: ['order:1'] }, { store }, world.upstream), ...request)
  for (const input of ['over a miss', 'over a hit']) expect((await elsewhere(input)).cache).toBe('hit')
  expect(world.upstream.calls).toHaveLength(1)

  await world.cache.invalidate(acme, { entity: 'order:1' })
  expect((await elsewhere('over a hit')).reason).toBe('invalidated')
})

it.each([
  ['a pass-through', [chat({ web_search_options: {} })], undefined],
  ['another route', [undefined, { path: '/v1/files' }], undefined],
  ['an upstream error', [chat()], json({}, 500)],
  ['a refused key', [chat()], json({}, 401)],
  ['a cut stream', [chat({ stream: true })], sse(eventsFor().slice(0, 2))],
  ['a failed batch', [{ input: ['a'] }, { path: '/v1/embeddings' }], json({}, 500)],
  ['a refusal of ours', [chat(), { headers: { 'sameworld-sample': 'x' } }], undefined],
  ['only-if-cached', [chat({ n: 2 }), { headers: { 'cache-control': 'only-if-cached' } }], undefined],
])('is not stored over %s', async (_, request, reply) => {
  const world = await setUp()
  if (reply) world.upstream.respond = () => reply
  const parent = parentIn(world, ...request)
  await parent()
  expect(await parent()).toMatchObject({ cache: 'miss', reason: expect.stringMatching(/^nested_/) })
})

it('is not stored over a request that was aborted', async () => {
  const { cache, client } = await setUp()
  const task = cache.derived('parent', {
    compute: (_: string, run) =>
      client({ caller: run })
        .post(chat(), { signal: AbortSignal.abort() })
        .catch(() => 'fallback'),
  })
  expect((await task.lookup(acme, '')).reason).toBe('nested_failed')
})

it('ends with the snapshot that answered it, and inherits the cost and the lifetime', async () => {
  const world = await setUp({ ttl: '1h', prices: { 'gpt-4o': { input: 1e4, output: 1e5 } } })
  world.upstream.respond = (call) => answer(call, { model: `gpt-4o-2027-01-0${Math.min(call.number, 2)}` })
  const parent = parentIn(world, chat())
  const { provenance } = await parent()
  expect(provenance.cost.usd).toBeCloseTo(2)
  expect(provenance.expiresAt - provenance.producedAt).toBeLessThanOrEqual(3_600_000)
  await world.ask(chat({}, 'another'))
  expect((await parent()).reason).toBe('invalidated')
})

it('hands its sample down, which keeps several answers to a request for variety', async () => {
  const warn = vi.spyOn(console, 'warn')
  const world = await setUp()
  const parent = parentIn(world, chat({ temperature: 1 }))
  for (const sample of [0, 1]) await parent('', { sample })
  expect(await parent('', { sample: 1 })).toMatchObject({ cache: 'hit', value: expect.stringContaining('answer 2') })
  expect(warn).not.toHaveBeenCalled()
})
