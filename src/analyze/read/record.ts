import { type JsonObject, parseJson } from '../../llm/providers/json.ts'

const LONGEST_REPAIRED = 1_000_000
/** A string, which is left alone even if it never ends, or something beside strings that JSON does not allow. */
const STRAY = /("[^"\\]*(?:\\.[^"\\]*)*"?)|(-?\b(?:NaN|Infinity)\b)|,(?=\s*(?:[\]}]|$))/g
const DEEPEST_CHECKED = 100
const LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"?|(?<![\w.+-])(-?\d{16,})(?![\w.])/g

/** Keeps as text an integer that a number would round, so that two long ids stay two. */
export function parseExactly(text: string): unknown {
  const value = parseJson(text)
  if (text.length > LONGEST_REPAIRED || !mayBeRounded(value, 0)) return value
  const keep = (whole: string, digits?: string) => (digits && !Number.isSafeInteger(+digits) ? `"${digits}"` : whole)
  return parseJson(text.replace(LONG_INTEGER, keep))
}

function mayBeRounded(value: unknown, depth: number): boolean {
  if (typeof value === 'number') return Math.abs(value) > Number.MAX_SAFE_INTEGER
  if (typeof value !== 'object' || value === null || depth > DEEPEST_CHECKED) return false
  if (Array.isArray(value)) return value.some((item) => mayBeRounded(item, depth + 1))
  for (const name in value) {
    const member = (value as JsonObject)[name]
    if (typeof member !== 'string' && mayBeRounded(member, depth + 1)) return true
  }
  return false
}

/** JSON, also with the NaN that Python writes and the last comma that people leave. `undefined` if it is broken. */
export function parseRecord(text: string): unknown {
  const record = parseExactly(text)
  if (record !== undefined || text.length > LONGEST_REPAIRED) return record
  // Trimming also takes the byte order mark that joining two files leaves in the middle.
  return parseExactly(text.trim().replace(STRAY, (_, string, notFinite) => string ?? (notFinite ? 'null' : '')))
}
