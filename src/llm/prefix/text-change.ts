import { isObject, without } from '../providers/json.ts'
import { MARKER_FIELDS } from './outline.ts'
import type { Part } from './parts.ts'

export interface TextChange {
  /** Characters alike at the start. */
  readonly offset: number
  /** Characters of the new text, after the change, that the old one had too. */
  readonly keptAfter: number
  readonly kind: 'timestamp' | 'id' | 'whitespace' | 'key_order' | undefined
}

const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?'
const TIMESTAMP = new RegExp(
  [
    '\\b\\d{4}[-/.]\\d\\d?[-/.]\\d\\d?(?:[T ]\\d\\d:[\\d:.]+)?',
    '\\b\\d\\d?[-/.]\\d\\d?[-/.]\\d{4}\\b',
    '\\b\\d\\d?:\\d\\d(?::\\d\\d(?:\\.\\d+)?)?',
    `\\b${MONTH} \\d\\d?\\b|\\b\\d\\d? ${MONTH}`,
    '\\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\\b|\\b(?:mon|tue|wed|thu|fri|sat|sun),? (?=\\d|\\w{3} \\d)',
    '\\b1\\d{9}(?:\\d{3})?(?:\\.\\d+)?\\b',
  ].join('|'),
  'gi',
)
const ID = /\b(?=[\w-]*\d)[\w-]{4,}/g
const NEARBY = 64
/** Shorter sentences recur by chance. */
const TELLING_SENTENCE = 24

export function textOfPart({ value }: Part): string {
  const text = isObject(value) ? value.text : value
  return typeof text === 'string'
    ? text
    : (JSON.stringify(isObject(value) ? without(value, MARKER_FIELDS) : value) ?? '')
}

export function changeBetween(previous: Part, next: Part): TextChange {
  const [old, now] = [textOfPart(previous), textOfPart(next)]
  const shorter = Math.min(old.length, now.length)
  let offset = 0
  while (offset < shorter && old.charCodeAt(offset) === now.charCodeAt(offset)) offset++
  let ending = 0
  while (
    offset + ending < shorter &&
    old.charCodeAt(old.length - 1 - ending) === now.charCodeAt(now.length - 1 - ending)
  )
    ending++

  const [oldMiddle = '', middle = ''] = [old, now].map((text) => text.slice(offset, text.length - ending))
  const sentences = (text: string) => text.split(/[\n.。]/).filter((sentence) => sentence.length >= TELLING_SENTENCE)
  const known = new Set(sentences(oldMiddle))
  const keptAfter = sentences(middle).reduce((sum, each) => sum + (known.has(each) ? each.length + 1 : 0), ending)

  const kindOf = (): TextChange['kind'] => {
    if (old === now) return undefined
    if (isObject(next.value) && old.length === now.length && sortedJson(previous.value) === sortedJson(next.value))
      return 'key_order'
    if (covers(TIMESTAMP, old, offset) && covers(TIMESTAMP, now, offset)) return 'timestamp'
    if (covers(ID, old, offset) && covers(ID, now, offset)) return 'id'
    return oldMiddle.replace(/\s/g, '') === middle.replace(/\s/g, '') ? 'whitespace' : undefined
  }
  return { offset, keptAfter, kind: kindOf() }
}

function covers(pattern: RegExp, text: string, offset: number): boolean {
  const start = Math.max(0, offset - NEARBY)
  const matches = [...text.slice(start, offset + NEARBY).matchAll(pattern)]
  return matches.some((match) => start + match.index <= offset && offset <= start + match.index + match[0].length)
}

const sortedJson = (value: unknown) =>
  JSON.stringify(value, (_, member: unknown) =>
    isObject(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  )
