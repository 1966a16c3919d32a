import { LRUCache } from 'lru-cache'
import { type Block, endsTurn, type Outline } from './outline.ts'
import { isReply } from './parts.ts'
import { type Marker, type Placement, type PrefixUsage, ProviderCache } from './provider-cache.ts'
import { valueAt } from './request.ts'
import { type Belief, type Cohort, Returns } from './returns.ts'
import type { ApiRules, Term } from './rules.ts'

/** How long ago a prefix was last sent: within the usual lifetime, within the longer one, or before that. */
type Gap = 'soon' | 'late' | 'lapsed'
type Kind = 'instructions' | 'context' | 'question' | 'agent_opening' | `${'turn' | 'shared'}_${Gap}`

const ENDLESS = Number.POSITIVE_INFINITY
const FADING = 0.9
/** The share by which a bet on the longer lifetime may leave the bill above automatic mode's. */
const ALLOWANCE = 0.02

/**
 * A write adds a quarter to the price and a read takes nine tenths off, so a write pays if one in five is read. New
 * prefixes therefore start out marked, and one-off traffic ends that within a few calls. Conversations get patience,
 * because many can be under way before the first comes back.
 */
const BELIEFS: Readonly<Record<Kind, Belief>> = {
  instructions: { soon: 0.5, late: 0.1, patience: 1 },
  context: { soon: 0.5, late: 0.1, patience: 1 },
  question: { soon: 0.5, late: 0.1, patience: 2 },
  agent_opening: { soon: 0.5, late: 0.1, patience: 256 },
  turn_soon: { soon: 0.8, late: 0.1, patience: ENDLESS },
  turn_late: { soon: 0.3, late: 0.8, patience: ENDLESS },
  turn_lapsed: { soon: 0.3, late: 0.1, patience: ENDLESS },
  shared_soon: { soon: 0.8, late: 0.1, patience: ENDLESS },
  shared_late: { soon: 0.3, late: 0.8, patience: ENDLESS },
  shared_lapsed: { soon: 0.3, late: 0.1, patience: ENDLESS },
}

/** Tokens are estimated, and a marker below the minimum costs nothing, so a near miss is marked too. */
const ESTIMATE_MARGIN = 0.75

export const reachesMinimum = (block: Block, rules: ApiRules) => block.tokens >= rules.minTokens * ESTIMATE_MARGIN

interface Sighting {
  at: number
  /** `end` while a conversation could go on from here, and `fork` once separate requests have shared it. */
  role: 'inner' | 'end' | 'fork'
  /** Where its next return is to be counted. */
  cohort: Cohort | undefined
}

interface Candidate {
  readonly index: number
  readonly kind: Kind
}

export interface Choice {
  readonly placement: Placement
  readonly expected: PrefixUsage
}

/** What one tenant's task has sent to one model, as hashes and times, and the markers that follow from it. */
export class History {
  readonly #rules: ApiRules
  readonly #sightings: LRUCache<number, Sighting>
  readonly #returns = new Map<Kind, Returns>()
  /** What the provider should be holding, given the markers chosen so far. */
  readonly #provider: ProviderCache
  /** What it would be holding in its automatic mode. */
  readonly #automatic: ProviderCache
  /** What may be staked on the longer lifetime: the saving over automatic mode so far, and a small allowance. */
  #stake = 0
  /** Above 0 while most recent requests have followed their forerunner within the usual lifetime. */
  #briskness = 0

  constructor(rules: ApiRules, maxPrefixes: number) {
    this.#rules = rules
    this.#sightings = new LRUCache({ maxSize: maxPrefixes, sizeCalculation: () => 1 })
    this.#provider = new ProviderCache(maxPrefixes)
    this.#automatic = new ProviderCache(maxPrefixes)
  }

  /** In records of about equal size. */
  get size(): number {
    let size = this.#sightings.size + this.#provider.size + this.#automatic.size
    for (const returns of this.#returns.values()) size += returns.size
    return size
  }

  /** Chooses a request's markers, and remembers the request as sent. */
  choose(outline: Outline, now: number): Choice {
    const { blocks } = outline
    const rules = this.#rules
    const places = [...blocks.keys()].filter((index) => {
      const block = blocks[index] as Block
      return block.part.markable && reachesMinimum(block, rules)
    })
    const seen = new Map(places.map((index) => [index, this.#sightings.get((blocks[index] as Block).hash)]))
    for (const sighting of seen.values()) if (sighting) this.#countReturn(sighting, now)

    const candidates = this.#candidates(outline, places, seen, now)
    const automatic = this.#automatic.serveMarked(blocks, { markers: [], automatic: rules.terms[0] }, rules, now)
    this.#stake += automatic.cost * ALLOWANCE
    const placement = this.#place(blocks, places, candidates, now)

    for (const [index, known] of seen) {
      const sighting = known ?? { at: now, role: 'inner', cohort: undefined }
      if (!known) this.#sightings.set((blocks[index] as Block).hash, sighting)
      const kind = candidates.find((candidate) => candidate.index === index)?.kind
      sighting.at = now
      sighting.cohort = kind && this.#returnsOf(kind).sent(rules.terms[0], now)
      sighting.role = !kind ? 'inner' : kind === 'instructions' || kind.startsWith('shared') ? 'fork' : 'end'
    }
    const expected = this.#provider.serveMarked(blocks, placement, rules, now)
    this.#stake += automatic.cost - expected.cost
    return { placement, expected }
  }

  #gap(sighting: Sighting, now: number): Gap {
    const [usual, longer = usual] = this.#rules.terms
    return now - sighting.at < usual.ms ? 'soon' : now - sighting.at < longer.ms ? 'late' : 'lapsed'
  }

  #countReturn(sighting: Sighting, now: number): void {
    const gap = this.#gap(sighting, now)
    if (sighting.cohort && gap !== 'lapsed') sighting.cohort[gap]++
  }

  #returnsOf(kind: Kind): Returns {
    const returns = this.#returns.get(kind) ?? new Returns(BELIEFS[kind])
    this.#returns.set(kind, returns)
    return returns
  }

  /** The places from which a later request is likeliest to go its own way, in the order of the prompt. */
  #candidates(outline: Outline, places: number[], seen: Map<number, Sighting | undefined>, now: number): Candidate[] {
    const { blocks } = outline
    const reached = places.findLast((index) => seen.get(index)) ?? -1
    const latest = seen.get(reached)
    const continues = latest?.role === 'end' && blocks.slice(reached + 1).some((block) => isReply(block.part.role))
    if (latest) this.#briskness = this.#briskness * FADING + (this.#gap(latest, now) === 'soon' ? 1 : -1)
    // One pause in brisk traffic says little about the next gap.
    const paceOf = (sighting: Sighting) => (this.#briskness > 0 ? 'soon' : this.#gap(sighting, now))
    const instructionsEnd = places.findLast((index) => blocks[index]?.part.section !== 'messages')
    const systemStart = places.find((index) => blocks[index]?.part.section === 'system')
    const toolsEnd = places.findLast((index) => blocks[index]?.part.section === 'tools')

    const kindAt = (index: number): Kind | undefined => {
      const sighting = seen.get(index)
      if (sighting) {
        const isFork = sighting.role === 'fork' || (index === reached && !continues)
        return isFork ? `shared_${paceOf(sighting)}` : undefined
      }
      if (index === instructionsEnd || index === systemStart || index === toolsEnd) return 'instructions'
      if (index !== places.at(-1)) return index === places.at(-2) ? 'context' : undefined
      if (continues) return `turn_${paceOf(latest)}`
      return mayCallTools(outline) && (latest || instructionsEnd === undefined) ? 'agent_opening' : 'question'
    }
    return places.flatMap((index) => {
      const kind = kindAt(index)
      return kind ? [{ index, kind }] : []
    })
  }

  /**
   * The cheapest lifetime for a kind of prefix, if any beats the plain price. With a chance p of coming back in time,
   * a token that is always marked costs `p * read + (1 - p) * write` for each use.
   */
  #worthwhileTerm(kind: Kind, tokens: number, now: number): Term | undefined {
    const { terms, read } = this.#rules
    const chances = this.#returnsOf(kind).chances(terms[0], terms[1], now)
    // In brisk traffic automatic mode does well, and the longer lifetime is a bet on the odd pause.
    const mayStake = (term: Term) =>
      term === terms[0] || this.#briskness < 0 || (term.write - terms[0].write) * tokens <= this.#stake
    const costs = terms.map((term, nth) =>
      mayStake(term) ? term.write - (chances[nth] as number) * (term.write - read) : ENDLESS,
    )
    const lowest = Math.min(...costs)
    return lowest < 1 ? terms[costs.indexOf(lowest)] : undefined
  }

  #place(blocks: readonly Block[], places: number[], candidates: Candidate[], now: number): Placement {
    const rules = this.#rules
    const [usual] = rules.terms
    const held = (index: number) => this.#provider.lifetimeOf(blocks[index] as Block, now)
    const readAt = places.findLast(held) ?? -1

    const unread = (index: number) => (blocks[index] as Block).tokens - (blocks[readAt]?.tokens ?? 0)

    const wanted = new Map<number, Term>()
    for (const { index, kind } of candidates) {
      const term = index > readAt && this.#worthwhileTerm(kind, unread(index), now)
      if (term) wanted.set(index, term)
    }
    const end = Math.max(readAt, ...wanted.keys())
    const longest = [...wanted].findLast(([, term]) => term !== usual)?.[0] ?? -1
    // Markers before the last one are free. Forks go first: other requests read there.
    const spare = candidates.filter(({ index }) => index < end).reverse()
    const isFork = ({ kind }: Candidate) => kind !== 'context'
    const byWorth = [end, readAt, longest, ...[...spare.filter(isFork), ...spare].map(({ index }) => index)]
    const indexes = [...new Set(byWorth)].filter((index) => index >= 0).slice(0, rules.maxMarkers)

    // A longer lifetime may not follow a shorter one.
    let term = usual
    const markers: Marker[] = []
    for (const index of indexes.sort((a, b) => b - a)) {
      const own = wanted.get(index) ?? rules.terms.find(({ ms }) => ms === held(index))
      if (own && own.ms > term.ms) term = own
      markers.unshift({ index, term })
    }
    // OpenAI's own marker also finds what other processes wrote, so it stays on wherever it does the same job.
    const last = markers.at(-1)
    const isImplicit =
      rules.provider === 'openai' &&
      last?.index === blocks.length - 1 &&
      last.term === usual &&
      endsTurn(blocks, last.index)
    return isImplicit ? { markers: markers.slice(0, -1), automatic: usual } : { markers, automatic: undefined }
  }
}

/** A request that forces one named tool is an extraction, and is seldom continued. */
function mayCallTools({ body, blocks }: Outline): boolean {
  const isForced = valueAt(body, ['tool_choice', 'name']) ?? valueAt(body, ['tool_choice', 'function'])
  return !isForced && blocks.some((block) => block.part.role === 'tools')
}
