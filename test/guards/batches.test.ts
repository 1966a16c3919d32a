// What the inputs of a batch share, and what they do not.
import assert from 'node:assert/strict'
import { createCache, local } from 'sameworld'
import { test } from 'vitest'

const ids = (count) => Array.from({ length: count }, (_, index) => index)

test('a batch that names an entity for each input fits in memory, since no entry lists the others', async () => {
  const embed = createCache().derived('embed', {
    computeMany(inputs: number[], run) {
      for (const [index, id] of inputs.entries()) run.inputDependsOn(index, `doc:${id}`)
      return inputs
    },
  })
  await embed.many(local, ids(5000))
  assert.deepEqual(
    (await embed.lookupMany(local, ids(5000))).map(({ cache, provenance }) => [cache, provenance?.entities]),
    ids(5000).map((id) => ['hit', [`doc:${id}`]]),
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
