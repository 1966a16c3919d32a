/** Question answering over documents, with each stage in the layer that suits it. */
import type OpenAI from 'openai'
import { type ArtifactRef, absent, type Cache, incomplete } from 'sameworld'
import { collapseWhitespace, pipe, trim } from 'sameworld/normalize'
import { CHUNKER, chunk, type Section } from './documents.ts'
import { objections, POLICY_CODE, readPolicy } from './policy.ts'
import { RANKER, RANKER_CODE, rank } from './search.ts'

export interface Passage extends Section {
  readonly tenant: string
  readonly source: string
}

export interface Model {
  readonly name: string
  readonly client: OpenAI
}

interface Asked {
  readonly question: string
  readonly passages: readonly Passage[]
}

const PROMPT = 'Answer the question from the passages alone, in a few sentences. If they do not answer it, say so.'
const tidy = pipe(trim, collapseWhitespace)

export function definePipeline(cache: Cache, documents: ArtifactRef[], policyFile: string, model: Model | undefined) {
  // A ref names its bytes, so an edited file is a new input and nothing has to be invalidated.
  const parse = cache.derived('parse', {
    versions: { chunker: CHUNKER, size: 900 },
    async compute(document: ArtifactRef, run) {
      const text = new TextDecoder().decode(await cache.raw.get(run, document))
      const origin = { tenant: run.caller.tenant, source: document.source as string }
      return chunk(text, run.versions.size).map((section): Passage => ({ ...origin, ...section }))
    },
  })

  const search = cache.retrieval('search', {
    versions: { corpus: documents, ranker: { ...RANKER, code: RANKER_CODE } },
    normalize: tidy,
    absentFor: '1d',
    async compute(question: string, run) {
      const passages = rank((await parse.many(run, documents)).flat(), question, RANKER)
      return passages.length > 0 ? passages : absent({ source: 'the documents' })
    },
  })

  // The passages are its input, so an edit that leaves them as they were costs no model call.
  const answer = model ? answerByModel(cache, model) : answerByQuoting(cache)

  const review = cache.decision('review', {
    versions: { code: POLICY_CODE },
    normalize: tidy,
    live: async (_: string) => ({ policy: await readPolicy(policyFile), environment: 'terminal', approval: null }),
    async compute(question, run) {
      const passages = await search(run, question)
      const { text, sources } = await answer(run, { question, passages })
      return { text, sources, objections: objections(run.live.policy.rules, text, sources) }
    },
    // The last word goes to the policy as it is now, whatever was stored.
    async recheck({ text, sources, objections: stored }) {
      return stored.length > 0 || objections((await readPolicy(policyFile)).rules, text, sources).length === 0
    },
  })

  return { parse, search, answer, review, tidy }
}

function answerByQuoting(cache: Cache) {
  return cache.derived('answer', {
    compute({ passages }: Asked) {
      const { text, source } = passages[0] as Passage
      return { text, sources: [source] }
    },
  })
}

function answerByModel(cache: Cache, { name, client }: Model) {
  return cache.derived('answer', {
    versions: { model: name, prompt: PROMPT, params: null, endpoint: client.baseURL },
    timeout: '2m',
    async compute({ question, passages }: Asked, run) {
      const quoted = passages.map(({ source, heading, text }) => `[${source}] ${heading}\n${text}`).join('\n\n')
      const messages = [
        { role: 'system', content: run.versions.prompt },
        { role: 'user', content: `${quoted}\n\nQuestion: ${question}` },
      ] as const
      const { choices } = await client.chat.completions.create(
        { model: run.versions.model, messages: [...messages] },
        { signal: run.signal },
      )
      const text = choices?.[0]?.finish_reason === 'stop' ? choices[0].message.content : undefined
      if (!text) return incomplete({ source: name })
      return { text, sources: [...new Set(passages.map(({ source }) => source))] }
    },
  })
}
