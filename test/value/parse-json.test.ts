import { execFileSync } from 'node:child_process'
import { fileURLToPath } from 'node:url'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { parseExactly } from '../../src/base/parse-json.ts'
import { needsNode24, node24 } from '../support/needs.ts'
import { seeded } from './arbitraries.ts'

test('JSON with escapes in its keys reads back as it was written', () => {
  const text = fc.string({ unit: fc.constantFrom('\\', '"', '\n', ':', 'n', '1', ' '), maxLength: 3 })
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof({ maxDepth: 3 }, text, fc.array(tie('value')), fc.dictionary(text, tie('value'))),
  }))
  const property = fc.property(value, fc.nat(1), (written, indent) => {
    const json = JSON.stringify(written, null, indent)
    expect(JSON.stringify(parseExactly(json), null, indent)).toBe(json)
  })
  fc.assert(property, seeded(1000))
})

test('a key that is repeated, or is __proto__, reads as in JSON.parse, and bad JSON is refused', () => {
  const parsed = parseExactly('{"a":1, "\\\\" : 0, "\\u0061":2, "__proto__":{}, "a":3}')
  expect(Object.entries(parsed as object)).toEqual([
    ['a', 3],
    ['\\', 0],
    ['__proto__', {}],
  ])
  expect(() => parseExactly('{"\\\\":0,}')).toThrow(SyntaxError)
})

test.runIf(needsNode24('escaped keys on Node 24'))('Node 24 gives no stored or requested key for another', () => {
  const script = fileURLToPath(new URL('escaped-keys-process.ts', import.meta.url))
  const keys = ['\\', '\n', '"']
  expect(JSON.parse(execFileSync(node24, ['--import', 'tsx', script]))).toEqual([keys, keys])
})
