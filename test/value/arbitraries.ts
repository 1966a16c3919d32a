import fc from 'fast-check'

export const seeded = (numRuns: number) => ({ seed: 20270102, numRuns })

// Few and confusable, so that near misses and true repeats both come up often.
const units = ['a', 'b', '1', ':', ';', 's', '$', '"', '\0', 'é', '語', '\ud800', '\udc00', '\ufffd']
const short = fc.string({ unit: fc.constantFrom(...units), maxLength: 3 })
const long = fc.tuple(short, fc.constantFrom(20, 510, 1100), short).map(([a, n, b]) => a + 'x'.repeat(n) + b)
const key = fc.oneof(fc.constantFrom('a', 'b', '', '0', '7', 'properties', '__proto__', 'constructor', 'toJSON'), short)
const number = fc.oneof(fc.constantFrom(0, -0, 1, Number.NaN, Infinity, -Infinity), fc.double())

const views = [Int8Array, Uint8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array]
const wideViews = [Float32Array, Float64Array, BigInt64Array, BigUint64Array, DataView]
const binary = fc
  .tuple(
    fc.constantFrom(0, 8, 16),
    fc.nat(15),
    fc.constantFrom(0, 1, 255),
    fc.constantFrom<any>(...views, ...wideViews, Buffer, ArrayBuffer),
  )
  .map(([length, at, byte, Type]) => {
    const bytes = new Uint8Array(8 + length).fill(9, 0, 8)
    bytes[8 + at] = byte
    if (Type === ArrayBuffer) return bytes.buffer.slice(8)
    return Type === Buffer ? Buffer.from(bytes.buffer, 8) : new Type(bytes.buffer, 8)
  })

const leaf = fc.oneof(
  short,
  long,
  number,
  binary,
  fc.constantFrom(undefined, null, true, false, '$', 0n, 1n, -1n, -(2n ** 70n)),
  fc.constantFrom(0, 1, Number.NaN).map((time) => new Date(time)),
  fc.constantFrom(/a/, /a/g, /a\/b/u, new URL('https://example.com/a?b#c')),
  fc.tuple(number, fc.constantFrom(30, 31, 40)).map(([last, length]) => [...Array(length).fill(0.5), last]),
)

/** Values of every supported type. */
export const anyValue: fc.Arbitrary<any> = fc.letrec((tie) => {
  const entries = fc.array(fc.tuple(key, tie('value')), { maxLength: 3 })
  return {
    value: fc.oneof(
      { maxDepth: 4, depthSize: 'large' },
      leaf,
      fc.array(tie('value'), { maxLength: 3 }),
      { weight: 2, arbitrary: entries.map((list) => Object.fromEntries(list)) },
      entries.map((list) => Object.setPrototypeOf(Object.fromEntries(list), null)),
      fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 2 }).map((list) => new Map(list)),
      fc.array(tie('value'), { maxLength: 2 }).map((list) => new Set(list)),
    ),
  }
}).value

const isRecord = (value: any) => value && [null, Object.prototype].includes(Object.getPrototypeOf(value))
const withEntries = (like: any, entries: any[]) =>
  Object.setPrototypeOf(Object.fromEntries(entries), Object.getPrototypeOf(like))

/** The value with one part, counted in walking order, changed by `change`. */
function changedAt(root: any, place: number, change: (part: any) => any) {
  let count = 0
  const visit = (value: any): any => {
    if (count++ === place) return change(value)
    if (Array.isArray(value)) return value.map(visit)
    if (value instanceof Map) return new Map([...value].map(([k, v]) => [visit(k), visit(v)]))
    if (value instanceof Set) return new Set([...value].map(visit))
    return isRecord(value)
      ? withEntries(
          value,
          Object.entries(value).map(([k, v]) => [k, visit(v)]),
        )
      : value
  }
  return visit(root)
}

function reversed(value: any) {
  if (typeof value === 'string') return value.split('').reverse().join('')
  if (Array.isArray(value)) return value.toReversed()
  if (value instanceof Map) return new Map([...value].reverse())
  if (value instanceof Set) return new Set([...value].reverse())
  return isRecord(value) ? withEntries(value, Object.entries(value).reverse()) : value
}

/** A value and its close relatives: each has one part replaced or reversed. */
export const family = (size: number) =>
  fc
    .tuple(anyValue, fc.array(fc.tuple(fc.nat(6), fc.boolean(), leaf), { minLength: size - 1, maxLength: size - 1 }))
    .map(([value, edits]) => [
      value,
      ...edits.map(([place, reverse, other]) => changedAt(value, place, reverse ? reversed : () => other)),
    ])

/** An account of a value that shares no code with the product. `exact` keeps the order of every object. */
export function portrait(root: any, exact = false): string {
  const draw = (value: any, ordered = false): any => {
    if (typeof value !== 'object' || value === null) return [typeof value, Object.is(value, -0) ? '-0' : String(value)]
    if (isRecord(value)) {
      const keys = ordered || exact ? Object.keys(value) : Object.keys(value).sort()
      return [
        Object.getPrototypeOf(value) ? 'object' : 'bare',
        keys.map((k) => [k, draw(value[k], k === 'properties')]),
      ]
    }
    const { name } = value.constructor
    if (ArrayBuffer.isView(value)) return [name, [...new Uint8Array(value.buffer, value.byteOffset, value.byteLength)]]
    if (value instanceof ArrayBuffer) return [name, [...new Uint8Array(value)]]
    if (Symbol.iterator in value) return [name, [...value].map((item) => draw(item))]
    return [name, String(value instanceof Date ? value.getTime() : value)]
  }
  return JSON.stringify(draw(root))
}

/** Every object and buffer that the value reaches. */
export function objectsIn(value: any): object[] {
  if (typeof value !== 'object' || value === null) return []
  if (ArrayBuffer.isView(value)) return [value, value.buffer]
  const parts = value instanceof Map || value instanceof Set ? [...value] : Object.values(value)
  return [value, ...parts.flatMap(objectsIn)]
}
