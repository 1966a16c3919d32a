import {
  capturedKind,
  emptyOf,
  hasExtras,
  hasHoles,
  hasSymbolKey,
  type Kind,
  kindOf,
  type Members,
  MOST_INLINE_MEMBERS,
  setMember,
  type Wrapper,
} from './kinds.ts'
import { detach, isLatin } from './text.ts'

/** The limit on payload: characters, bytes, and a little for each member. It comes to about the size of the JSON. */
export const MAX_BYTES = 64 * 1024 * 1024
export const MAX_DEPTH = 256

const PAYLOAD = { member: 2, scalar: 3, container: 6 }
/** What V8 spends on each, in bytes, on a 64-bit machine, with its share of a copier's plan or an index's tape. */
const HEAP = { slot: 16, member: 24, number: 16, string: 24, object: 104, array: 112, hashed: 48, builtIn: 200 }
/** Once a value is this large, its larger parts are remembered, so that one reached by many paths is walked once. */
const REMEMBER = { afterPayload: 256 * 1024, partsFrom: 256 }

export class Uncapturable extends Error {
  override readonly name = 'Uncapturable'
  readonly kind: 'unsupported' | 'too_large'
  /** Such as `.messages[1].content`; empty for the root. */
  readonly path: string
  /** Such as 'a function'. */
  readonly what: string

  constructor(kind: Uncapturable['kind'], path: string, what: string) {
    super(`Found ${what} at ${path || 'the root'}`)
    this.kind = kind
    this.path = path
    this.what = what
  }
}

/**
 * A validated private deep copy, and an estimate of the heap bytes that it holds. Nothing may change the copy: hand
 * out `copy(value)`. Non-enumerable properties are dropped.
 */
export function capture<T>(value: T): { value: T; size: number } {
  const walk = new Walk()
  try {
    return { value: walk.any(value) as T, size: walk.heap }
  } catch (error) {
    throw error instanceof Uncapturable ? error : walk.refusal('unsupported', 'something that throws when it is read')
  }
}

interface Part {
  copy: object
  depth: number
  payload: number
  heap: number
}

class Walk {
  heap = HEAP.slot
  private payload = 0
  private readonly ancestors: object[] = []
  /** The member being read in each ancestor. */
  private readonly trail: (string | number | undefined)[] = []
  private parts: Map<object, Part> | undefined

  any(value: unknown): unknown {
    if (typeof value === 'string') {
      this.spend(value.length, HEAP.string + (isLatin(value) ? value.length : 2 * value.length))
      return detach(value)
    }
    if (typeof value === 'object' && value !== null) return this.part(value)
    if (typeof value === 'function' || typeof value === 'symbol') throw this.refusal('unsupported', `a ${typeof value}`)
    if (typeof value === 'bigint') {
      const bytes = value.toString(16).length / 2
      this.spend(bytes, HEAP.string + Math.ceil(bytes))
    } else this.spend(PAYLOAD.scalar, typeof value === 'number' && (value | 0) !== value ? HEAP.number : 0)
    return value
  }

  refusal(kind: Uncapturable['kind'], what: string): Uncapturable {
    return new Uncapturable(kind, this.ancestors.map((parent, i) => stepText(parent, this.trail[i])).join(''), what)
  }

  private spend(payload: number, heap: number): void {
    this.heap += heap
    this.payload += payload
    if (this.payload > MAX_BYTES) throw this.refusal('too_large', `more than ${MAX_BYTES / 1024 / 1024} MB of data`)
  }

  private part(source: object): object {
    const { payload, heap } = this
    const depth = this.ancestors.length
    const known = this.parts?.get(source)
    if (known && known.depth >= depth) {
      this.spend(known.payload, known.heap)
      return known.copy
    }
    const kind = kindOf(source)
    if (!kind) throw this.refusal('unsupported', instanceText(source))
    const copy = this.container(source, kind)
    if (this.payload > REMEMBER.afterPayload && this.payload - payload >= REMEMBER.partsFrom) {
      this.parts ??= new Map()
      this.parts.set(source, { copy, depth, payload: this.payload - payload, heap: this.heap - heap })
    }
    return copy
  }

  private container(source: object, kind: Kind): object {
    if (kind === 'array') return this.array(source as unknown[])
    return typeof kind === 'string' ? this.members(source as Members, kind) : this.builtIn(source, kind)
  }

  /** Gives the depth of `source`, which is its place in `trail`. */
  private enter(source: object): number {
    if (this.ancestors.includes(source)) throw this.refusal('unsupported', 'a cycle')
    if (this.ancestors.length === MAX_DEPTH) throw this.refusal('too_large', `more than ${MAX_DEPTH} levels of nesting`)
    return this.ancestors.push(source) - 1
  }

  private members(source: Members, kind: 'object' | 'bare'): Members {
    if (hasSymbolKey(source)) throw this.refusal('unsupported', 'a symbol key')
    const keys = Object.keys(source)
    const hashed = kind === 'bare' || keys.length > MOST_INLINE_MEMBERS
    this.spend(PAYLOAD.container, hashed ? HEAP.builtIn + keys.length * (HEAP.hashed + HEAP.string) : HEAP.object)
    const depth = this.enter(source)
    const copy = emptyOf(kind)
    for (const key of keys) {
      this.trail[depth] = key
      this.spend(PAYLOAD.member + key.length, HEAP.member + key.length)
      setMember(copy, key, this.any(source[key]))
    }
    this.ancestors.pop()
    return copy
  }

  private array(source: unknown[]): unknown[] {
    const { length } = source
    this.spend(PAYLOAD.container + length * PAYLOAD.member, HEAP.array + length * HEAP.slot)
    if (hasHoles(source)) throw this.refusal('unsupported', 'an array with holes')
    const items = Object.values(source)
    if (items.length !== length) throw this.refusal('unsupported', 'an array with extra properties')
    return this.items(source, items)
  }

  /** Replaces each of `items` with its copy. */
  private items(source: object, items: unknown[]): unknown[] {
    const depth = this.enter(source)
    for (let i = 0; i < items.length; i++) {
      this.trail[depth] = i
      items[i] = this.any(items[i])
    }
    this.ancestors.pop()
    return items
  }

  private builtIn(source: object, wrapper: Wrapper): object {
    if (hasExtras(source, wrapper)) throw this.refusal('unsupported', `a ${wrapper.name} with extra properties`)
    const content = wrapper.unwrap(source)
    if (Array.isArray(content)) {
      this.spend(PAYLOAD.container + content.length * PAYLOAD.member, HEAP.builtIn + content.length * HEAP.hashed)
      return wrapper.wrap(this.items(source, content))
    }
    const bytes = typeof content === 'number' ? PAYLOAD.container : content.length
    this.spend(bytes, HEAP.builtIn + bytes)
    return wrapper.wrap(content)
  }
}

function instanceText(source: object): string {
  const name: unknown = Object.getPrototypeOf(source)?.constructor?.name
  return typeof name === 'string' && name && name !== 'Object'
    ? `an instance of ${name}`
    : 'an object with a prototype of its own'
}

function stepText(parent: object, step: string | number | undefined): string {
  if (typeof step === 'string') {
    if (/^[A-Za-z_$][\w$]{0,63}$/.test(step)) return `.${step}`
    return `[${JSON.stringify(step.length > 64 ? `${step.slice(0, 64)}...` : step)}]`
  }
  if (step === undefined) return ''
  const kind = capturedKind(parent)
  if (typeof kind === 'string') return `[${step}]`
  return kind.name === 'Map' ? `.${step % 2 ? 'values' : 'keys'}()[${step >> 1}]` : `.values()[${step}]`
}
