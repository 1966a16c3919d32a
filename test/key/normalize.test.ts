import fc from 'fast-check'
import { collapseWhitespace, fields, lowerCase, pipe, trim, unicode } from 'sameworld/normalize'
import { expect, test } from 'vitest'
import { capture } from '../../src/value/capture.ts'
import { anyValue, portrait, seeded } from '../value/arbitraries.ts'

test.each([
  [trim, '\n a  b ', 'a  b'],
  [collapseWhitespace, ' a \n\t b', ' a b'],
  [lowerCase, 'ÄB', 'äb'],
  [unicode, 'e\u0301', 'é'],
  [pipe(trim, collapseWhitespace, lowerCase), ' A  B ', 'a b'],
])('%s changes values at any depth, and no keys', (normalize, before, after) => {
  const holding = (text: string) => ({ [before]: [{ text }], map: new Map([[before, text]]), set: new Set([text]) })
  const input = holding(before)
  expect(normalize(before)).toBe(after)
  expect(normalize(input)).toStrictEqual(holding(after))
  expect(input).toStrictEqual(holding(before))
})

test('everything but text is kept as it is', () => {
  const property = fc.property(anyValue, (value) => portrait(trim(value), true) === portrait(value, true))
  fc.assert(property, seeded(500))
})

test('what cannot be keyed is still refused afterwards', () => {
  const cycle: any = { list: [] }
  cycle.list.push(cycle)
  expect(() => capture(trim(cycle))).toThrow('a cycle at .list[0]')
  expect(() => capture(trim({ a: new (class Order {})() }))).toThrow('an instance of Order at .a')
})

test('fields changes the named fields alone, and adds none', () => {
  const input = Object.freeze({ query: ' A ', code: ' A ' })
  expect(fields(['query', 'other'], pipe(trim, lowerCase))(input)).toStrictEqual({ query: 'a', code: ' A ' })
  expect(fields(['query'], trim)(' A ')).toBe(' A ')
})

test('each normaliser has a stable name of its own', () => {
  const all = () => [
    ...[trim, collapseWhitespace, lowerCase, unicode, pipe(trim, lowerCase), pipe(lowerCase, trim)],
    ...[fields(['a'], trim), fields(['a', 'b'], trim), fields(['a,b'], trim), fields(['a'], unicode)],
    ...[pipe((text: string) => text.slice(1)), pipe((text: string) => text.slice(2))],
  ]
  expect(new Set(all().map(String)).size).toBe(all().length)
  expect(all().map(String)).toEqual(all().map(String))
})

test('wrong arguments are refused at once', () => {
  for (const wrong of [() => pipe(undefined as any), () => fields('query' as any, trim), () => fields([], 1 as any)]) {
    expect(wrong).toThrow(expect.objectContaining({ code: 'invalid_option' }))
  }
})
