import fc from 'fast-check'
import { dashboard } from 'sameworld/gateway'
import { expect, it } from 'vitest'
import { boundedJson } from '../../src/value/json.ts'
import { money, percent } from '../../web/format.ts'
import { layOut } from '../../web/lineage/layout.ts'
import { asBlock, asLine } from '../../web/stored.ts'

it('is one page that may load nothing, cannot be framed, and keeps the licence of its charts', async () => {
  const response = await dashboard().request('/')
  const policy = response.headers.get('content-security-policy')
  expect(policy).toMatch(
    /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+'; .*frame-ancestors 'none'/,
  )
  expect(policy).not.toMatch(/unsafe|http|\*/)
  expect(await response.text()).toMatch(/Includes uPlot.*Copyright \(c\).*Permission is hereby granted/s)
})

it('rounds no figure into nothing or everything', () => {
  expect([0, 0.00004, 0.5, 0.99999, 1].map(percent)).toEqual(['0%', '0.004%', '50%', '99.9%', '100%'])
  expect([0, 0.000021, 0.5, -1234.5].map(money)).toEqual(['$0.00', '$0.000021', '$0.50', '-$1,234.50'])
  expect(money(64.21499999999997)).toBe(money(64.21500000000002))
})

it('writes out the types that JSON lacks, and says what was cut', () => {
  const value = { big: 1n, set: new Set(['a']), text: Buffer.from('hi'), own: { $type: 'Order', id: 7 } }
  expect(asLine(boundedJson(value, 1000))).toBe(
    '{big: BigInt: "1", set: Set: ["a"], text: Buffer of 2\u00a0B: "hi", own: {$type: "Order", id: 7}}',
  )
  expect(asBlock(boundedJson('a\nb\u202ecdef', 12))).toBe('a\nb\\u202e… (4 more)')
})

it('writes out any value', () => {
  const key = fc.constantFrom('$type', 'value', 'text', 'size', 'omitted', 'toString')
  const values = fc.anything({ key, withMap: true, withDate: true, withBigInt: true, withTypedArray: true })
  fc.assert(
    fc.property(values, fc.nat(300), (value, room) => {
      expect(asLine(boundedJson(value, room))).toMatch(/^[^\n]+$/)
      expect(asBlock(boundedJson(value, room))).not.toBe('')
    }),
  )
})

it('lays out any lineage with no node on another, and every edge pointing right', () => {
  const edges = fc.array(fc.tuple(fc.nat(60), fc.nat(60)), { maxLength: 400, size: 'max' })
  fc.assert(
    fc.property(edges, (pairs) => {
      const nodes: any[] = Array.from({ length: 61 }, (_, id) => ({ id: `${id}`, group: `${id % 2}`, children: [] }))
      for (const [from, to] of pairs.map((pair) => pair.toSorted((a, b) => a - b))) {
        if (from < to && !nodes[from].children.includes(nodes[to])) nodes[from].children.push(nodes[to])
      }
      const placed = layOut(nodes[0], new Set(nodes), new Map())
      expect(new Set(placed.map(({ column, row }) => `${column} ${row}`)).size).toBe(placed.length)
      for (const { column, children } of placed) {
        expect(children.every((child) => child.column > column && placed.includes(child))).toBe(true)
      }
    }),
  )
})
