import { describe, expect, it } from 'vitest'
import { answerReader, readAnswer, readRequest, routeOf } from '../../src/llm/providers/index.ts'
import { needsData } from '../support/needs.ts'
import { eventsOf, exchanges, FLAWS, isStream, PASSES, seeded, splitAtRandom } from './exchanges.ts'

describe.runIf(needsData('exchanges', 'recorded provider formats'))('recorded exchanges', () => {
  const answered = () =>
    exchanges()
      .filter((row) => row.response.status === 200 && row.api !== 'count-tokens')
      .map((row) => ({ ...row, ...(readRequest(row.request.path, row.request.body) as any), text: row.response.body }))

  it('are each routed to their API, and passed through for the right reason', () => {
    for (const { id, provider, api, request } of exchanges()) {
      const read = readRequest(request.path, request.body)
      const reason = typeof read === 'string' ? read : (read.pass ?? (read.wantsVariety ? 'variety' : undefined))
      expect.soft(reason, id).toBe(PASSES.get(id))
      if (typeof read === 'string') continue
      expect(routeOf(`https://any.example${request.path}`), id).toMatchObject({ provider, api })
      expect(read.model, id).toBeTruthy()
      expect(readRequest(request.path, JSON.parse(request.body)), id).toEqual(read)
    }
  })

  it('are judged whole, or with the right flaw', () => {
    for (const { id, route, text, expected } of answered()) {
      expect.soft(readAnswer(route, text, expected).flaw, id).toBe(FLAWS.get(id))
    }
  })

  it('are never whole when their body is an error, whatever the status', () => {
    for (const { id, request, response } of exchanges().filter((row) => row.response.status !== 200)) {
      const route = routeOf(request.path)
      if (route) expect(readAnswer(route, response.body).flaw, id).toBeDefined()
    }
  })

  it('give the usage that a search of their text finds', () => {
    const rows = answered().filter(({ text }) =>
      /"(cached_tokens|cache_read_input_tokens|promptTokenCount)"/.test(text),
    )
    const seen = { read: 0, written: 0 }
    for (const { id, route, text, provider } of rows) {
      // Each of Gemini's reports stands alone, while Anthropic's later ones may leave counts out.
      const totals = text.replace(/"iterations":\s*\[.*?\]/s, '').replace(/^.*"usageMetadata"/s, '')
      const last = (name: string) =>
        Number([...totals.matchAll(RegExp(`"(?:${name})":\\s*(\\d+)`, 'g'))].at(-1)?.[1] ?? 0)
      const readTokens = last('cached_tokens|cache_read_input_tokens|cachedContentTokenCount')
      const writtenTokens = last('cache_write_tokens|cache_creation_input_tokens')
      const input = last('prompt_tokens|input_tokens|promptTokenCount') + last('toolUsePromptTokenCount')
      expect.soft(readAnswer(route, text).usage, id).toEqual({
        inputTokens: provider === 'anthropic' ? input + readTokens + writtenTokens : input,
        readTokens,
        writtenTokens,
        writtenLongTokens: last('ephemeral_1h_input_tokens|ttl_12h_tokens'),
        outputTokens: last('completion_tokens|output_tokens|candidatesTokenCount') + last('thoughtsTokenCount'),
      })
      if (readTokens > 0) seen.read++
      if (writtenTokens > 0) seen.written++
    }
    expect(seen).toEqual({ read: 19, written: 12 })
  })

  it('are never whole when cut, at any event or at any of the last bytes', () => {
    for (const { id, route, text, expected } of answered()) {
      const ends = Array.from({ length: 40 }, (_, i) => text.trimEnd().length - 1 - i)
      if (!text.startsWith('{')) {
        let end = 0
        for (const event of eventsOf(text).slice(0, -1)) {
          end += event.length
          ends.push(end)
        }
        ends.push(text.trimEnd().length, text.length - 1)
      }
      for (const end of ends)
        expect(readAnswer(route, text.slice(0, end), expected).flaw, `${id} at ${end}`).toBeDefined()
    }
  })

  it('get the same verdict however a stream is split', () => {
    const random = seeded(3)
    for (const { id, route, text, expected } of answered().filter(isStream)) {
      const verdict = readAnswer(route, text, expected)
      for (let round = 0; round < 10; round++) {
        const reader = answerReader(route, true, expected)
        const decoder = new TextDecoder()
        for (const piece of splitAtRandom(Buffer.from(text), random))
          reader.push(decoder.decode(piece, { stream: true }))
        expect(reader.end(), id).toEqual(verdict)
      }
    }
  })
})
