import { createCache, local, memory } from 'sameworld'
import { storeConformance } from 'sameworld/testing'
import { describe, expect, test, vi } from 'vitest'

describe('conformance', () => {
  const store = memory({ maxBytes: '32MB' })
  for (const { name, run } of storeConformance(() => store, { shared: true })) test(name, run)
})

test('an entry is sealed only when it is first read', () => {
  const { entries } = memory()
  const bytes = vi.fn(() => Uint8Array.of(1))
  expect(entries.set('t', 'e1', { bytes, size: 100, cost: 1 })).toBe(true)
  entries.touch('t', 'e1')
  expect(bytes).not.toHaveBeenCalled()
  expect([entries.get('t', 'e1'), entries.get('t', 'e1')]).toEqual([Uint8Array.of(1), Uint8Array.of(1)])
  expect(bytes).toHaveBeenCalledOnce()
})

test('now sets the time of clocks, marks and lifetimes', () => {
  let time = 1000
  const { authority } = memory({ now: () => time })
  authority.create('t', 'secret')
  authority.mark('t', ['a'])
  authority.swap('t', 'lease', undefined, Uint8Array.of(1), { lifetime: 500 })
  time = 1499
  expect(authority.clock('t', ['a'])).toMatchObject({ now: 1499, marks: [{ at: 1000 }] })
  expect(authority.get('t', 'lease')).toBeDefined()
  time = 1500
  expect(authority.get('t', 'lease')).toBeUndefined()
})

test('closing one cache leaves a shared store as it is', async () => {
  const store = memory()
  const [first, second] = [createCache({ store }), createCache({ store })]
  const double = (cache) => cache.derived('double', { versions: {}, compute: (n: number) => 2 * n })
  await double(first)(local, 2)
  await first.close()
  expect(await double(second).lookup(local, 2)).toMatchObject({ cache: 'hit', value: 4 })
})
