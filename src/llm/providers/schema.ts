// A request's schema may come from a stranger, so the work is bounded, which no validator library offers.
import { isObject, type JsonObject, objectOf, parseJson } from './json.ts'

const MOST_STEPS = 500_000

/**
 * Whether text is JSON that a JSON Schema, or Gemini's dialect of it, has nothing against. Unknown keywords are no
 * evidence. A `pattern` can take any time, so only those of a trusted schema are run.
 */
export function fits(text: string, root: unknown, isTrusted = false): boolean {
  let steps = 0
  function counted<T extends { readonly length: number }>(items: T): T {
    steps += items.length + 1
    if (steps > MOST_STEPS) throw new RangeError('The schema takes too long to check.')
    return items
  }
  const listOf = (given: unknown) => counted(Array.isArray(given) ? given : [])

  function holds(value: unknown, schema: unknown): boolean {
    if (!isObject(schema) || (value === null && schema.nullable)) return schema !== false
    const { type, pattern, $ref } = schema
    const allows = (choices: unknown, test: (choice: unknown) => boolean) =>
      !Array.isArray(choices) || counted(choices).some(test)
    const is = (choice: unknown) => choice === value || (typeof choice === 'object' && typeof value === 'object')
    return (
      allows(typeof type === 'string' ? [type] : type, (name) => hasType(value, counted(String(name)))) &&
      allows('const' in schema ? [schema.const] : schema.enum, is) &&
      allows(schema.anyOf ?? schema.oneOf, (choice) => holds(value, choice)) &&
      listOf(schema.allOf).every((part) => holds(value, part)) &&
      (typeof $ref !== 'string' || holds(value, targetOf(counted($ref), root))) &&
      (typeof value !== 'string' || !isTrusted || typeof pattern !== 'string' || RegExp(pattern).test(value)) &&
      isInBounds(value, schema) &&
      membersHold(value, schema)
    )
  }

  function membersHold(value: unknown, schema: JsonObject): boolean {
    if (Array.isArray(value)) {
      const first = listOf(schema.prefixItems ?? schema.items)
      return counted(value).every((item, index) => holds(item, first[index] ?? schema.items))
    }
    if (!isObject(value)) return true
    const named = objectOf(schema.properties)
    const others = schema.patternProperties ? true : schema.additionalProperties
    return (
      listOf(schema.required).every((name) => typeof name !== 'string' || Object.hasOwn(value, name)) &&
      counted(Object.keys(value)).every((name) => holds(value[name], Object.hasOwn(named, name) ? named[name] : others))
    )
  }

  const value = parseJson(text)
  try {
    return value !== undefined && holds(value, root)
  } catch {
    // Too much work, a circular reference or a broken pattern: the schema's fault, not the answer's.
    return true
  }
}

const targetOf = (reference: string, root: unknown) =>
  reference
    .split('/')
    .reduce((at: unknown, name, depth) => (depth === 0 && name === '#' ? root : objectOf(at)[name]), {})

function hasType(value: unknown, name: string): boolean {
  const type = name.toLowerCase()
  if (type === 'integer') return Number.isInteger(value)
  const own = value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value
  return type === own || !['null', 'array', 'object', 'string', 'number', 'boolean'].includes(type)
}

function isInBounds(value: unknown, schema: JsonObject): boolean {
  // Every comparison with NaN is false.
  const limit = (keyword: string) => (typeof schema[keyword] === 'number' ? schema[keyword] : Number.NaN)
  const within = (size: number, least: string, most: string) => !(size < limit(least) || size > limit(most))
  if (typeof value === 'string') return within(value.length, 'minLength', 'maxLength')
  if (Array.isArray(value)) return within(value.length, 'minItems', 'maxItems')
  if (typeof value !== 'number') return true
  return (
    within(value, 'minimum', 'maximum') && !(value <= limit('exclusiveMinimum') || value >= limit('exclusiveMaximum'))
  )
}
