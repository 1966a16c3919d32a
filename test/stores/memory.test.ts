import { storeConformance } from 'sameworld/testing'
import { describe, test } from 'vitest'
import { memory } from '../../src/stores/memory/index.ts'

describe('memory() conforms', () => {
  const store = memory({ maxBytes: '32MB' })
  for (const { name, run } of storeConformance(() => store, { shared: true })) test(name, run)
})
