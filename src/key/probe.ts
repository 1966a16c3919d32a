import { Buffer } from 'node:buffer'
import { capturedKind, kindOf, type Members, ORDERED_KEY } from '../value/kinds.ts'

/** A member's key, an item's index, or `null` for the content of a built-in such as a Map. */
type Step = string | number | null

/** One cheap question about an input. Equal inputs answer alike. */
export interface Probe {
  readonly path: Step[]
  /** `outline`: a scalar, a container's size, or text or bytes at `position`. `key`: an object's key there. */
  readonly asks: 'outline' | 'key' | 'kind'
  readonly position: number
}

const STRETCH = 12
const FNV_PRIME = 16_777_619

/** A Map takes -0 for 0. */
const NEGATIVE_ZERO = Symbol('-0')

/** The input's answer, fit to be a Map key. */
export function ask(probe: Probe, input: unknown): unknown {
  return answerOf(probe, reach(probe.path, input))
}

/** The part of the input at the end of the path. It runs the getters of a raw input, which may throw. */
export function reach(path: Probe['path'], input: unknown): unknown {
  let value = input
  for (let i = 0; i < path.length; i++) {
    if (typeof value !== 'object' || value === null) return undefined
    const step = path[i] as Step
    if (typeof step === 'number') value = (value as unknown[])[step]
    else value = step === null ? contentOf(value) : (value as Members)[step]
  }
  return value
}

export function answerOf({ asks, position }: Probe, value: unknown): unknown {
  if (asks === 'kind') return typeof value === 'object' ? value && kindOf(value) : typeof value
  if (typeof value === 'string') return textAt(value, position)
  if (typeof value !== 'object' || value === null) return Object.is(value, -0) ? NEGATIVE_ZERO : value
  if (Array.isArray(value)) return value.length
  if (ArrayBuffer.isView(value)) return bytesAt(value as Uint8Array, position)
  if (asks === 'key') return Object.keys(value)[position]
  return Object.keys(value).length
}

function contentOf(value: object): unknown {
  const kind = kindOf(value)
  return typeof kind === 'object' ? kind.unwrap(value) : undefined
}

/** A digest of the length and a short stretch, so that one branch parts many inputs. It fits V8's small integers. */
function textAt(text: string, position: number): number {
  const end = Math.min(position + STRETCH, text.length)
  let digest = text.length
  for (let i = position; i < end; i++) digest = Math.imul(digest, FNV_PRIME) ^ text.charCodeAt(i)
  return digest & 0x3fffffff
}

function bytesAt(bytes: Uint8Array, position: number): number {
  const end = Math.min(position + STRETCH, bytes.length)
  let digest = bytes.length
  for (let i = position; i < end; i++) digest = Math.imul(digest, FNV_PRIME) ^ Number(bytes[i])
  return digest & 0x3fffffff
}

const probeOf = (asks: Probe['asks'], position = 0): Probe => ({ path: [], asks, position })

function under(step: Step, probe: Probe | undefined): Probe | undefined {
  probe?.path.unshift(step)
  return probe
}

/** A probe at the first place where two captured inputs differ. An array's length comes before its items. */
export function probeBetween(a: unknown, b: unknown, ordered = false): Probe | undefined {
  if (Object.is(a, b)) return undefined
  if (typeof a !== typeof b || (a === null) !== (b === null)) return probeOf('kind')
  if (typeof a === 'string' && typeof b === 'string') {
    const alike = (from: number, to: number) => a.slice(from, to) === b.slice(from, to)
    return probeOf('outline', firstDifference(Math.max(a.length, b.length), alike))
  }
  if (typeof a !== 'object') return probeOf('outline')
  const kind = capturedKind(a as object)
  if (kind !== capturedKind(b as object)) return probeOf('kind')
  if (kind === 'array') return betweenItems(a as unknown[], b as unknown[])
  if (typeof kind === 'string') return betweenMembers(a as Members, b as Members, ordered)
  const x = kind.unwrap(a as object)
  const y = kind.unwrap(b as object)
  return under(null, kind.holds === 'bytes' ? betweenBytes(x as Uint8Array, y as Uint8Array) : probeBetween(x, y))
}

function betweenItems(a: unknown[], b: unknown[]): Probe | undefined {
  if (a.length !== b.length) return probeOf('outline')
  for (let i = 0; i < a.length; i++) {
    const probe = probeBetween(a[i], b[i])
    if (probe) return under(i, probe)
  }
  return undefined
}

function betweenMembers(a: Members, b: Members, ordered: boolean): Probe | undefined {
  const keys = Object.keys(a)
  const otherKeys = Object.keys(b)
  for (const key of keys) {
    const probe = Object.hasOwn(b, key)
      ? probeBetween(a[key], b[key], key === ORDERED_KEY)
      : a[key] !== undefined && probeOf('kind')
    if (probe) return under(key, probe)
  }
  const added = otherKeys.find((key) => !Object.hasOwn(a, key) && b[key] !== undefined)
  if (added !== undefined) return under(added, probeOf('kind'))
  if (keys.length !== otherKeys.length) return probeOf('outline')
  const moved = ordered ? keys.findIndex((key, i) => key !== otherKeys[i]) : -1
  return moved < 0 ? undefined : probeOf('key', moved)
}

function betweenBytes(a: Uint8Array, b: Uint8Array): Probe | undefined {
  const length = Math.max(a.length, b.length)
  const alike = (from: number, to: number) => Buffer.compare(a.subarray(from, to), b.subarray(from, to)) === 0
  return alike(0, length) ? undefined : probeOf('outline', firstDifference(length, alike))
}

/** By halving, so that native comparison does the reading. There must be a difference. */
function firstDifference(length: number, alike: (from: number, to: number) => boolean): number {
  let from = 0
  let to = length
  while (to - from > 1) {
    const middle = (from + to) >>> 1
    if (alike(from, middle)) from = middle
    else to = middle
  }
  return from
}
