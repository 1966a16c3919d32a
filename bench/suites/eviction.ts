/**
 * Replays the web07 trace (product-page accesses; CC BY 4.0, headissue GmbH, Jens Wilke) through each store's eviction,
 * beside LRU. `--disk` adds `disk()`, which takes some minutes.
 */
import { existsSync, mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { memory } from 'sameworld'
import { disk } from 'sameworld/disk'
import { PUBLISHED, readTrace, replay, replayLru, spreadCost, TRACE } from '../../test/stores/eviction-trace.ts'
import { dataPath } from '../../test/support/needs.ts'

const percent = (share: number) => `${(100 * share).toFixed(2)}%`

async function table(name: string, open: Parameters<typeof replay>[0]): Promise<void> {
  const trace = readTrace()
  console.log(`\n## Eviction on web07: ${name}\n`)
  console.log(
    '| entries | hit rate | LRU | ARC (published) | money saved, over LRU | targets |\n|---|---|---|---|---|---|',
  )
  for (const { entries, arc, moneyTarget } of PUBLISHED) {
    const lru = replayLru(trace, entries, spreadCost)
    const { hitRate } = await replay(open, trace, entries, () => 0.01)
    const money = (await replay(open, trace, entries, spreadCost)).saved / lru.saved
    const met = hitRate > lru.hitRate && hitRate >= arc - 0.01 && money >= moneyTarget
    const cells = [entries, ...[hitRate, lru.hitRate, arc].map(percent), `${money.toFixed(2)}x`, met ? 'met' : 'MISSED']
    console.log(`| ${cells.join(' | ')} |`)
  }
}

if (existsSync(dataPath(TRACE))) {
  await table('memory()', (maxBytes) => memory({ maxBytes }))
  if (process.argv.includes('--disk')) {
    const root = mkdtempSync(join(tmpdir(), 'sameworld-bench-'))
    await table('disk()', (maxBytes) => disk(mkdtempSync(join(root, 'store-')), { maxBytes }))
    rmSync(root, { recursive: true })
  }
} else console.log(`Skipped eviction: it needs ../shared/data/${TRACE} (see docs/testing.md).`)
