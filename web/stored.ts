/** Stored values as text. The API sends `{ $type, value }` for what JSON lacks, and counts what it cut as `omitted`. */
import { bytes, clipped, count, safeText } from './format.ts'

interface Typed {
  readonly $type: string
  readonly value?: unknown
  readonly text?: unknown
  readonly size?: number
  readonly omitted?: number
}

const TYPED_MEMBERS = ['$type', 'value', 'text', 'size', 'omitted']

/** A task's own object may have a `$type` too. It is shown as an object unless nothing of it would be lost. */
function isTyped(value: object): value is Typed {
  const { $type, text, size, omitted } = value as Record<string, unknown>
  return (
    typeof $type === 'string' &&
    Object.keys(value).every((name) => TYPED_MEMBERS.includes(name)) &&
    [size, omitted].every((amount) => amount === undefined || typeof amount === 'number') &&
    ('value' in value ? text === undefined : typeof text === 'string' || $type === 'Omitted')
  )
}

/** Line breaks and tabs stay. Other control characters, which could hide or reorder text, are spelt out. */
const plain = (text: string) => text.replaceAll('\r\n', '\n').replace(/[^\n\t]+/g, safeText)
const more = (omitted: number | undefined) => (omitted ? `… (${count(omitted)} more)` : '')

function typedText({ $type, value, text, size, omitted }: Typed, indent: string | undefined): string {
  if ($type === 'Omitted') return more(omitted)
  const type = safeText($type) + (size === undefined ? '' : ` of ${bytes(size)}`)
  const content = typeof text === 'string' && indent !== undefined ? plain(text) : written(text ?? value, indent)
  return ($type === 'String' ? content : `${type}: ${content}`) + more(omitted)
}

/** On one line where `indent` is unset. */
function written(value: unknown, indent: string | undefined): string {
  if (typeof value !== 'object' || value === null) return safeText(JSON.stringify(value) ?? 'undefined')
  if (isTyped(value)) return typedText(value, indent)
  const inner = indent === undefined ? undefined : `${indent}  `
  const nameOf = (name: string) => (/^[\w$-]+$/.test(name) ? name : written(name, undefined))
  const [open, close, parts] = Array.isArray(value)
    ? ['[', ']', value.map((item) => written(item, inner))]
    : ['{', '}', Object.entries(value).map(([name, member]) => `${nameOf(name)}: ${written(member, inner)}`)]
  if (inner === undefined || parts.length === 0) return open + parts.join(', ') + close
  return `${open}\n${parts.map((part) => inner + part).join(',\n')}\n${indent}${close}`
}

/** Text that stands alone needs no quotes. */
function bareText(value: unknown): string | undefined {
  if (typeof value === 'string') return value || undefined
  const isCut = typeof value === 'object' && value !== null && isTyped(value) && value.$type === 'String'
  return isCut && typeof value.value === 'string' ? value.value + more(value.omitted) : undefined
}

export function asBlock(value: unknown): string {
  const text = bareText(value)
  return text === undefined ? written(value, '') : plain(text)
}

export function asLine(value: unknown, most = 1100): string {
  const text = bareText(value)
  return clipped(text === undefined ? written(value, undefined) : safeText(text), most)
}

/** For a list, where whole hashes, as in an artifact's ref, would fill the line. */
export const asPreview = (value: unknown) => asLine(value).replace(/"([0-9a-f]{8})[0-9a-f]{56}"/g, '"$1…"')

/** The body of a provider's reply, which is stored as its head and then its bytes in pieces. */
export function replyIn(value: unknown): string | undefined {
  const [head, ...rest] = Array.isArray(value) ? value : []
  if (typeof head?.status !== 'number' || head.headers === undefined) return undefined
  const pieces: Typed[] = rest.filter((piece) => piece?.said === undefined)
  const isWhole = pieces.length > 0 && pieces.every((piece) => typeof piece?.text === 'string' && !piece.omitted)
  if (!isWhole) return undefined
  const body = pieces.map(({ text }) => text).join('')
  try {
    return JSON.stringify(JSON.parse(body), null, 2)
  } catch {
    return body
  }
}
