import fc from 'fast-check'
import { expect, it } from 'vitest'
import { combine, divide } from '../../src/llm/fetch/embedding-text.ts'
import { answer, json, vectorOf } from '../support/upstream.ts'
import { acme, HIT, setUp } from './support.ts'

async function embedder(options?: any) {
  const world = await setUp(options)
  const embed = async (input: unknown, fields = {}) => {
    const sent = await world.ask({ model: 'e', input, ...fields }, { path: '/v1/embeddings' })
    return { ...sent, ...JSON.parse(sent.text), status: sent.status }
  }
  const edited = (edit: (body: any) => void) => (call: any) => {
    const body = JSON.parse(answer(call).body as string)
    edit(body)
    return json(body)
  }
  return { ...world, embed, edited, sent: () => world.upstream.calls.map((call) => call.body.input) }
}

const resultsFor = (...inputs: unknown[]) =>
  inputs.map((input, index) => ({ object: 'embedding', index, embedding: vectorOf(input) }))

it('puts each vector on its own text when the provider shuffles them', async () => {
  const { embed, edited, upstream, sent } = await embedder()
  upstream.respond = edited((body) => body.data.reverse())
  await embed('b')
  const partial = await embed(['a', 'b', 'c', 'a'])
  expect(partial).toMatchObject({ data: resultsFor('a', 'b', 'c', 'a'), usage: { prompt_tokens: 40 } })
  expect(partial.status).toBe('sameworld; fwd=partial; detail=cold')
  expect(await embed(['a', 'b', 'c', 'a'])).toMatchObject({ status: HIT, text: partial.text })
  expect(sent()).toEqual(['b', ['a', 'c']])
})

it('takes a flat list of tokens for one input, and keys every setting', async () => {
  const { embed, sent } = await embedder()
  expect((await embed([1, 2])).data).toEqual(resultsFor([1, 2]))
  expect((await embed([[3], [1, 2]])).data).toEqual(resultsFor([3], [1, 2]))
  expect((await embed([1, 2], { dimensions: 2 })).data[0].embedding).toHaveLength(2)
  expect((await embed([1, 2], { encoding_format: 'base64' })).data[0].embedding).toBeTypeOf('string')
  expect((await embed([1, 2], { user: 'u' })).status).toBe(HIT)
  expect(sent()).toEqual([[1, 2], [[3]], [1, 2], [1, 2]])
})

it('restores an index of 0 that the server left out', async () => {
  const { embed, edited, upstream } = await embedder()
  upstream.next(edited((body) => delete body.data[0].index))
  await embed(['a', 'b'])
  expect((await embed(['b', 'a'])).data).toEqual(resultsFor('b', 'a'))
})

it.each([
  ['one too few', (body) => body.data.pop()],
  ['one index twice', (body) => Object.assign(body.data[1], { index: 0 })],
  ['an empty vector', (body) => Object.assign(body.data[1], { embedding: [] })],
])('stores nothing of an answer with %s, and never gives it for a larger request', async (_, edit) => {
  const { embed, edited, upstream, sent } = await embedder()
  upstream.next(edited(edit))
  expect((await embed(['a', 'b'])).status).toMatch(/detail=(malformed|cut_short)/)
  await embed('c')
  upstream.next(edited(edit))
  expect((await embed(['a', 'b', 'c'])).data).toEqual(resultsFor('a', 'b', 'c'))
  expect(sent().slice(2)).toEqual([
    ['a', 'b'],
    ['a', 'b', 'c'],
  ])
})

it('gives an upstream error as it came, and keeps the hits', async () => {
  const { embed, upstream } = await embedder()
  await embed('a')
  upstream.next(json({ error: { message: 'slow down' } }, 429, { 'retry-after': '3' }))
  const { response, error } = await embed(['a', 'b'])
  expect([response.status, response.headers.get('retry-after'), error]).toEqual([429, '3', { message: 'slow down' }])
  expect((await embed('a')).status).toBe(HIT)
})

it('embeds each text once for batches that overlap in time', async () => {
  const { embed, sent } = await embedder()
  const [one, other] = await Promise.all([embed(['1', '2', '3']), embed(['5', '2', '1'])])
  expect([one.data, other.data]).toEqual([resultsFor('1', '2', '3'), resultsFor('5', '2', '1')])
  expect(sent().flat().sort()).toEqual(['1', '2', '3', '5'])
})

it('never mixes vectors of two snapshots', async () => {
  const { embed, upstream, sent } = await embedder()
  upstream.respond = (call) => answer(call, { model: call.number === 1 ? 'e-old' : 'e-new' })
  await embed(['a', 'z'])
  expect((await embed(['a', 'b'])).model).toBe('e-new')
  expect(sent().at(-1)).toContain('a')
  expect(await embed('z')).toMatchObject({ model: 'e-new' })
})

it('is invalidated by entity, and billed for the misses alone', async () => {
  const { embed, cache, of } = await embedder({ entities: ['docs'], prices: { e: { input: 1e6 } } })
  await embed(['a'])
  await embed(['a', 'b', 'c'])
  expect(of('lookup').reduce((sum, event) => sum + event.spentUsd, 0)).toBeCloseTo(30)
  await cache.invalidate(acme, { entity: 'docs' })
  expect((await embed(['a'])).status).toContain('invalidated')
})

it('leaves an empty list to the provider', async () => {
  const { embed, sent } = await embedder()
  expect((await embed([])).data).toEqual([])
  expect(sent()).toEqual([[]])
})

it('gives back the very text of any answer from its shares', () => {
  const results = fc.array(fc.record({ note: fc.string(), weight: fc.integer({ min: 1, max: 999 }) }), { minLength: 1 })
  const property = fc.property(results, fc.nat(), fc.nat(2), fc.string(), (items, tokens, indent, model) => {
    const data = items.map(({ note }, index) => ({ note, embedding: [1e-7, -0.5], index }))
    const text = JSON.stringify(
      { usage: { prompt_tokens: tokens, data: [{}] }, model, data, x: [{ total_tokens: 3 }] },
      null,
      indent,
    )
    const weights = items.map(({ weight }) => weight)
    expect(combine(divide(text, 'data', weights) as any, true)).toBe(text)
  })
  fc.assert(property, { seed: 1, numRuns: 300 })
})
