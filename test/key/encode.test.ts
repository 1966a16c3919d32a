import { createHash } from 'node:crypto'
import { expect, test } from 'vitest'
import { canonicalBytes, hashValue, sha256 } from '../../src/key/encode.ts'
import { equal } from '../../src/value/equal.ts'
import { matches, tapeOf } from '../../src/value/tape.ts'

const request = { model: 'm', reasoning: { effort: 'low' }, image: new Uint8Array([1]), tools: [{ name: 'a' }] }
const long = 'x'.repeat(600)
const bare = (members: object) => Object.assign(Object.create(null), members)

test.each<[string, unknown, unknown]>([
  ['reasoning effort', request, { ...request, reasoning: { effort: 'high' } }],
  ['an unknown field', request, { ...request, novel: 1 }],
  ['the image', request, { ...request, image: new Uint8Array([2]) }],
  ['the tool list', request, { ...request, tools: [] }],
  ['where strings split', ['a', 'b'], ["a','b"]],
  ['where tenant and task split', ['a', 'b:k'], ['a:b', 'k']],
  ['where long strings split', [`${long}a`, long], [long, `a${long}`]],
  ['a missing member', {}, { a: undefined }],
  ['the sign of zero', 0, -0],
  ['the sign of zero in a long list', Array(40).fill(0), Array(40).fill(-0)],
  ['a lone surrogate', '\ud800', '\ud801'],
  ['a lone surrogate in long text', `${long}\ud800`, `${long}\ufffd`],
  ['the high byte of a character', 'a', '\u0161'],
  ['Buffer against Uint8Array', Buffer.from([1]), new Uint8Array([1])],
  ['the order of a Set', new Set([1, 2]), new Set([2, 1])],
  ['the order of properties', { properties: { a: 1, b: 1 } }, { properties: { b: 1, a: 1 } }],
  ['the order of bare properties', { properties: bare({ a: 1, b: 1 }) }, { properties: bare({ b: 1, a: 1 }) }],
])('%s changes the key', (_, a, b) => {
  expect(hashValue(a)).not.toBe(hashValue(b))
  expect([equal(a, b), equal(b, a), matches(a, tapeOf(b)), matches(b, tapeOf(a))]).not.toContain(true)
})

test('the order of other keys does not, even inside a property', () => {
  const a = { type: 'object', properties: { id: { type: 'string', title: 'Id' } } }
  const b = { properties: { id: { title: 'Id', type: 'string' } }, type: 'object' }
  expect(hashValue(a)).toBe(hashValue(b))
  expect(equal(a, b)).toBe(true)
})

test('the encoding is fixed, so that other processes and releases make the same keys', () => {
  const bytes = canonicalBytes({ b: [1.5, null, true], a: 'é', c: new Uint8Array([7]) })
  expect(Buffer.from(bytes).toString('latin1')).toBe('\x01\x01\0\0\0\x07o3:1:as1:é1:ba3:n1.5;zt1:cxUint8Array;1:')
})

test.each([0, 1000, 1e6])('the hash is SHA-256 of the encoding, at %i characters', (length) => {
  const value = { text: '語'.repeat(length) }
  const expected = createHash('sha256').update(canonicalBytes(value)).digest('hex')
  expect([hashValue(value), sha256(canonicalBytes(value))]).toEqual([expected, expected])
})
