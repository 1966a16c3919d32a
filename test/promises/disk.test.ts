import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createCache } from 'sameworld'
import { disk } from 'sameworld/disk'
import { afterAll, test } from 'vitest'
import { promiseCases } from './index.ts'

const dir = mkdtempSync(join(tmpdir(), 'sameworld-'))
const store = disk(dir)
afterAll(async () => {
  await createCache({ store }).close()
  rmSync(dir, { recursive: true })
})

for (const { name, run } of promiseCases(() => store)) test(name, run)
