import { parseExactly } from '../../base/parse-json.ts'
import type { JsonObject } from '../providers/json.ts'
import type { Path } from './request.ts'

/** Sets a member of the object at `path`, or puts the string at `path` inside the JSON text `around`. */
export type Edit =
  | { readonly path: Path; readonly set: string; readonly to: unknown }
  | { readonly path: Path; readonly around: readonly [before: string, after: string] }

/** Copies only what lies on the way to an edit. */
export function editObject<T>(request: T, edits: readonly Edit[]): T {
  return edits.reduce((edited, edit) => editAt(edited, edit, 0) as T, request)
}

function editAt(value: unknown, edit: Edit, depth: number): unknown {
  const step = edit.path[depth]
  if (typeof step === 'number')
    return (value as unknown[]).with(step, editAt((value as unknown[])[step], edit, depth + 1))
  if (step !== undefined)
    return { ...(value as JsonObject), [step]: editAt((value as JsonObject)[step], edit, depth + 1) }
  if ('set' in edit) return { ...(value as JsonObject), [edit.set]: edit.to }
  return parseExactly(edit.around.join(JSON.stringify(value)))
}

type Span = readonly [start: number, end: number]
type Splice = readonly [start: number, end: number, text: string]

/**
 * Splices the edits into valid JSON text and keeps every other byte. Parsing and printing it again would move
 * integer-like keys, which changes the prompt, and would round large integers.
 */
export function editText(text: string, edits: readonly Edit[]): string {
  const scanned = new Map<number, Map<string | number, Span>>()
  const membersAt = (start: number) => {
    const members = scanned.get(start) ?? membersOf(text, start)
    scanned.set(start, members)
    return members
  }
  const root: Span = [text.indexOf('{'), text.lastIndexOf('}') + 1]
  const splices = edits.flatMap((edit): Splice[] => {
    const [start, end] = edit.path.reduce((span, step) => membersAt(span[0]).get(step) as Span, root)
    if ('around' in edit)
      return [
        [start, start, edit.around[0]],
        [end, end, edit.around[1]],
      ]
    const members = membersAt(start)
    const present = members.get(edit.set)
    if (present) return [[...present, JSON.stringify(edit.to)]]
    return [[end - 1, end - 1, `${members.size > 0 ? ',' : ''}${JSON.stringify(edit.set)}:${JSON.stringify(edit.to)}`]]
  })
  let edited = ''
  let copied = 0
  for (const [start, end, insert] of splices.sort((a, b) => a[0] - b[0])) {
    edited += text.slice(copied, start) + insert
    copied = end
  }
  return edited + text.slice(copied)
}

/** Where each member of the object or array at `open` stands. Of two with one name the later counts, as in JSON.parse. */
function membersOf(text: string, open: number): Map<string | number, Span> {
  const members = new Map<string | number, Span>()
  let at = skipSeparators(text, open + 1)
  while (text[at] !== '}' && text[at] !== ']') {
    let name: string | number = members.size
    if (text[open] === '{') {
      const nameEnd = endOfString(text, at)
      name = JSON.parse(text.slice(at, nameEnd)) as string
      at = skipSeparators(text, nameEnd)
    }
    const end = endOfValue(text, at)
    members.set(name, [at, end])
    at = skipSeparators(text, end)
  }
  return members
}

function skipSeparators(text: string, at: number): number {
  while (' \t\r\n,:'.includes(text[at] as string)) at++
  return at
}

function endOfString(text: string, open: number): number {
  for (let quote = text.indexOf('"', open + 1); ; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0
    while (text[quote - 1 - backslashes] === '\\') backslashes++
    if (backslashes % 2 === 0) return quote + 1
  }
}

function endOfValue(text: string, start: number): number {
  let depth = 0
  let at = start
  do {
    const char = text[at]
    if (char === '{' || char === '[') depth++
    else if (char === '}' || char === ']') depth--
    at = char === '"' ? endOfString(text, at) : at + 1
  } while (depth > 0 || !' \t\r\n,}]'.includes(text[at] as string))
  return at
}
