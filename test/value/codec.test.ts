import fc from 'fast-check'
import { expect, test } from 'vitest'
import { capture } from '../../src/value/capture.ts'
import { decode, encode } from '../../src/value/codec.ts'
import { anyValue, seeded } from './arbitraries.ts'

const corrupt = expect.objectContaining({ code: 'corrupt_record' })

function stored(outline: string, ...blocks: number[]) {
  return Buffer.concat([Buffer.from([1, 1, outline.length, 0, 0, 0]), Buffer.from(outline), Buffer.from(blocks)])
}

test('the stored format is fixed', () => {
  const value = { at: new Date(5), bytes: new Uint16Array([1, 258]), n: -255n, list: ['$', undefined] }
  const bytes = stored(
    '{"at":["$","Date",5],"bytes":["$","Uint16Array",4],"n":["$","bigint","-ff"],"list":["$","array",["$",["$","undefined"]]]}',
    ...[1, 0, 2, 1],
  )
  expect(encode(value)).toEqual(bytes)
  expect(decode(bytes)).toStrictEqual(value)
})

test('bytes, Latin text and embeddings are stored at their own size', () => {
  for (const value of [new Uint8Array(8000), 'é'.repeat(8000), Array.from({ length: 1000 }, (_, i) => Math.sin(i))]) {
    expect(encode(value).length).toBeLessThan(8040)
  }
})

test('bytes that are cut short or run on are refused', () => {
  const property = fc.property(anyValue, fc.nat(), (value, cut) => {
    const bytes = encode(capture(value).value)
    expect(() => decode(bytes.subarray(0, cut % bytes.length))).toThrow(corrupt)
    expect(() => decode(Buffer.concat([bytes, Buffer.alloc(1)]))).toThrow(corrupt)
  })
  fc.assert(property, seeded(500))
})

test('a changed byte gives a refusal or a supported value', () => {
  const property = fc.property(anyValue, fc.nat(), fc.nat(255), (value, at, byte) => {
    const bytes = encode(capture(value).value)
    bytes[at % bytes.length] = byte
    try {
      capture(decode(bytes))
    } catch (error) {
      expect(error).toEqual(corrupt)
    }
  })
  fc.assert(property, seeded(1000))
})

test.each([
  ['["$","Function","secret"]'],
  ['["$","Date","secret"]'],
  ['["$","Map",[1]]'],
  ['["$","bare",["$","Date",1]]'],
  ['["$","latin1",-1]'],
  ['["$","utf16le",1]', 0],
  ['["$","numbers",3]', 0, 0, 0],
  ['["$","Float32Array",3]', 0, 0, 0],
  ['{secret'],
])('%s is refused without being quoted', (outline, ...blocks) => {
  expect(() => decode(stored(outline, ...blocks))).toThrow(corrupt)
  expect(() => decode(stored(outline, ...blocks))).not.toThrow(/secret/)
})
