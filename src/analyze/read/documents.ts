import { type Emit, LONGEST_RECORD, type Problems, type Splitter, TOO_LONG } from './problems.ts'
import { parseRecord } from './record.ts'

const [NEWLINE, SPACE, QUOTE, COMMA, OPEN_LIST, BACKSLASH, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = Array.from(
  '\n ",[\\]{}',
  (character) => character.charCodeAt(0),
) as [number, number, number, number, number, number, number, number, number]

const FENCE = '`'.charCodeAt(0)

/**
 * Cuts JSON into its top-level values, and a top-level array into its items, so that an array of any length is read in
 * little memory. It only finds where values end: JSON.parse judges them.
 */
export function jsonDocuments(problems: Problems, emit: Emit): Splitter {
  let held = ''
  let line = 1
  /** Where the value under way began, or 0 between values. */
  let startLine = 0
  let depth = 0
  let inList = false
  let inString = false
  let escaped = false

  function finish(text: string) {
    const record = parseRecord(text)
    if (record === undefined) problems.add('broken', startLine)
    else emit(record, startLine, text.length)
    held = ''
    startLine = 0
  }

  // Past a missing quotation mark or bracket there is no telling where records begin.
  const lost = (at: number) =>
    problems.refusal('the JSON is not valid here. Repair it, or pass --format lines if this is plain text.', at)

  function push(text: string) {
    let start = 0
    for (let at = 0; at < text.length; at++) {
      const code = text.charCodeAt(at)
      if (inString) {
        if (code === NEWLINE) throw lost(line)
        if (escaped) escaped = false
        else if (code === BACKSLASH) escaped = true
        else if (code === QUOTE) inString = false
        continue
      }
      const separates = depth === 0 && (code <= SPACE || code === COMMA || code === FENCE || code === CLOSE_LIST)
      if (separates) {
        if (startLine > 0) finish(held + text.slice(start, at))
        if (code === CLOSE_LIST && !inList) throw lost(line)
        if (code === CLOSE_LIST) inList = false
      } else if (startLine === 0 && code === OPEN_LIST && !inList) inList = true
      else {
        if (startLine === 0) {
          if (!inList && code !== OPEN_OBJECT) throw lost(line)
          startLine = line
          start = at
        }
        if (code === QUOTE) inString = true
        else if (code === OPEN_OBJECT || code === OPEN_LIST) depth++
        else if (code === CLOSE_OBJECT || code === CLOSE_LIST) {
          if (--depth < 0) throw lost(line)
          if (depth === 0) finish(held + text.slice(start, at + 1))
        }
      }
      if (code === NEWLINE) line++
    }
    if (startLine > 0) held += text.slice(start)
    if (held.length > LONGEST_RECORD) throw problems.refusal(TOO_LONG, startLine)
  }

  function end() {
    if (startLine === 0 && !inList) return
    throw problems.refusal('the JSON that begins here never ends. The file may be cut short.', startLine || line)
  }

  return { push, end }
}
