// The recorded exchanges, and what must become of each.
import { readFileSync } from 'node:fs'
import { dataPath } from '../support/needs.ts'

const rowsOf = (file: string): any[] =>
  readFileSync(dataPath(`exchanges/${file}`), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line))

const messages = [{ role: 'user', content: 'hi' }]
const STAND_INS = {
  chat: ['/v1/chat/completions', { model: 'm', messages }],
  responses: ['/v1/responses', { model: 'm', input: 'hi' }],
  messages: ['/v1/messages', { model: 'm', messages }],
  generate: ['/v1beta/models/m:streamGenerateContent?alt=sse', { contents: [{ parts: [{ text: 'hi' }] }] }],
}

/** Rows recorded without their request get a plain one. */
export function exchanges(): any[] {
  const completed = rowsOf('response-only.jsonl').map((row) => {
    const [path, body] = STAND_INS[row.api]
    return { ...row, request: { method: 'POST', path, headers: {}, body: JSON.stringify(body) } }
  })
  return [...rowsOf('recorded.jsonl'), ...completed]
}

export const isStream = (row: any) => row.tags.includes('sse')

export const eventsOf = (stream: string) => stream.split(/(?<=\n\r?\n)/)

const byId = (groups: Record<string, Record<string, string>>) =>
  new Map(
    Object.entries(groups).flatMap(([reason, apis]) =>
      Object.entries(apis).flatMap(([api, numbers]) => numbers.split(' ').map((n) => [`${api}-${n}`, reason] as const)),
    ),
  )

/** Requests that pass through. Model-labelled. */
export const PASSES = byId({
  unknown_route: { 'anthropic-count-tokens': '001 002', 'gemini-count-tokens': '001' },
  server_state: {
    'anthropic-messages': '021 023 036',
    'gemini-generate': '033 034',
    'openai-responses': '028 029 030 032 033 035 036 037',
  },
  hosted_tool: {
    'anthropic-messages': '020 022 026 027 028 029 030 031 032 035 037 040 041 046 047 048 049 051',
    'gemini-generate': '008 022 023 037',
    'openai-chat': '047',
    'openai-responses': '014 015 019 020 038 039 040 041 042 048 049 050',
  },
  remote_content: {
    'anthropic-messages': '052',
    'gemini-generate': '014 027',
    'openai-chat': '024 025 039',
    'openai-responses': '021 022 023',
  },
  variety: {
    'anthropic-messages': '045',
    'openai-chat': '005 013 015 019 026 027',
    'openai-completions': '001 002',
    'openai-responses': '002',
  },
})

/** Answers with status 200 that are not whole. Model-labelled. */
export const FLAWS = byId({
  stopped_early: {
    'anthropic-messages': 'r14',
    'gemini-generate': '012 013 015 r18',
    'openai-chat': '024 r03',
    'openai-completions': '002 003',
    'openai-responses': '028 030 035',
  },
  refused: { 'anthropic-messages': 'r12 r13 r15', 'gemini-generate': 'r17', 'openai-chat': '018 r01 r04' },
  upstream_error: { 'gemini-generate': 'r16', 'openai-responses': 'r10' },
})

/** Numbers in [0, 1) that repeat for a seed. */
export function seeded(seed: number) {
  let state = seed
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return state / 2 ** 32
  }
}

export function splitAtRandom(bytes: Uint8Array, random: () => number, pieces = 12): Uint8Array[] {
  const cuts = Array.from({ length: pieces }, () => Math.floor(random() * bytes.length))
  // The end of a stream is where a judge decides, so one cut always falls there.
  const edges = [0, ...cuts, Math.max(0, bytes.length - Math.ceil(random() * 8)), bytes.length].sort((a, b) => a - b)
  return edges.slice(1).map((end, i) => bytes.subarray(edges[i], end))
}
