// Artifacts on disk() beside cacache, which verifies what it reads too, but neither encrypts nor syncs what it writes.
import { randomBytes } from 'node:crypto'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import cacache from 'cacache'
import { createCache, local } from 'sameworld'
import { disk } from 'sameworld/disk'
import { type Measurement, measure, report } from '../harness.ts'

const dir = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
const theirs = join(dir, 'cacache')
const cache = createCache({ store: disk(join(dir, 'ours')) })
const results: Measurement[] = []

for (const [size, label] of [
  [4096, '4 KB'],
  [2 ** 20, '1 MB'],
  [2 ** 25, '32 MB'],
] as const) {
  const job = { batch: size > 2 ** 20 ? 1 : 5, rounds: 5, target: 2 }
  const bytes = randomBytes(size)
  const ref = await cache.raw.put(local, bytes)
  await cacache.put(theirs, label, bytes)
  const get = [
    { name: 'sameworld', run: () => cache.raw.get(local, ref) },
    { name: 'cacache', run: () => cacache.get(theirs, label) },
  ]
  const put = [
    { name: 'sameworld', run: (data: Buffer) => cache.raw.put(local, data) },
    { name: 'cacache', run: (data: Buffer) => cacache.put(theirs, data.toString('hex', 0, 16), data) },
  ]
  results.push(await measure({ ...job, name: `get, ${label}`, input: () => 0, contenders: get }))
  results.push(await measure({ ...job, name: `put, ${label}`, input: () => randomBytes(size), contenders: put }))
}

report('Artifacts on disk()', results)
await cache.close()
rmSync(dir, { recursive: true })
