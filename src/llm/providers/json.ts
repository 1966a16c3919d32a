// Tolerant readers for JSON of unknown shape.
import { parseExactly } from '../../base/parse-json.ts'

export type JsonObject = { readonly [field: string]: unknown }

export const isObject = (value: unknown): value is JsonObject =>
  typeof value === 'object' && value !== null && !Array.isArray(value)

export const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {})

/** The objects in a list. A lone object counts as a list of one, as it does for Gemini. */
export const objectsOf = (value: unknown): JsonObject[] => (Array.isArray(value) ? value : [value]).filter(isObject)

/** `objectsOf(value).some(test)`, without building the list. */
export const someObject = (value: unknown, test: (object: JsonObject) => boolean): boolean =>
  Array.isArray(value) ? value.some((item) => isObject(item) && test(item)) : isObject(value) && test(value)

export const textOf = (value: unknown): string | undefined =>
  typeof value === 'string' && value !== '' ? value : undefined

export const countOf = (value: unknown): number => (Number.isSafeInteger(value) ? Math.max(0, value as number) : 0)

export const isSet = (value: unknown): boolean => value !== undefined && value !== null && value !== false

export const hasAny = (object: JsonObject, fields: readonly string[]): boolean =>
  fields.some((field) => isSet(object[field]))

/** The values one after another, objects as JSON. */
export const joined = (...values: unknown[]): string =>
  values.map((value) => (typeof value === 'string' ? value : isSet(value) ? JSON.stringify(value) : '')).join('')

/** `undefined` for text that is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return parseExactly(text)
  } catch {
    return undefined
  }
}

export function without(object: JsonObject, fields: readonly string[]): JsonObject {
  if (!fields.some((field) => field in object)) return object
  return Object.fromEntries(Object.entries(object).filter(([field]) => !fields.includes(field)))
}

/** A copy in which each object in the list at `field` has been through `change`. */
export function mapList(object: JsonObject, field: string, change: (item: JsonObject) => JsonObject): JsonObject {
  const list = object[field]
  if (!Array.isArray(list)) return object
  return { ...object, [field]: list.map((item) => (isObject(item) ? change(item) : item)) }
}
