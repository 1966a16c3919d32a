import MiniSearch from 'minisearch'
import type { Section } from './documents.ts'

const FILLER = 'a an and are be by can do does for how i in is it my of on or should the to what when where which why'

/** Everything that decides the ranking, so that a change to any of it is a new version. */
export const RANKER = { library: 'minisearch 7', top: 3, headingBoost: 2, filler: FILLER.split(' ') }

// Unlike a split at spaces, this finds the words of Chinese, Japanese and Thai too.
const segmenter = new Intl.Segmenter(undefined, { granularity: 'word' })
const wordsOf = (text: string) =>
  [...segmenter.segment(text.normalize('NFKC'))].flatMap((part) => (part.isWordLike ? part.segment : []))

export function rank<T extends Section>(sections: readonly T[], query: string, ranker: typeof RANKER): T[] {
  const index = new MiniSearch({
    fields: ['heading', 'text'],
    tokenize: wordsOf,
    processTerm: (term) => (ranker.filler.includes(term.toLowerCase()) ? null : term.toLowerCase()),
  })
  index.addAll(sections.map(({ heading, text }, id) => ({ id, heading, text })))
  const matches = index.search(query, { boost: { heading: ranker.headingBoost }, prefix: (term) => term.length > 3 })
  return matches.slice(0, ranker.top).map(({ id }) => sections[id] as T)
}

export const RANKER_CODE = [rank, wordsOf].map(String)
