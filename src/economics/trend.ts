/**
 * Notices a fall in the hit rate. The calls since the last fall are kept in blocks that grow with their age, and every
 * boundary is tried as the moment of a change (after ADWIN: Bifet and Gavaldà 2007). A rise is what a warming cache
 * does, and is not reported.
 */
import { DAY, MINUTE } from '../base/time.ts'

export interface Block {
  /** When it began. */
  readonly at: number
  readonly hits: number
  readonly calls: number
}

export interface Fall {
  readonly before: number
  readonly now: number
}

/** How far back the rule's terms look. */
export const RECENT = 7 * DAY

const BLOCK_CALLS = 100
const MOST_BLOCKS = 24
const FEWEST_CALLS = 400
/** Every boundary is tried at every write, so one test's chance of a false alarm must be tiny. */
const STANDARD_ERRORS = 4.5
/** Entries that were filled together expire together. A dip must outlast that, in time or in calls. */
const LASTING_MS = 15 * MINUTE
const LASTING_SHARE = 0.25
/** The median of a chi-squared variable with one degree of freedom. */
const MEDIAN_SQUARE = 0.455

export function total(blocks: readonly Block[]): Block {
  const sum = (field: 'hits' | 'calls') => blocks.reduce((sum, block) => sum + block[field], 0)
  return { at: blocks[0]?.at ?? 0, hits: sum('hits'), calls: sum('calls') }
}

/** After a fall, only the blocks since then are kept. */
export function extend(earlier: readonly Block[], added: Block): { blocks: readonly Block[]; fall?: Fall } {
  if (added.calls === 0) return { blocks: earlier }
  const blocks = earlier.filter(({ at }) => added.at - at < RECENT)
  const isLastOpen = (blocks.at(-1)?.calls ?? Infinity) < BLOCK_CALLS
  blocks.push(isLastOpen ? total([blocks.pop() as Block, added]) : added)
  if (blocks.length > MOST_BLOCKS) mergeSmallest(blocks)

  const scores = blocks.map((_, cut) => cut && difference(total(blocks.slice(0, cut)), total(blocks.slice(cut))))
  const cut = scores.indexOf(Math.max(...scores))
  const before = total(blocks.slice(0, cut))
  const after = total(blocks.slice(cut))
  const isSure = (scores[cut] as number) >= STANDARD_ERRORS * Math.sqrt(dispersion(blocks, cut))
  if (!isSure || !matters(before, after, added.at)) return { blocks }
  // The block in which the change came holds calls from before it.
  return {
    blocks: blocks.slice(Math.min(cut + 1, blocks.length - 1)),
    fall: { before: rate(before), now: rate(after) },
  }
}

const rate = ({ hits, calls }: Block) => hits / calls

/** Merges the two neighbours that are smallest beside all that came after them. */
function mergeSmallest(blocks: Block[]): void {
  const shares = blocks.map((_, at) => total(blocks.slice(at, at + 2)).calls / total(blocks.slice(at + 2)).calls)
  const at = shares.indexOf(Math.min(...shares))
  blocks.splice(at, 2, total(blocks.slice(at, at + 2)))
}

/** Whether a fall is long and deep enough to report. */
function matters(before: Block, after: Block, now: number): boolean {
  if (before.calls < FEWEST_CALLS || after.calls < FEWEST_CALLS) return false
  const lasts = after.calls >= before.calls * LASTING_SHARE || now - after.at >= LASTING_MS
  return lasts && rate(before) - rate(after) > Math.min(0.1, rate(before) / 4)
}

/** In standard errors. */
function difference(a: Block, b: Block): number {
  const pooled = rate(total([a, b]))
  const variance = pooled * (1 - pooled) * (1 / a.calls + 1 / b.calls)
  return variance === 0 ? 0 : (rate(a) - rate(b)) / Math.sqrt(variance)
}

/** Real calls come in bursts. This is how much more neighbouring blocks differ than independent calls would. */
function dispersion(blocks: readonly Block[], cut: number): number {
  const squares = blocks
    .flatMap((block, at) => (at === 0 || at === cut ? [] : difference(blocks[at - 1] as Block, block) ** 2))
    .sort((a, b) => a - b)
  if (squares.length === 0) return 1
  // An estimate from few pairs may be far too low.
  const caution = 1 + 12 / squares.length
  return Math.max(1, (caution * (squares[squares.length >> 1] as number)) / MEDIAN_SQUARE)
}
