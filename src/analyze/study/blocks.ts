import { Column, type Numbers } from '../column.ts'
import { labelOf } from '../layouts/call.ts'
import type { BlockReuse } from '../report.ts'
import { lruHits, NONE, usualCapacities } from './replay.ts'

/** Mooncake's block. */
const BLOCK_TOKENS = 512
const MOST_BLOCKS = 1_500_000

/** Prompts that a log gives as hashes of their blocks. Each hash stands for its block and all before it. */
export class Blocks {
  private readonly ids = new Map<string, number>()
  private readonly blocks = new Column(Int32Array)
  private readonly prompts: { start: number; end: number; tokens: number }[] = []
  private count = 0

  /** Gives the prompt's number, or 0 if it is not kept. */
  add(site: number, tenant: number, hashes: unknown[], tokens = hashes.length * BLOCK_TOKENS): number {
    if (this.count > MOST_BLOCKS) return 0
    const start = this.count
    // Chained, in case a log hashes each block alone.
    let id = -1
    for (const hash of hashes) {
      const name = `${id < 0 ? `${site} ${tenant}` : id}:${labelOf(hash)}`
      id = this.ids.get(name) ?? this.ids.size
      this.ids.set(name, id)
      this.blocks.set(this.count++, id)
    }
    return this.prompts.push({ start, end: this.count, tokens })
  }

  study(numbers: Numbers | undefined, chosen: readonly number[] | undefined): BlockReuse | null {
    if (!numbers) return null
    const latest = new Map<number, number>()
    const previous: number[] = []
    const sum = { requests: 0, tokens: 0, reusedTokens: 0 }
    for (const number of numbers) {
      const prompt = number > 0 && this.prompts[number - 1]
      if (!prompt) continue
      const known = latest.size
      for (let at = prompt.start; at < prompt.end; at++) {
        const id = this.blocks.get(at)
        latest.set(id, previous.push(latest.get(id) ?? NONE) - 1)
      }
      const reused = prompt.end - prompt.start - (latest.size - known)
      sum.requests++
      sum.tokens += prompt.tokens
      sum.reusedTokens += Math.min(prompt.tokens, reused * BLOCK_TOKENS)
    }
    if (sum.requests === 0) return null
    const capacities = chosen ?? usualCapacities(latest.size)
    const hits = lruHits(Int32Array.from(previous), () => true, capacities)
    return {
      requests: sum.requests,
      tokenReuse: sum.reusedTokens / (sum.tokens || 1),
      blockReuse: 1 - latest.size / previous.length,
      byCapacity: capacities.map((capacity, index) => ({ capacity, hitRate: (hits[index] ?? 0) / previous.length })),
    }
  }
}
