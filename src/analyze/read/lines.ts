import { type Emit, LONGEST_RECORD, type Problems, type Splitter, TOO_LONG } from './problems.ts'
import { parseRecord } from './record.ts'

/** Gives each line that is not blank, without its ending. */
function eachLine(head: string, problems: Problems, onLine: (text: string, line: number) => void): Splitter {
  const ending = head.includes('\r') && !head.includes('\n') ? '\r' : '\n'
  let rest = ''
  let line = 0
  function take(text: string) {
    line++
    if (text.trim() !== '') onLine(text.endsWith('\r') ? text.slice(0, -1) : text, line)
  }
  return {
    push(text) {
      let start = 0
      for (let end = text.indexOf(ending); end >= 0; end = text.indexOf(ending, start)) {
        take(start === 0 ? rest + text.slice(0, end) : text.slice(start, end))
        start = end + 1
      }
      rest = start === 0 ? rest + text : text.slice(start)
      if (rest.length > LONGEST_RECORD) throw problems.refusal(TOO_LONG, line + 1)
    },
    end: () => take(rest),
  }
}

export function textLines(head: string, problems: Problems, emit: Emit): Splitter {
  return eachLine(head, problems, (text, line) => emit(text, line, text.length))
}

export function jsonLines(head: string, problems: Problems, emit: Emit): Splitter {
  return eachLine(head, problems, (text, line) => {
    const record = parseRecord(text)
    if (record === undefined) problems.add('broken', line)
    else emit(record, line, text.length)
  })
}
