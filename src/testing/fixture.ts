import assert from 'node:assert'
import { Buffer } from 'node:buffer'
import { randomUUID } from 'node:crypto'
import type { MaybePromise } from '../base/maybe.ts'
import type { Store } from '../stores/types.ts'

export type RoleName = keyof Store

/** What a case works with. */
export interface Fixture<Role> {
  readonly store: Role
  /** A second handle on the same data where the store has one, else `store` again. Races run across the two. */
  readonly peer: Role
  /** A scope that nobody has used. `other` is another, whose name is `scope` followed by `a`. */
  readonly scope: string
  readonly other: string
  /** Repeats `check` until it passes or the time allowed for an `eventual` store is over. */
  eventually(check: () => Promise<void>): Promise<void>
}

/** Cases by the rule that each checks. */
export type Cases<Role> = Record<string, (fixture: Fixture<Role>) => Promise<void>>

export const freshScope = () => randomUUID().replaceAll('-', '').slice(0, 31)

/** Valid names that trip up file systems, URLs, object prototypes and collations. In ascending order. */
export const AWKWARD_NAMES = [
  '-',
  '/',
  '0',
  'a',
  'a-b',
  'a/',
  'a//b',
  'a/b',
  'a0',
  'ab',
  'constructor',
  'z'.repeat(128),
]

export const text = (content: string): Uint8Array => new TextEncoder().encode(content)

export const textOf = (bytes: Uint8Array | undefined) => bytes && new TextDecoder().decode(bytes)

/** Bytes of every value, in no short cycle, as a view into the middle of a larger buffer. */
export function noise(length: number, seed = 1): Uint8Array {
  const bytes = new Uint8Array(length + 16).subarray(7, length + 7)
  for (let index = 0, state = seed; index < length; index++) {
    state = (Math.imul(state, 1664525) + 1013904223) | 0
    bytes[index] = state >>> 24
  }
  return bytes
}

export function assertBytes(actual: Uint8Array | undefined, expected: Uint8Array, what = 'the bytes read'): void {
  assert.ok(actual instanceof Uint8Array, `${what} must be a Uint8Array, not ${typeof actual}`)
  assert.ok(Buffer.compare(actual, expected) === 0, `${what} must equal the bytes written`)
}

export async function collect<Item>(items: AsyncIterable<Item>): Promise<Item[]> {
  const all: Item[] = []
  for await (const item of items) all.push(item)
  return all
}

export const range = (length: number) => Array.from({ length }, (_, index) => index)

/** Starts `count` calls at once, alternating between the two handles. */
export function race<Role, T>(
  { store, peer }: Fixture<Role>,
  count: number,
  call: (handle: Role, index: number) => MaybePromise<T>,
): Promise<T[]> {
  return Promise.all(range(count).map(async (index) => call(index % 2 ? peer : store, index)))
}

/** Gives the index of the only `true`. */
export function soleWinner(outcomes: readonly boolean[]): number {
  assert.strictEqual(outcomes.filter((won) => won).length, 1, 'exactly one of the racing calls must win')
  return outcomes.indexOf(true)
}

export const pause = (milliseconds: number) => new Promise<void>((resolve) => setTimeout(resolve, milliseconds))

/** Runs `observe` over and over while `work` is under way, and once after it. */
export async function watch(work: () => Promise<void>, observe: () => Promise<void>): Promise<void> {
  let working = true
  const observing = async () => {
    for (let round = 1; working; round++) {
      await observe()
      // A store that reads without promises would otherwise starve the I/O of its writes.
      if (round % 16 === 0) await pause(0)
    }
    await observe()
  }
  const outcomes = await Promise.allSettled([observing(), work().finally(() => (working = false))])
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
}

/** Applies `call` to every item, a few at a time, so that a store's connection pool is not flooded. */
export async function forAll<Item>(items: readonly Item[], call: (item: Item) => unknown): Promise<void> {
  for (let start = 0; start < items.length; start += 32) await Promise.all(items.slice(start, start + 32).map(call))
}
