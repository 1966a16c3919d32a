import fc from 'fast-check'
import { expect, test } from 'vitest'
import { chatRequests, growingConversations, templatedPrompts } from '../../bench/workloads.ts'
import { hashValue } from '../../src/key/encode.ts'
import { InputIndex } from '../../src/key/input-index.ts'
import { ask } from '../../src/key/probe.ts'
import { capture } from '../../src/value/capture.ts'
import { family, portrait, seeded } from '../value/arbitraries.ts'

function itemOf(raw: unknown) {
  const input = capture(raw).value
  return { input, inputHash: hashValue(input) }
}

function indexOf(inputs: unknown[]) {
  const index = new InputIndex()
  const items = inputs.map(itemOf)
  for (const item of items) index.add(item)
  return { index, items }
}

test('it agrees with a list under adding and removing', () => {
  const steps = fc.array(fc.tuple(fc.nat(7), fc.nat(2)), { minLength: 10, maxLength: 30 })
  const found = { directly: 0, byHashAlone: 0 }
  const property = fc.property(family(8), steps, (inputs, actions) => {
    const index = new InputIndex()
    const model = new Map()
    const names = inputs.map((input) => portrait(input))
    const hashes = inputs.map((input) => itemOf(input).inputHash)
    for (const [which, adds] of actions) {
      if (adds) index.add(model.set(names[which], itemOf(inputs[which])).get(names[which]))
      else if (model.has(names[which])) {
        index.remove(model.get(names[which]))
        model.delete(names[which])
      }
      if (index.size !== model.size) return false
      for (const [i, input] of inputs.entries()) {
        const [expected, actual] = [model.get(names[i]), index.find(input)]
        if (index.byHash(hashes[i]) !== expected || (actual && actual !== expected)) return false
        if (expected) found[actual ? 'directly' : 'byHashAlone']++
      }
    }
    return true
  })
  fc.assert(property, seeded(600))
  expect(found.byHashAlone).toBeLessThan(found.directly / 500)
})

test('two texts that a probe cannot tell apart displace neither each other nor a neighbour', () => {
  const probe = { path: [], asks: 'outline' as const, position: 0 }
  const textOf = (first: string, i: number) => first + hashValue(i).slice(0, 11)
  const byAnswer = new Map(Array.from({ length: 2 ** 15 }, (_, i) => textOf('a', i)).map((a) => [ask(probe, a), a]))
  let i = 0
  while (!byAnswer.has(ask(probe, textOf('b', i)))) i++
  const texts = ['neighbour', byAnswer.get(ask(probe, textOf('b', i))), textOf('b', i)]
  const { index, items } = indexOf(texts)
  expect(texts.map((text) => index.find(text))).toEqual([items[0], items[1], undefined])
  expect(index.byHash(items[2].inputHash)).toBe(items[2])
  index.remove(items[2])
  expect(index.find(texts[1])).toBe(items[1])
})

const parsed = (bodies: string[]) => bodies.map((body) => JSON.parse(body))
const numbered = (count: number, make: (i: number) => unknown) => Array.from({ length: count }, (_, i) => make(i))

test.each<[string, () => unknown[]]>([
  ['100,000 bare strings', () => numbered(100_000, (i) => `Where is order ${100_000 + i}?`)],
  ['templated prompts', () => parsed(templatedPrompts(4096, 2000))],
  ['a long conversation', () => parsed(growingConversations(1, 200))],
  ['many conversations', () => parsed(growingConversations(300, 5))],
  ['non-Latin text', () => parsed(chatRequests(300, 1000, ['注文', '倉庫', 'заказ', '주문', 'الطلب']))],
  ['bytes', () => numbered(1000, (i) => ({ image: new Uint32Array(1000).fill(i, 700, 701) }))],
  ['dates in a Map', () => numbered(100, (i) => new Map([['at', new Date(i)]]))],
])('it finds each of %s without a hash, and keeps nothing once they are removed', (_, make) => {
  const inputs = make()
  const { index, items } = indexOf(inputs)
  expect(inputs.filter((input, i) => index.find(input) !== items[i])).toEqual([])
  for (const item of items) index.remove(item)
  expect(index).toEqual(new InputIndex())
})

test('an input that answers every probe alike is not taken for the stored one', () => {
  const { index, items } = indexOf([
    { q: 'a----------------x', n: 1 },
    { q: 'b----------------x', n: 1 },
  ])
  for (let hits = 0; hits < 3; hits++) {
    expect(index.find({ q: 'a----------------y', n: 1 })).toBeUndefined()
    expect(index.find({ q: 'a----------------x' })).toBeUndefined()
    expect(index.find({ q: 'a----------------x', n: 1, more: 1 })).toBeUndefined()
    expect(index.find({ n: 1, q: 'a----------------x' })).toBe(items[0])
  }
})

test('past 16 branches an item is found by its hash alone', () => {
  const inputs = numbered(40, (i) => `${'-'.repeat(i * 20)}x`.padEnd(800, '-'))
  const { index, items } = indexOf(inputs)
  expect(inputs.filter((input) => index.find(input))).toHaveLength(17)
  expect(items.every((item) => index.byHash(item.inputHash) === item)).toBe(true)
})

test('removing an item that was replaced leaves its successor', () => {
  const { index, items } = indexOf(['a', 'a'])
  index.remove(items[0])
  expect(index.find('a')).toBe(items[1])
})

test('a candidate that throws is not found', () => {
  const { index } = indexOf([{ a: 1 }, { a: 2 }])
  expect(index.find(Object.defineProperty({}, 'a', { enumerable: true, get: () => JSON.parse('') }))).toBeUndefined()
})
