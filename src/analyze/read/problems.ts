import { SameworldError } from '../../base/errors.ts'
import { plural } from '../../base/figures.ts'
import type { Problem, ProblemKind } from '../report.ts'

const LINES_KEPT = 10

const DESCRIPTIONS: Record<ProblemKind, string> = {
  broken: 'broken, left out',
  no_input: 'without an input field, left out',
  empty: 'empty or redacted, left out',
  total_row: 'a row of totals, left out',
  bad_time: 'with a time that cannot be read, placed after the record before',
  bad_number: 'with a cost, duration or token count that is ambiguous or no number, counted without it',
}

/** What is wrong with one file: counted and located, or reason to refuse it. */
export class Problems {
  readonly file: string
  private readonly found = new Map<ProblemKind, { count: number; lines: number[] }>()

  constructor(file: string) {
    this.file = file
  }

  add(kind: ProblemKind, line: number): void {
    const seen = this.found.get(kind) ?? { count: 0, lines: [] }
    this.found.set(kind, seen)
    seen.count++
    if (seen.lines.length < LINES_KEPT && !seen.lines.includes(line)) seen.lines.push(line)
  }

  list(): Problem[] {
    return [...this.found].map(([kind, { count, lines }]) => {
      lines.sort((a, b) => a - b)
      const where = `line${lines.length > 1 ? 's' : ''} ${lines.join(', ')}${lines.length === LINES_KEPT ? ', …' : ''}`
      return { kind, count, lines, message: `${plural(count, 'record')} ${DESCRIPTIONS[kind]} (${where})` }
    })
  }

  refusal(why: string, line?: number): SameworldError {
    return new SameworldError('invalid_log', `${this.file}${line ? `, line ${line}` : ''}: ${why}`)
  }
}

/** Takes the records of a file, each with the line on which it starts and its length in characters. */
export type Emit = (record: unknown, line: number, size: number) => void

/** Turns a file's text, which arrives in pieces, into records. */
export interface Splitter {
  push(text: string): void
  end(): void | Promise<void>
}

/** One record is held as one string, and parsed at once. */
export const LONGEST_RECORD = 256 * 1024 * 1024
export const TOO_LONG = 'one record is over 256 MB. Export the log in parts, or as JSON Lines.'
