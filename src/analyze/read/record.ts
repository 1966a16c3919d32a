import { parseJson } from '../../llm/providers/json.ts'

const LONGEST_REPAIRED = 1_000_000
/** A string, which is left alone even if it never ends, or something beside strings that JSON does not allow. */
const STRAY = /("[^"\\]*(?:\\.[^"\\]*)*"?)|(-?\b(?:NaN|Infinity)\b)|,(?=\s*(?:[\]}]|$))/g

/** JSON, also with the NaN that Python writes and the last comma that people leave. `undefined` if it is broken. */
export function parseRecord(text: string): unknown {
  const record = parseJson(text)
  if (record !== undefined || text.length > LONGEST_REPAIRED) return record
  // Trimming also takes the byte order mark that joining two files leaves in the middle.
  return parseJson(text.trim().replace(STRAY, (_, string, notFinite) => string ?? (notFinite ? 'null' : '')))
}
