import { isSet, type JsonObject, joined } from './json.ts'
import type { Judge, Progress, Usage } from './types.ts'

interface Embedded {
  readonly vectors: readonly unknown[]
  readonly tokens: number | undefined
  readonly model?: string | undefined
}

const isVector = (vector: unknown) =>
  typeof vector === 'string'
    ? vector !== ''
    : Array.isArray(vector) && vector.length > 0 && vector.every(Number.isFinite)

const inputOnly = (inputTokens: number): Usage => ({
  inputTokens,
  readTokens: 0,
  writtenTokens: 0,
  writtenLongTokens: 0,
  outputTokens: 0,
})

/** Embeddings are whole when there is one vector for each input. They are never streamed. */
export function judgeEmbeddings(read: (body: JsonObject) => Embedded) {
  return (progress: Progress, expected: number): Judge => ({
    body(body) {
      const { vectors, tokens, model } = read(body)
      progress.model = model
      // A batch is compared input by input.
      progress.said = joined(vectors[0])
      progress.usage = tokens === undefined ? undefined : inputOnly(tokens)
      progress.finished = vectors.length >= expected
      if (isSet(body.error)) progress.flaw = 'upstream_error'
      else if (vectors.length > expected || !vectors.every(isVector)) progress.flaw = 'malformed'
    },
    event() {
      progress.flaw = 'malformed'
    },
  })
}
