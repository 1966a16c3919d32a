import { hashValue } from '../../key/encode.ts'
import { collapseWhitespace, lowerCase, pipe, trim, unicode } from '../../key/normalize.ts'
import type { Key } from '../keys.ts'
import type { Normalization } from '../report.ts'

const NORMALIZERS = {
  trim,
  collapseWhitespace,
  lowerCase,
  unicode,
  all: pipe(unicode, lowerCase, collapseWhitespace, trim),
}
const MOST = { inputs: 60_000, characters: 16 * 1024 * 1024 }
const EXAMPLES = 3
const EXAMPLE_WIDTH = 48

interface Input {
  readonly family: number
  readonly site: number
  readonly tenant: number
  /** What joins the key beside the input. */
  readonly salt: number
  readonly json: string
}

/** The distinct inputs of a short log, and an even sample of those of a long one. */
export class InputSample {
  private readonly inputs = new Map<number, Input>()
  private characters = 0
  /** Families from this number up are left out. */
  private limit = 2 ** 32

  add(family: number, site: number, tenant: number, salt: number, key: Key, keyed: unknown): void {
    if (family >= this.limit) return
    const id = (key.high ^ Math.imul(salt, 0x9e3779b1) ^ tenant) * 2 ** 21 + (key.low >>> 11)
    if (this.inputs.has(id)) return
    const json = JSON.stringify(keyed)
    if (json.length > MOST.characters / 16) return
    this.inputs.set(id, { family, site, tenant, salt, json })
    this.characters += json.length
    while (this.inputs.size > MOST.inputs || this.characters > MOST.characters) this.thin()
  }

  private thin(): void {
    this.limit = Math.floor(this.limit / 4)
    for (const [id, { family, json }] of this.inputs) {
      if (family < this.limit) continue
      this.inputs.delete(id)
      this.characters -= json.length
    }
  }

  /** Each input merged into another turns one of the site's `misses` into a hit. */
  study(site: number, misses: number, requests: number): Normalization {
    const groups = new Map<string, string[]>()
    let count = 0
    for (const input of this.inputs.values()) {
      if (input.site !== site) continue
      count++
      // Only inputs of one group can be merged.
      const group = `${input.salt} ${input.tenant} ${input.family}`
      if (!groups.get(group)?.push(input.json)) groups.set(group, [input.json])
    }
    const candidates = [...groups.values()].filter((group) => group.length > 1)
    const sampled = this.limit < 2 ** 32
    const gains = Object.entries(NORMALIZERS).map(([name, normalize]) => {
      const merged = candidates.flatMap((group) => mergedPairs(group, normalize))
      const hits = sampled && count > 0 ? (merged.length / count) * misses : merged.length
      return { name, gain: hits / requests, examples: merged.slice(0, EXAMPLES).map(excerpts) }
    })
    return { sampled, gains }
  }
}

function mergedPairs(group: string[], normalize: (input: unknown) => unknown): [string, string][] {
  const firsts = new Map<string, string>()
  const pairs: [string, string][] = []
  for (const json of group) {
    const key = hashValue(normalize(JSON.parse(json)))
    const first = firsts.get(key)
    if (first === undefined) firsts.set(key, json)
    else pairs.push([first, json])
  }
  return pairs
}

/** The first strings in which the two differ, around the place where they do. */
function excerpts(pair: [string, string]): [string, string] {
  const [a, b] = differingTexts(JSON.parse(pair[0]), JSON.parse(pair[1])) ?? pair
  let differsAt = 0
  while (differsAt < a.length && a[differsAt] === b[differsAt]) differsAt++
  const from = Math.max(a.length, b.length) <= EXAMPLE_WIDTH ? 0 : Math.max(0, differsAt - EXAMPLE_WIDTH / 2)
  const cut = (text: string) =>
    `${from > 0 ? '…' : ''}${text.slice(from, from + EXAMPLE_WIDTH)}${text.length > from + EXAMPLE_WIDTH ? '…' : ''}`
  return [cut(a), cut(b)]
}

/** The two have one shape, since a normaliser made them equal. */
function differingTexts(a: unknown, b: unknown): [string, string] | undefined {
  if (typeof a === 'string') return a === b ? undefined : [a, b as string]
  for (const [name, member] of Object.entries(a ?? {})) {
    const texts = differingTexts(member, (b as Record<string, unknown>)[name])
    if (texts) return texts
  }
  return undefined
}
