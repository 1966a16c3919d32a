import { runInNewContext } from 'node:vm'
import { describe, expect, test } from 'vitest'
import { capture, MAX_BYTES, MAX_DEPTH, Uncapturable } from '../../src/value/capture.ts'
import { decode, encode } from '../../src/value/codec.ts'
import { copy, freeze } from '../../src/value/copy.ts'
import { equal } from '../../src/value/equal.ts'
import { copier } from '../../src/value/plan.ts'
import { matches, tapeOf } from '../../src/value/tape.ts'

function refusal(value: unknown) {
  try {
    capture(value)
  } catch (error) {
    if (error instanceof Uncapturable) return { kind: error.kind, path: error.path, what: error.what }
    throw error
  }
}

const nested = (levels: number, core: unknown = 1): any => (levels ? [nested(levels - 1, core)] : core)

describe('what cannot be copied faithfully', () => {
  class Order {}
  class List extends Array {}
  class Table extends Map {}
  const cycle: any = {}
  cycle.self = cycle
  const throwing = Object.defineProperty({}, 'a', { enumerable: true, get: () => JSON.parse('secret') })

  test.each([
    ['a function', () => 1, {}, ''],
    ['a symbol', Symbol('secret'), {}, ''],
    ['an instance of Order', new Order(), {}, ''],
    ['an instance of List', new List(), [], ''],
    ['an instance of Table', new Table(), new Map(), ''],
    ['an instance of Promise', Promise.resolve(), {}, ''],
    ['an instance of String', Object('a'), { 0: 'a' }, ''],
    ['an object with a prototype of its own', Object.create({}), {}, ''],
    ['a cycle', cycle, { self: { self: {} } }, '.self'],
    ['an array with holes', new Array(1), [undefined], ''],
    ['an array with holes', Object.assign(new Array(1), { extra: undefined }), [undefined], ''],
    ['an array with extra properties', Object.assign(['a'], { total: 9 }), ['a'], ''],
    ['a Date with extra properties', Object.assign(new Date(0), { zone: 'UTC' }), new Date(0), ''],
    ['something that throws when it is read', throwing, { a: 1 }, '.a'],
    ['something that throws when it is read', Object.create(Uint8Array.prototype), new Uint8Array(), ''],
    ['a function', new Map([['k', () => 1]]), new Map([['k', 1]]), '.values()[0]'],
    ['a function', { 'a b': () => 1 }, { 'a b': 1 }, '["a b"]'],
  ])('%s is refused with its path, and equals no lookalike', (what, bad, lookalike, rest) => {
    const inside = (content: unknown) => ({ messages: ['hi', { content }] })
    expect(refusal(inside(bad))).toEqual({ kind: 'unsupported', path: `.messages[1].content${rest}`, what })
    const captured = capture(inside(lookalike)).value
    expect(equal(inside(bad), captured)).toBe(false)
    expect(matches(inside(bad), tapeOf(captured))).toBe(false)
  })

  test('a symbol key is refused, and does not equal the object without it', () => {
    const marked = { a: 1, [Symbol('kind')]: 'x' }
    expect(refusal(marked)).toEqual({ kind: 'unsupported', path: '', what: 'a symbol key' })
    expect([equal(marked, { a: 1 }), matches(marked, tapeOf({ a: 1 }))]).toEqual([false, false])
  })
})

describe('what is kept', () => {
  test('a getter is read once, and a non-enumerable property is dropped', () => {
    let reads = 0
    const source = Object.defineProperties({}, { n: { enumerable: true, get: () => ++reads }, _id: { value: 1 } })
    expect(Object.getOwnPropertyDescriptors(capture(source).value)).toEqual(Object.getOwnPropertyDescriptors({ n: 1 }))
    expect(reads).toBe(1)
  })

  test('an own __proto__ key stays a key', () => {
    const json = '{"__proto__":{"admin":true,"at":["$"]}}'
    const captured = capture(JSON.parse(json)).value
    for (const each of [captured, ...Array.from({ length: 4 }, copier(captured)), decode(encode(captured))]) {
      expect(JSON.stringify(each)).toBe(json)
      expect(each.admin).toBeUndefined()
    }
  })

  test('built-ins from another realm count as our own, and its classes do not', () => {
    const ours = { list: [1], at: new Date(5), map: new Map([[1, 2]]), bytes: new Uint8Array([3]) }
    const foreign = runInNewContext(
      '({ list: [1], at: new Date(5), map: new Map([[1, 2]]), bytes: new Uint8Array([3]) })',
    )
    expect(capture(foreign).value).toStrictEqual(ours)
    expect(equal(foreign, ours)).toBe(true)
    expect(refusal(runInNewContext('new (class Map {})'))?.what).toBe('an instance of Map')
  })

  test('a view keeps its window and nothing around it', () => {
    const captured = capture(Buffer.from('secret:public').subarray(7)).value
    for (const each of [captured, copy(captured), decode(encode(captured)) as Buffer]) {
      expect(Buffer.from(each.buffer).toString()).toBe('public')
    }
  })

  test('editing the source or any copy leaves later copies unchanged', () => {
    const make = () => ({ choices: [{ message: { content: 'a' } }], seen: new Set([1]), bytes: new Uint8Array(1) })
    const source = make()
    const next = copier(capture(source).value)
    for (let i = 0, edited = source; i < 6; i++) {
      edited.choices[0].message.content = 'b'
      edited.seen.add(2)
      edited.bytes[0] = 1
      edited = next()
      expect(edited).toStrictEqual(make())
    }
  })

  test('freeze reaches every object and array', () => {
    const frozen = freeze({ list: [{ a: 1 }], map: new Map([[1, { b: 1 }]]), bytes: new Uint8Array(1) })
    expect([frozen, frozen.list, frozen.list[0], frozen.map.get(1)].every(Object.isFrozen)).toBe(true)
  })

  test('the size counts two bytes for a non-Latin character', () => {
    expect(capture('a'.repeat(1e5)).size / 1e5).toBeCloseTo(1)
    expect(capture('語'.repeat(1e5)).size / 1e5).toBeCloseTo(2)
  })
})

describe('limits', () => {
  test('text and bytes pass up to the limit', () => {
    for (const make of [(n: number) => 'a'.repeat(n), (n: number) => new Uint8Array(n)]) {
      expect(capture(make(MAX_BYTES)).size).toBeGreaterThan(MAX_BYTES)
      expect(refusal(make(MAX_BYTES + 1))?.kind).toBe('too_large')
    }
  })

  test('60 MB of JSON passes', () => {
    const row = (id: number) => ({ id, score: 0.5, tags: ['a', 'b'], ok: true, text: `“${id}” ${'word '.repeat(60)}` })
    const rows = Array.from({ length: Math.ceil(60e6 / JSON.stringify(row(0)).length) }, (_, id) => row(id))
    expect(capture(rows).value.at(-1)).toEqual(rows.at(-1))
  })

  test('nesting passes up to the limit', () => {
    const deepest = capture(nested(MAX_DEPTH)).value
    expect(equal(decode(encode(deepest)), deepest)).toBe(true)
    expect(refusal(nested(MAX_DEPTH + 1))?.kind).toBe('too_large')
  })

  test('a part that was met near the root is still too deep further down', () => {
    const part = nested(200, 'a'.repeat(1e6))
    expect(refusal([part, nested(100, part)])?.what).toBe('more than 256 levels of nesting')
  })

  test('a small graph that expands without bound is refused after few reads', () => {
    let reads = 0
    let graph: unknown = Object.defineProperty({}, 'a', { enumerable: true, get: () => ++reads })
    for (let i = 0; i < 100; i++) graph = [graph, graph]
    expect(refusal(graph)?.kind).toBe('too_large')
    expect(reads).toBeLessThan(20_000)
  })

  test('a huge sparse array is refused', () => {
    expect(refusal(new Array(2 ** 32 - 1))?.kind).toBe('too_large')
    expect(refusal(new Array(3e7))?.what).toBe('an array with holes')
  })
})
