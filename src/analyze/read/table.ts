import { type CsvError, type Options, Parser } from 'csv-parse'
import { parse } from 'csv-parse/sync'
import { type FieldNames, plainName } from '../layouts/names.ts'
import { type Emit, LONGEST_RECORD, type Problems, type Splitter } from './problems.ts'

const DELIMITERS = ['\t', ',', ';', '|']
const LINE_ENDS = ['\r\n', '\n', '\r']
const LINES_SEARCHED = 50
const LONGEST_HEADER = 20_000
const IS_DATA = /^(\d[\d.,]*|\d+[-/.]\d+[-/.]\d.*)$/
const TOTALS = /^\s*(grand |sub)?totals?:?\s*$/i
const RULE = /^[\s\-=_:+*]*$/

export interface Header {
  readonly line: number
  readonly delimiter: string
  readonly names: readonly string[]
  readonly hasInput: boolean
  /** Whether it is surely a header: by its names, or because most of the lines below have as many cells. */
  readonly fits: boolean
}

/** The header is the line that names most known fields: titles and notes may stand above it. */
export function findHeader(head: string, fields: FieldNames): Header | undefined {
  const lines = head.split(/\r\n|\n|\r/, LINES_SEARCHED)
  let best: (Header & { score: number }) | undefined
  for (const delimiter of DELIMITERS) {
    const rows = lines.map((text) => cellsOf(text.slice(0, LONGEST_HEADER), delimiter))
    for (const [index, names] of rows.entries()) {
      const hasInput = names.some((name) => fields.isInput(name))
      const known = new Set(names.filter((name) => fields.of(name) ?? fields.isInput(name))).size
      if (known < (hasInput ? 1 : 2) || names.some((name) => IS_DATA.test(name) && !fields.isInput(name))) continue
      // A lone word lower down is an input, or a title.
      if (names.length === 1 && (index > 5 || DELIMITERS.some((other) => names[0]?.includes(other)))) continue
      const below = rows.slice(index + 1).filter((row) => row.length > 0)
      const fits = known > 2 || 2 * below.filter((row) => row.length === names.length).length >= below.length
      const score = known + (names.length > 1 ? 0.5 : 0) + (hasInput ? 1 : 0)
      const wins = !best || score > best.score || (score === best.score && index + 1 < best.line)
      if (wins) best = { line: index + 1, delimiter: names.length > 1 ? delimiter : ',', names, hasInput, fits, score }
    }
  }
  return best
}

function cellsOf(line: string, delimiter: string): string[] {
  try {
    const [cells = []] = parse(line, { delimiter, relax_quotes: true })
    return cells.map((cell) => cell.trim().replace(/^"(.*)"$/, '$1'))
  } catch {
    return []
  }
}

export function tableRows(head: string, header: Header, quotes: boolean, problems: Problems, emit: Emit): Splitter {
  const { delimiter, names } = header
  const repeated = names.find((name, index) => name && names.indexOf(name) !== index)
  if (repeated) throw problems.refusal(`two columns are named ${repeated}. Rename one.`, header.line)

  const above = new RegExp(`^(?:[^\\r\\n]*(?:\\r\\n|\\n|\\r|$)){${header.line - 1}}([^\\r\\n]*)`).exec(head)
  const padded = names.length > 1 && above?.[1]?.includes(`${delimiter} `) === true
  const dialect = { delimiter, quote: quotes, ltrim: padded, record_delimiter: LINE_ENDS, relax_column_count: true }
  let skip = (above?.[0].length ?? 0) - (above?.[1]?.length ?? 0)
  let nextLine = header.line

  const badQuote = (line: number) =>
    problems.refusal(
      'a quotation mark opens a cell and is not closed properly. Repair it, or pass --no-quotes if cells are never quoted.',
      line,
    )

  function take(cells: string[], raw: string) {
    const line = nextLine
    const breaks = cells.reduce((sum, cell) => sum + (cell.match(/\r\n|\n|\r/g)?.length ?? 0), 0)
    nextLine += 1 + breaks
    // A stray quotation mark can swallow the rows below it, so a row of several lines must be quoted by the book.
    if (breaks > 0 && !isStrict(raw, dialect)) throw badQuote(line)
    if (cells.every((cell) => RULE.test(cell)) || isHeader(cells, names)) return
    // An unquoted comma in a table of one column is part of the text.
    const row = names.length === 1 ? [cells.join(delimiter)] : cells
    if (isTotals(row)) problems.add('total_row', line)
    else if (!fits(row, names)) problems.add('broken', line)
    else emit(recordOf(row, names), line, raw.length)
  }

  const parser = new Parser({
    ...dialect,
    relax_quotes: true,
    raw: true,
    max_record_size: LONGEST_RECORD / 4,
    // Rows are taken as they are parsed, and none is queued.
    on_record(row: unknown) {
      const { record, raw } = row as { record: string[]; raw: string }
      take(record, raw)
      return null
    },
  })
  parser.on('error', () => {})

  function check() {
    const failure = parser.errored
    if (failure) throw (failure as CsvError).code?.startsWith('CSV_') ? badQuote(nextLine) : failure
  }

  return {
    push(text) {
      parser.write(text.slice(skip))
      skip = 0
      check()
    },
    async end() {
      await new Promise((done) => parser.on('close', done).resume().end())
      check()
    },
  }
}

function isStrict(raw: string, dialect: Options): boolean {
  try {
    parse(raw, dialect)
    return true
  } catch {
    return false
  }
}

const isHeader = (cells: string[], names: readonly string[]) =>
  cells.length === names.length &&
  cells.every((cell, index) => cell.length < 100 && plainName(cell) === plainName(names[index] ?? ''))

/** Spreadsheets drop or add empty cells at the end of a row. */
const fits = (cells: string[], names: readonly string[]) =>
  names.every((name, index) => index < cells.length || name === '') &&
  cells.every((cell, index) => index < names.length || cell.trim() === '')

const isTotals = (cells: string[]) =>
  cells.length > 1 && TOTALS.test(cells[0] ?? '') && cells.slice(1).every((cell) => /^[\d\s.,$]*$/.test(cell))

function recordOf(cells: string[], names: readonly string[]): Record<string, string> {
  const record: Record<string, string> = {}
  for (const [index, name] of names.entries()) {
    // Saving a table with other line ends changes those inside its cells too.
    if (name) record[name] = (cells[index] ?? '').replaceAll('\r\n', '\n')
  }
  return record
}
