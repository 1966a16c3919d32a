import { Buffer } from 'node:buffer'

/** What a built-in object comes down to. Bytes here are a view, not a copy. */
export type Content = number | string | Uint8Array | unknown[]

/** A built-in type that is no more than its content, so that copying, comparing and encoding need not know each. */
export interface Wrapper {
  /** Stored in keys and entries: never change one. */
  readonly name: string
  readonly holds: 'number' | 'string' | 'bytes' | 'list'
  unwrap(value: object): Content
  /** Copies bytes; takes the items of a list as they are. */
  wrap(content: Content): object
}

/** `bare` is an object without a prototype. */
export type Kind = 'object' | 'bare' | 'array' | Wrapper

export type Members = Record<string, unknown>

/** A JSON Schema's order reaches the model, so the order of an object under this key is part of its identity. */
export const ORDERED_KEY = 'properties'

/** V8 turns an object that is given more members than this into a hash table. */
export const MOST_INLINE_MEMBERS = 16

const VIEWS = ['Int8', 'Uint8', 'Uint8Clamped', 'Int16', 'Uint16', 'Int32', 'Uint32', 'BigInt64', 'BigUint64']
  .concat('Float16', 'Float32', 'Float64')
  .map((element) => `${element}Array`)
  .concat('DataView')

const byPrototype = new WeakMap<object, Kind>()
const byName = new Map<string, Kind>([
  ['Object', 'object'],
  ['Array', 'array'],
])

function define<T extends object, C extends Content>(
  name: string,
  prototype: T,
  holds: Wrapper['holds'],
  unwrap: (value: T) => C,
  wrap: (content: C) => T,
): void {
  const wrapper: Wrapper = { name, holds, unwrap, wrap }
  byPrototype.set(prototype, wrapper)
  byName.set(name, wrapper)
}

function bytesOf(view: ArrayBufferView): Uint8Array {
  if (!ArrayBuffer.isView(view)) throw new TypeError('Not a view')
  return view instanceof Uint8Array ? view : new Uint8Array(view.buffer, view.byteOffset, view.byteLength)
}

/** Never from Buffer's pool, where `.buffer` would show other callers' bytes. */
const ownBuffer = (bytes: Uint8Array): ArrayBuffer => new Uint8Array(bytes).buffer

function flatEntries(map: Map<unknown, unknown>): unknown[] {
  const flat: unknown[] = []
  Map.prototype.forEach.call(map, (value, key) => flat.push(key, value))
  return flat
}

function mapOf(flat: unknown[]): Map<unknown, unknown> {
  const map = new Map<unknown, unknown>()
  for (let i = 0; i < flat.length; i += 2) map.set(flat[i], flat[i + 1])
  return map
}

function regExpOf(text: string): RegExp {
  const [lastIndex, flags, ...source] = text.split('/')
  return Object.assign(new RegExp(source.join('/'), flags), { lastIndex: Number(lastIndex) })
}

// Fake timers replace the global with a subclass. Its instances count as dates, and their copies are real ones.
const RealDate = Date
define(
  'Date',
  Date.prototype,
  'number',
  (date) => Date.prototype.getTime.call(date),
  (time) => new RealDate(time),
)
define(
  'URL',
  URL.prototype,
  'string',
  (url) => url.href,
  (href) => new URL(href),
)
define('RegExp', RegExp.prototype, 'string', (re) => `${Number(re.lastIndex)}/${re.flags}/${re.source}`, regExpOf)
define('Map', Map.prototype, 'list', flatEntries, mapOf)
define(
  'Set',
  Set.prototype,
  'list',
  (set) => [...set],
  (items) => new Set(items),
)
define('Buffer', Buffer.prototype as Uint8Array, 'bytes', bytesOf, (bytes) => Buffer.from(ownBuffer(bytes)))
define(
  'ArrayBuffer',
  ArrayBuffer.prototype,
  'bytes',
  (buffer): Uint8Array => new Uint8Array(buffer, 0, buffer.byteLength),
  ownBuffer,
)
for (const name of VIEWS) {
  const View: (new (buffer: ArrayBuffer) => ArrayBufferView) | undefined = Reflect.get(globalThis, name)
  if (View) define(name, View.prototype, 'bytes', bytesOf, (bytes) => new View(ownBuffer(bytes)))
}

/** The supported type that this object is exactly, if any. A subclass is none. */
export function kindOf(value: object): Kind | undefined {
  const prototype: object | null = Object.getPrototypeOf(value)
  if (Array.isArray(value)) {
    return prototype === Array.prototype || (prototype && kindByPrototype(prototype) === 'array') ? 'array' : undefined
  }
  if (prototype === Object.prototype) return 'object'
  if (prototype === null) return 'bare'
  const kind = kindByPrototype(prototype)
  return kind === 'array' ? undefined : kind
}

function kindByPrototype(prototype: object): Kind | undefined {
  const known = byPrototype.get(prototype)
  if (known) return known
  if (prototype === Date.prototype) return byName.get('Date')
  // The same built-in from another realm, such as a vm context or a test runner's sandbox.
  const type: unknown = prototype.constructor
  if (typeof type !== 'function' || type.prototype !== prototype) return undefined
  const kind = byName.get(type.name)
  if (!kind || !/\{\s*\[native code\]\s*\}$/.test(Function.prototype.toString.call(type))) return undefined
  byPrototype.set(prototype, kind)
  return kind
}

/** `kindOf` for a part of a captured value, which always has one. */
export const capturedKind = kindOf as (captured: object) => Kind

export function wrapperNamed(name: string): Wrapper | undefined {
  const kind = byName.get(name)
  return typeof kind === 'object' ? kind : undefined
}

/** Whether a built-in carries properties that its content leaves out. Listing a view's keys would list every index. */
export function hasExtras(value: object, wrapper: Wrapper): boolean {
  return wrapper.holds !== 'bytes' && Object.keys(value).length > 0
}

/** Query builders put operators under symbols, so dropping such a member would change the question. */
export function hasSymbolKey(object: Members): boolean {
  const symbols = Object.getOwnPropertySymbols(object)
  return symbols.length > 0 && symbols.some((symbol) => Object.prototype.propertyIsEnumerable.call(object, symbol))
}

export function hasHoles(array: unknown[]): boolean {
  for (let i = 0; i < array.length; i++) if (!(i in array)) return true
  return false
}

/** Whether the array has no holes and no extra properties. Listing its keys would make a string of every index. */
export function hasOnlyItems(array: unknown[]): boolean {
  return !hasHoles(array) && Object.values(array).length === array.length
}

export function emptyOf(kind: 'object' | 'bare'): Members {
  return kind === 'object' ? {} : Object.create(null)
}

/** Assignment would take `__proto__` for the prototype. */
export function setMember(target: Members, key: string, value: unknown): void {
  if (key !== '__proto__') target[key] = value
  else Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true })
}
