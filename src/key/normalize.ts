import { checkOption } from '../base/options.ts'
import { MAX_DEPTH } from '../value/capture.ts'
import { emptyOf, hasExtras, kindOf, type Members, setMember } from '../value/kinds.ts'

/** Gives a changed copy of an input. Its `toString()` is part of the task's version. */
export interface Normalizer {
  // With one signature, the compiler would settle a task's input type here, before it has read `compute`.
  (input: string): string
  <T>(input: T): T
}

function named<F extends (input: never) => unknown>(name: string, normalizer: F): F {
  return Object.assign(normalizer, { toString: () => name })
}

/** Changes string values at any depth. What cannot be keyed is left as it is, to be refused with its path. */
function everyString(name: string, change: (text: string) => string): Normalizer {
  return named(`sameworld/normalize:${name}`, <T>(input: T) => mapStrings(input, change, new Map(), 0) as T)
}

function mapStrings(
  value: unknown,
  change: (text: string) => string,
  seen: Map<object, object>,
  depth: number,
): unknown {
  if (typeof value === 'string') return change(value)
  if (typeof value !== 'object' || value === null || depth > MAX_DEPTH) return value
  const known = seen.get(value)
  if (known) return known
  const visit = (child: unknown) => mapStrings(child, change, seen, depth + 1)
  const kind = kindOf(value)
  if (typeof kind === 'string') {
    const target = kind === 'array' ? new Array((value as unknown[]).length) : emptyOf(kind)
    seen.set(value, target)
    for (const key of Object.keys(value)) setMember(target as Members, key, visit((value as Members)[key]))
    return target
  }
  if (kind?.holds !== 'list' || hasExtras(value, kind)) return value
  const target = kind.wrap([]) as Map<unknown, unknown> | Set<unknown>
  seen.set(value, target)
  for (const [key, item] of (value as typeof target).entries()) {
    if (target instanceof Map) target.set(key, visit(item))
    else target.add(visit(item))
  }
  return target
}

/** Removes white space from both ends of every string. */
export const trim: Normalizer = everyString('trim', (text) => text.trim())

/** Turns each run of white space, line breaks included, into one space. */
export const collapseWhitespace: Normalizer = everyString('collapseWhitespace', (text) => text.replace(/\s+/g, ' '))

/** Lower-cases every string, in the same way in every locale. */
export const lowerCase: Normalizer = everyString('lowerCase', (text) => text.toLowerCase())

/** Composes every string to Unicode's NFC. */
export const unicode: Normalizer = everyString('unicode', (text) => text.normalize('NFC'))

/** Applies the normalisers from left to right. */
export function pipe(...normalizers: Normalizer[]): Normalizer
export function pipe<T>(...normalizers: ((input: T) => T)[]): (input: T) => T
export function pipe<T>(...normalizers: ((input: T) => T)[]): (input: T) => T {
  checkOption(
    normalizers.every((each) => typeof each === 'function'),
    'Each argument of pipe',
    'a function',
  )
  const name = `pipe(${normalizers.map(sourceOf).join()})`
  return named(name, (input: T) => normalizers.reduce((value, normalizer) => normalizer(value), input))
}

/** Applies a normaliser to the named top-level fields alone. A field that an input lacks stays absent. */
export function fields<V>(names: readonly string[], normalizer: (value: V) => V): Normalizer {
  const areNames = Array.isArray(names) && names.every((name) => typeof name === 'string')
  checkOption(areNames, 'The first argument of fields', 'an array of field names')
  checkOption(typeof normalizer === 'function', 'The second argument of fields', 'a function')
  const chosen = new Set(names)
  return named(`fields(${JSON.stringify([...chosen].sort())},${sourceOf(normalizer)})`, <T>(input: T): T => {
    const kind = typeof input === 'object' && input !== null && kindOf(input)
    if (kind !== 'object' && kind !== 'bare') return input
    const target = emptyOf(kind)
    for (const [key, value] of Object.entries(input as Members)) {
      setMember(target, key, chosen.has(key) ? normalizer(value as V) : value)
    }
    return target as T
  })
}

/** With its length in front, so that no two lists of sources read alike. */
function sourceOf(normalizer: (input: never) => unknown): string {
  const source = String(normalizer)
  return `${source.length}:${source}`
}
