import { parseJson } from '../../llm/providers/json.ts'
import type { FieldNames } from '../layouts/names.ts'
import type { Format, Options } from '../options.ts'
import { jsonDocuments } from './documents.ts'
import { jsonLines, textLines } from './lines.ts'
import type { Emit, Problems, Splitter } from './problems.ts'
import { findHeader, tableRows } from './table.ts'
import { piecesOf } from './text.ts'

const HEAD_CHARACTERS = 1024 * 1024
const LINES_TRIED = 40
const PREAMBLE = /^(?:[ \t]*(?:```|\/\/|#).*\r?\n){1,20}/
const HOLDS_DOCUMENT = /^[[{]\r?\n[ \t]+["{]/m
const STAMPED = /^\[?\d[\d/.-]{7,9}[T ]\d\d:\d\d\S*[\s,;|]+\S/
const OPENS_JSON = /^\s*(\{\s*["}]|\[\s*([[{"\]]|-?\d+\s*[,\]]\s*(\d|$)))/

interface Reading {
  readonly path: string
  readonly options: Options
  readonly names: FieldNames
  readonly problems: Problems
  readonly emit: Emit
  onRead(bytes: number): void
}

/** Reads a file's records, and gives the name of the format that its start showed it to have. */
export async function readRecords(reading: Reading): Promise<string> {
  const { path, options, problems, onRead } = reading
  let head = ''
  let opened: [string, Splitter] | undefined
  const open = () => {
    // Comments or a code fence above JSON are blanked, not cut, so that lines keep their numbers.
    const bare = head.replace(PREAMBLE, (text) => text.replace(/[^\n]/g, ''))
    if (options.format !== 'lines' && OPENS_JSON.test(bare)) head = bare
    const chosen = choose(head, reading)
    chosen[1].push(head)
    return chosen
  }
  for await (const text of piecesOf(path, options.encoding ?? 'utf-8', problems, onRead)) {
    if (opened) opened[1].push(text)
    else head += text
    if (head.length >= HEAD_CHARACTERS) opened ??= open()
  }
  const [format, splitter] = opened ?? open()
  await splitter.end()
  return format
}

function choose(head: string, { path, options, names, problems, emit }: Reading): [string, Splitter] {
  if (/\0.?\0.?\0/s.test(head.slice(0, 1000))) {
    throw problems.refusal('this is not text, or it is UTF-16. If so, pass --encoding utf-16le.')
  }
  if (!options.format && head.length < HEAD_CHARACTERS && head.trim() === '')
    throw problems.refusal('the file is empty.')
  const format = options.format ?? formatByName(path)
  if (format === undefined || format === 'json') {
    if (isJsonLines(head)) return ['JSON Lines', jsonLines(head, problems, emit)]
    // Read by lines, a document under some other text would pass off its strings as inputs.
    if (OPENS_JSON.test(head) || (format && HOLDS_DOCUMENT.test(head))) return ['JSON', jsonDocuments(problems, emit)]
    if (format) return ['JSON Lines', jsonLines(head, problems, emit)]
  }
  const header = format === 'lines' ? undefined : findHeader(head, names)
  const isTable =
    format === 'table' || (format !== 'lines' && options.input) || (header?.fits && header.names.length > 1)
  if (header?.hasInput && isTable) return ['table', tableRows(head, header, options.quotes ?? true, problems, emit)]
  if (!isTable && !options.format && isStamped(head)) {
    throw problems.refusal(
      'its lines begin with a time, which would make every input new. Cut the times off, or pass --format lines to keep them.',
    )
  }
  if (!isTable) return ['one input a line', textLines(head, problems, emit)]
  throw problems.refusal(
    options.input
      ? `no column is named ${options.input.join(' or ')}. Check --input against the header.`
      : 'no column has a name such as prompt, query or messages. Name the column with --input, ' +
          'or pass --format lines if there is no header and each line is an input.',
  )
}

function isStamped(head: string): boolean {
  const lines = head.trim().split(/[\r\n]+/, LINES_TRIED)
  return 2 * lines.filter((line) => STAMPED.test(line)).length > lines.length
}

function formatByName(path: string): Format | undefined {
  if (/\.[ct]sv(\.gz)?$/i.test(path)) return 'table'
  return /\.(jsonl?|ndjson|har)(\.gz)?$/i.test(path) ? 'json' : undefined
}

/** Most lines are whole records. A program's other output, or a first line cut short, may stand among them. */
function isJsonLines(head: string): boolean {
  const lines = head.split(/[\r\n]+/, LINES_TRIED).filter((line) => !/^\s*(```)?\s*$/.test(line))
  const [first = ''] = lines
  if (lines.length < 2 || (first.trimStart().startsWith('[') && OPENS_JSON.test(head) && !parseJson(first)))
    return false
  const isRecord = (line: string) => /^\s*[[{]/.test(line) && parseJson(line) !== undefined
  if (isRecord(first) && first.trimStart().startsWith('{')) return true
  const opensDocument = /[[{]\s*$/.test(first) && OPENS_JSON.test(head)
  return !opensDocument && 3 * lines.filter(isRecord).length >= lines.length
}
