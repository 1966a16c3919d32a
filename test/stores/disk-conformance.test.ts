import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { disk } from 'sameworld/disk'
import { storeConformance } from 'sameworld/testing'
import { afterAll, test } from 'vitest'

const dir = mkdtempSync(join(tmpdir(), 'sameworld-'))
afterAll(() => rmSync(dir, { recursive: true }))

for (const { name, run } of storeConformance(() => disk(dir, { maxBytes: '32MB' }), { shared: true })) test(name, run)
