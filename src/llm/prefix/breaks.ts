import { LRUCache } from 'lru-cache'
import type { PrefixCause } from '../../base/provider-events.ts'
import { type Divergence, divergenceOf, partingOf } from './divergence.ts'
import type { Outline } from './outline.ts'
import type { PrefixRules } from './rules.ts'

const RECENT_REQUESTS = 4
const RECENT_CHARS = 4_000_000
const HASHES = 20_000
const CHARS_PER_RECORD = 100
/** A prefix keeps breaking when this many of the last `WINDOW` calls broke for one cause. */
const BREAKS = 3
const WINDOW = 8
const WORTH_TELLING_TOKENS = 1024
const QUIET_MS = 60 * 60_000

/** Finds the breaks in one task's requests. It keeps the last few whole, to say why, and only hashes of the rest. */
export class Breaks {
  readonly #seen = new LRUCache<number, true>({ maxSize: HASHES, sizeCalculation: () => 1 })
  readonly #recent: { readonly outline: Outline; readonly chars: number }[] = []
  readonly #causes: (PrefixCause | undefined)[] = []
  readonly #toldAt = new Map<PrefixCause, number>()

  /** In characters. */
  get size(): number {
    return this.#recentChars + this.#seen.size * CHARS_PER_RECORD
  }

  get #recentChars(): number {
    return this.#recent.reduce((sum, { chars }) => sum + chars, 0)
  }

  /** Gives the break, if it is one to tell of. `readShare` is the share of the input that the provider did read. */
  add(outline: Outline, chars: number, readShare: number, rules: PrefixRules, now: number): Divergence | undefined {
    const found = this.#find(outline, readShare * outline.tokens, rules)
    for (const block of outline.blocks) this.#seen.set(block.hash, true)
    this.#recent.unshift({ outline, chars: chars + outline.blocks.length * CHARS_PER_RECORD })
    while (this.#recent.length > RECENT_REQUESTS || this.#recentChars > RECENT_CHARS) this.#recent.pop()
    if (this.#causes.push(found?.cause) > WINDOW) this.#causes.shift()

    if (!found || this.#causes.filter((cause) => cause === found.cause).length < BREAKS) return undefined
    if (now - (this.#toldAt.get(found.cause) ?? Number.NEGATIVE_INFINITY) < QUIET_MS) return undefined
    this.#toldAt.set(found.cause, now)
    return found
  }

  #find(outline: Outline, readTokens: number, rules: PrefixRules): Divergence | undefined {
    const firstNew = outline.blocks.findLastIndex((block) => this.#seen.has(block.hash)) + 1
    const enough = Math.min(rules.minTokens, WORTH_TELLING_TOKENS)
    if (outline.tokens - readTokens < enough) return undefined
    for (const { outline: previous } of this.#recent) {
      // A request that parts earlier than that belongs to another conversation, or to another variant of the prompt.
      if (partingOf(previous, outline) < firstNew) continue
      const divergence = divergenceOf(previous, outline, rules)
      const { cause, sharedTokens, lostTokens } = divergence
      // Another process may have sent this very prefix.
      const wasRead = readTokens > sharedTokens + lostTokens / 2
      if (cause !== 'below_minimum' && lostTokens >= enough && !wasRead) return divergence
    }
    return undefined
  }
}
