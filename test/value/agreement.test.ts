import fc from 'fast-check'
import { expect, test } from 'vitest'
import { canonicalBytes, hashValue } from '../../src/key/encode.ts'
import { capture } from '../../src/value/capture.ts'
import { decode, encode } from '../../src/value/codec.ts'
import { copy, freeze } from '../../src/value/copy.ts'
import { equal } from '../../src/value/equal.ts'
import { copier, follow, planOf } from '../../src/value/plan.ts'
import { matches, tapeOf } from '../../src/value/tape.ts'
import { anyValue, family, objectsIn, portrait, seeded } from './arbitraries.ts'

test('capture, copy and the codec give the same value, in the same order, and share nothing with it', () => {
  const property = fc.property(anyValue, (value) => {
    const captured = capture(value).value
    const again = copier(captured)
    const bytes = encode(captured)
    const copies = [captured, copy(captured), ...Array.from({ length: 4 }, again), decode(bytes)]
    copies.push(copy(freeze(copy(captured))))
    bytes.fill(0)
    const seen = new Set(objectsIn(value))
    for (const each of copies) {
      expect(portrait(each, true)).toBe(portrait(value, true))
      expect(equal(value, each) && equal(each, captured)).toBe(true)
      expect(hashValue(each)).toBe(hashValue(captured))
      for (const object of objectsIn(each)) {
        expect(seen.has(object) || Object.isFrozen(object)).toBe(false)
        seen.add(object)
      }
    }
  })
  fc.assert(property, seeded(1000))
})

test('comparison and the key tell close relatives apart exactly when they differ', () => {
  const outcomes = { alike: 0, unlike: 0 }
  const property = fc.property(family(4), (values) => {
    const captured = capture(values[0]).value
    for (const other of values.slice(1)) {
      const alike = portrait(other) === portrait(values[0])
      outcomes[alike ? 'alike' : 'unlike']++
      expect(equal(other, captured)).toBe(alike)
      expect(hashValue(capture(other).value) === hashValue(captured)).toBe(alike)
      expect(matches(other, tapeOf(captured)) && !alike).toBe(false)
    }
  })
  fc.assert(property, seeded(3000))
  expect(Math.min(outcomes.alike, outcomes.unlike)).toBeGreaterThan(1000)
})

test('plans that share models each give their own value, however close the values are', () => {
  const property = fc.property(family(5), (values) => {
    let neighbours = []
    const plans = values.map((value) => {
      const { plan, models } = planOf(capture(value).value, neighbours)
      neighbours = models
      return plan
    })
    const copies = [...plans, ...plans].map(follow)
    expect(copies.map((each) => portrait(each, true))).toEqual(
      [...values, ...values].map((each) => portrait(each, true)),
    )
    const objects = copies.flatMap((each) => [...objectsIn(each)])
    expect(new Set(objects).size).toBe(objects.length)
  })
  fc.assert(property, seeded(2000))
})

test('the key encoding is injective', () => {
  const owners = new Map<string, string>()
  for (const value of fc.sample(family(5), seeded(4000)).flat()) {
    const encoding = Buffer.from(canonicalBytes(capture(value).value)).toString('latin1')
    expect(owners.get(encoding) ?? portrait(value)).toBe(portrait(value))
    owners.set(encoding, portrait(value))
  }
  expect(owners.size).toBeGreaterThan(3000)
  expect(new Set(owners.values()).size).toBe(owners.size)
})

test('a tape over rows sees a symbol key, a prototype and a member named __proto__ in any of them', () => {
  const rows = (last = {}, names = '"role"') => [...Array.from({ length: 5 }, () => JSON.parse(`{${names}:1}`)), last]
  const tape = tapeOf(capture(rows({ role: 1 })).value)
  expect(matches(rows({ role: 1 }), tape)).toBe(true)
  expect(matches(rows({ role: 1, [Symbol('or')]: 1 }), tape)).toBe(false)
  expect(matches(rows(Object.create({ role: 1 })), tape)).toBe(false)
  expect(matches(rows({ role: 1, more: 1 }), tape)).toBe(false)
  const odd = tapeOf(capture(rows({}, '"__proto__"')).value)
  expect([matches(rows({}, '"__proto__"'), odd), matches(rows({ [Symbol('or')]: 1 }, '"__proto__"'), odd)]).toEqual([
    true,
    false,
  ])
})

test('a tape takes from its neighbour only the text that is the same, and leaves the value as it was', () => {
  const chat = (question) => ({ messages: [{ content: 's'.repeat(300) }, { content: question.repeat(300) }] })
  const [first, second] = [capture(chat('a')).value, capture(chat('b')).value]
  const tape = tapeOf(second, tapeOf(first))
  expect([first, second]).toStrictEqual([chat('a'), chat('b')])
  expect([matches(chat('a'), tape), matches(chat('b'), tape)]).toEqual([false, true])
  expect(matches(chat('c'), tapeOf(freeze(capture(chat('c')).value)))).toBe(true)
})
