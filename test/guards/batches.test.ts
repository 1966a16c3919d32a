// What the inputs of a batch share, and what they do not.
import assert from 'node:assert/strict'
import { createCache, local } from 'sameworld'
import { test } from 'vitest'
import { hold, is } from '../promises/world.ts'

const ids = (count) => Array.from({ length: count }, (_, index) => index)

test('in a batch that names an entity for each input, no entry lists the others', async () => {
  const embed = createCache().derived('embed', {
    computeMany(inputs: number[], run) {
      for (const [index, id] of inputs.entries()) run.inputDependsOn(index, `doc:${id}`)
      return inputs
    },
  })
  await embed.many(local, ids(2000))
  assert.deepEqual(
    (await embed.lookupMany(local, ids(2000))).map(({ cache, provenance }) => [cache, provenance?.entities]),
    ids(2000).map((id) => ['hit', [`doc:${id}`]]),
  )
})

test("an input with entities of its own keeps its share of the group's labels, cost and time", async () => {
  const embed = createCache().derived('embed', {
    async computeMany(inputs: number[], run) {
      run.inputDependsOn(0, 'doc')
      run.requires('legal')
      run.cost({ usd: 1 })
      await new Promise((resolve) => setTimeout(resolve, 2))
      return inputs
    },
  })
  const [own, plain] = (await embed.lookupMany(local, ids(2))).map(({ provenance }) => provenance as any)
  assert.deepEqual([own.access, own.cost, own.durationMs], [['legal'], { usd: 0.5 }, plain.durationMs])
})

test('a call does not wait for a batch in which its own entity was invalidated', async () => {
  const cache = createCache()
  const held = hold()
  const embed = cache.derived('embed', {
    async computeMany(inputs: number[], run) {
      for (const [index, id] of inputs.entries()) run.inputDependsOn(index, `doc:${id}`)
      await held.pass()
      return inputs
    },
  })
  const first = embed.many(local, ids(2))
  await held.reached
  await cache.invalidate(local, { entity: 'doc:1' })
  const other = embed.lookup(local, 0)
  is(await embed.lookup(local, 1), 'miss', { value: 1 })
  held.release()
  is(await other, 'joined', { value: 0 })
  await first
})

test('calls that are aborted as soon as they are made start no work, and leave no record', async () => {
  const cache = createCache({ authorize: () => true })
  const sent: unknown[] = []
  const embed = cache.derived('embed', {
    computeMany(inputs: number[], run) {
      sent.push([run.context, inputs])
      return inputs
    },
  })
  await embed({ tenant: 'acme', context: 'first' }, 9)
  const controller = new AbortController()
  const aborted = embed.many({ tenant: 'acme', context: 'gone' }, ids(3), { signal: controller.signal })
  controller.abort()
  const wanted = embed({ tenant: 'acme', context: 'here' }, 1)
  await assert.rejects(aborted, { name: 'AbortError' })
  await wanted
  assert.deepEqual(sent, [
    ['first', [9]],
    ['here', [1]],
  ])
  assert.deepEqual(await cache.ledger({ tenant: 'acme' }), [])
})

test('in compute, input 0 is the one input', async () => {
  const task = createCache().derived('task', { compute: (_: number, run) => run.inputDependsOn(0, 'doc') ?? 1 })
  assert.deepEqual((await task.lookup(local, 1)).provenance?.entities, ['doc'])
})

test.each([
  [[-1, 'doc'], /index .* 0 to 1/],
  [[2, 'doc'], /index .* 0 to 1/],
  [[0.5, 'doc'], /index .* 0 to 1/],
  [['doc'], /index .* 0 to 1/],
  [[0, ''], /entities given to run.inputDependsOn/],
])('inputDependsOn refuses %j, which would leave a result without its entity', async (given, message) => {
  const embed = createCache().derived('embed', {
    computeMany: (inputs: number[], run: any) => run.inputDependsOn(...given) ?? inputs,
  })
  await assert.rejects(embed.many(local, ids(2)), { code: 'invalid_option', message })
})
