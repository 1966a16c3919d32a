/**
 * Cuts an answer with many embeddings into one share for each input, and puts shares together again. It works on the
 * text, so no number is rounded or spelt anew, and the shares of one answer give back its very bytes.
 */

export interface Share {
  /** This input's element of the list of results. */
  readonly result: string
  /** The text before, between and after the results. */
  readonly head: string
  readonly separator: string
  readonly tail: string
  /** Its part of each count of tokens in the head and the tail. */
  readonly tokens: Readonly<Record<string, number>>
}

const STRING_OR_BRACKET = /"[^"\\]*(?:\\.[^"\\]*)*"|[[\]{}]/g
const INDEX = /("index"\s*:\s*)(\d+)/
const TOKEN_COUNT = /("(\w*(?:_tokens|[tT]okenCount))"\s*:\s*)(\d+)/g

/** Where each object in the top-level list `field` starts and ends. The text is valid JSON. */
function spansOf(text: string, field: string): [number, number][] {
  const spans: [number, number][] = []
  let depth = 0
  let start = 0
  let lastName = ''
  for (const { 0: token, index } of text.matchAll(STRING_OR_BRACKET)) {
    if (token === '{' || token === '[') {
      if (++depth === 3) start = index
    } else if (token === '}' || token === ']') {
      if (depth-- === 3 && lastName === `"${field}"`) spans.push([start, index + 1])
    } else if (depth === 1) lastName = token
  }
  return spans
}

/** Replaces each count of tokens. One name may occur several times, so each gets a label of its own. */
function mapCounts(parts: readonly string[], change: (label: string, count: number) => number): string[] {
  const seen: string[] = []
  return parts.map((part) =>
    part.replace(TOKEN_COUNT, (_, before: string, name: string, count: string) => {
      seen.push(name)
      return before + change(`${name} ${seen.filter((other) => other === name).length}`, Number(count))
    }),
  )
}

/** The shares in the order of the inputs, or nothing if the results cannot be matched to them one to one. */
export function divide(text: string, field: string, weights: readonly number[]): Share[] | undefined {
  const spans = spansOf(text, field)
  const [first, second] = spans
  if (first === undefined || spans.length !== weights.length) return undefined
  const results = spans.map(([start, end]) => text.slice(start, end))
  const byIndex = new Map(results.map((result, position) => [Number(INDEX.exec(result)?.[2] ?? position), result]))
  if (!weights.every((_, index) => byIndex.has(index))) return undefined

  const head = text.slice(0, first[0])
  const separator = second ? text.slice(first[1], second[0]) : ','
  const tail = text.slice(spans.at(-1)?.[1])
  const total = weights.reduce((sum, weight) => sum + weight)
  let before = 0
  return weights.map((weight, index) => {
    const tokens: Record<string, number> = {}
    // Rounding the running total makes the parts add up exactly.
    mapCounts([head, tail], (label, count) => {
      tokens[label] = Math.round((count * (before + weight)) / total) - Math.round((count * before) / total)
      return count
    })
    before += weight
    return { result: byIndex.get(index) as string, head, separator, tail, tokens }
  })
}

/** `isIndexed` formats give each result its position. Some servers leave out an index of 0. */
export function combine(shares: readonly Share[], isIndexed: boolean): string {
  const { head, separator, tail } = shares[0] as Share
  const results = shares.map(({ result }, index) => {
    if (INDEX.test(result)) return result.replace(INDEX, (_, name: string) => name + index)
    return isIndexed && index > 0 ? `{"index":${index},${result.slice(1)}` : result
  })
  const sumOf = (label: string) => shares.reduce((sum, { tokens }) => sum + (tokens[label] ?? 0), 0)
  return mapCounts([head, tail], sumOf).join(results.join(separator))
}

export const withoutIndex = ({ result }: Share) => result.replace(INDEX, '')
