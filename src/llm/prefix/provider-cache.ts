import { LRUCache } from 'lru-cache'
import type { JsonObject } from '../providers/json.ts'
import { type Block, endsTurn, type Outline, type Point } from './outline.ts'
import { isToolResult } from './parts.ts'
import { valueAt } from './request.ts'
import type { ApiRules, Term } from './rules.ts'

export interface PrefixUsage {
  /** All input tokens: the sum of the next three. */
  readonly inputTokens: number
  readonly readTokens: number
  readonly writtenTokens: number
  readonly uncachedTokens: number
  /** In tokens at the plain input price: divide by `inputTokens` for the share of the full bill that is paid. */
  readonly cost: number
}

export interface Marker {
  /** Of the block that it ends. */
  readonly index: number
  readonly term: Term
}

export interface Placement {
  /** In the order of the prompt. */
  readonly markers: readonly Marker[]
  /** The lifetime of the marker that the provider adds at the end, if it adds one. */
  readonly automatic: Term | undefined
}

interface Entry {
  readonly lifetimeMs: number
  usedAt: number
}

const OPENAI_FIRST_LOOKUPS = 2
const OPENAI_LAST_LOOKUPS = 50

/** A model of what a provider keeps. Where its documents are silent, the model takes the dearer reading. */
export class ProviderCache {
  readonly #entries: LRUCache<number, Entry>

  constructor(maxEntries: number) {
    // By size, since a limit on the count is allocated in full at once.
    this.#entries = new LRUCache({ maxSize: maxEntries, sizeCalculation: () => 1 })
  }

  get size(): number {
    return this.#entries.size
  }

  /** How long the entry for this prefix lives after each use, if there is one now. */
  lifetimeOf(point: Point, now: number): number | undefined {
    return this.#live(point, now)?.lifetimeMs
  }

  /** For providers that keep every prefix by themselves, at no charge. */
  serveUnmarked(
    steps: readonly Point[],
    rules: ApiRules,
    now: number,
    inputTokens = steps.at(-1)?.tokens ?? 0,
  ): PrefixUsage {
    let shared = 0
    for (const step of steps) {
      if (step.tokens < rules.minTokens) continue
      if (this.#renew(step, now)) shared = step.tokens
      else this.#entries.set(step.hash, { lifetimeMs: rules.terms[0].ms, usedAt: now })
    }
    const rounded = shared - (shared % rules.interval)
    return usageOf(inputTokens, rounded < rules.minTokens ? 0 : rounded, 0, 0, rules)
  }

  serveMarked(blocks: readonly Block[], placement: Placement, rules: ApiRules, now: number): PrefixUsage {
    const { lookups, writes } = (rules.provider === 'anthropic' ? anthropicPlaces : openaiPlaces)(
      blocks,
      placement,
      rules,
    )
    const at = (index: number) => blocks[index] as Block
    const hit = lookups.reduce((best, index) => (index > best && this.#live(at(index), now) ? index : best), -1)
    const readTokens = blocks[hit]?.tokens ?? 0
    if (hit >= 0) this.#renew(at(hit), now)

    // From the end, since a token is billed once, at the longest lifetime that covers it.
    let writtenTo = readTokens
    let writeCost = 0
    let price = 0
    for (const { index, term } of writes.toReversed()) {
      const block = at(index)
      // A marker inside what was read keeps its entry alive, and makes no new one.
      if (index <= hit) this.#renew(block, now)
      if (index <= hit || block.tokens < rules.minTokens) continue
      if ((this.lifetimeOf(block, now) ?? 0) > term.ms) this.#renew(block, now)
      else this.#entries.set(block.hash, { lifetimeMs: term.ms, usedAt: now })
      writtenTo = Math.max(writtenTo, block.tokens)
      writeCost += Math.max(0, term.write - price) * (block.tokens - readTokens)
      price = Math.max(price, term.write)
    }
    return usageOf(blocks.at(-1)?.tokens ?? 0, readTokens, writtenTo - readTokens, writeCost, rules)
  }

  #live({ hash }: Point, now: number): Entry | undefined {
    const entry = this.#entries.get(hash)
    return entry && now - entry.usedAt < entry.lifetimeMs ? entry : undefined
  }

  #renew(point: Point, now: number): boolean {
    const entry = this.#live(point, now)
    if (entry) entry.usedAt = Math.max(entry.usedAt, now)
    return entry !== undefined
  }
}

function usageOf(inputTokens: number, readTokens: number, writtenTokens: number, writeCost: number, rules: ApiRules) {
  const uncachedTokens = inputTokens - readTokens - writtenTokens
  const cost = uncachedTokens + readTokens * rules.read + writeCost
  return { inputTokens, readTokens, writtenTokens, uncachedTokens, cost }
}

interface Places {
  readonly lookups: number[]
  readonly writes: readonly Marker[]
}

const inOrder = (markers: readonly Marker[]) => markers.toSorted((a, b) => a.index - b.index)

function anthropicPlaces(blocks: readonly Block[], { markers, automatic }: Placement, rules: ApiRules): Places {
  const last = blocks.findLastIndex((block) => block.part.markable)
  const writes = inOrder(automatic && last >= 0 ? [...markers, { index: last, term: automatic }] : markers)
  const isResult = (index: number) => isToolResult(blocks[index]?.part)
  const lookups: number[] = []
  for (const marker of writes) {
    lookups.push(marker.index)
    for (let index = marker.index - 1, counted = 1; index >= 0 && counted < rules.lookback; index--) {
      lookups.push(index)
      if (blocks[index]?.part.role !== 'setting' && !(isResult(index) && isResult(index + 1))) counted++
    }
  }
  return { lookups, writes: writes.slice(-rules.maxMarkers) }
}

function openaiPlaces(blocks: readonly Block[], { markers, automatic }: Placement, rules: ApiRules): Places {
  const searched = [...markers.slice(0, OPENAI_FIRST_LOOKUPS), ...markers.slice(-OPENAI_LAST_LOOKUPS)]
  const lookups = searched.map((marker) => marker.index)
  const ends = automatic ? [...blocks.keys()].filter((index) => endsTurn(blocks, index)) : []
  const last = ends.at(-1)
  if (!automatic || last === undefined) return { lookups, writes: markers.slice(-rules.maxMarkers) }
  lookups.push(...ends.slice(-1 - rules.lookback), ...ends.filter((index) => blocks[index]?.part.section === 'system'))
  const kept = markers.slice(Math.max(0, markers.length + 1 - rules.maxMarkers))
  return { lookups, writes: inOrder([...kept, { index: last, term: automatic }]) }
}

/** The markers that a request carries, and the provider's own. */
export function placementOf({ body, blocks }: Outline, rules: ApiRules): Placement {
  const termOf = (holder: unknown) => rules.terms.find((term) => term.ttl === (holder as JsonObject | undefined)?.ttl)
  const usual = termOf(body.prompt_cache_options) ?? rules.terms[0]
  const markers = blocks.flatMap(({ marker }, index) => (marker ? [{ index, term: termOf(marker) ?? usual }] : []))
  if (rules.provider === 'anthropic') {
    return { markers, automatic: body.cache_control ? (termOf(body.cache_control) ?? usual) : undefined }
  }
  return { markers, automatic: valueAt(body, ['prompt_cache_options', 'mode']) === 'explicit' ? undefined : usual }
}
