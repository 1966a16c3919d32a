/** Goes through what a scope holds without holding up the process's other work. */
import { SameworldError } from '../base/errors.ts'
import { type Host, sleep } from '../base/host.ts'
import { checkOption } from '../base/options.ts'
import type { EntryStore, Listed } from '../stores/types.ts'
import type { Scope } from '../tenancy/scope.ts'

export interface ProgressOptions {
  /** Called with the number of records handled so far. */
  readonly onProgress?: ((done: number) => void) | undefined
}

const AT_ONCE = 64
const LONGEST_TURN_MS = 20

/** A store in this process answers without a turn of the event loop, so a long walk has to give it some. */
export async function* batchesOf<T>(host: Host, items: AsyncIterable<T> | Iterable<T>): AsyncGenerator<T[]> {
  let batch: T[] = []
  let turnBegan = host.elapsed()
  for await (const item of items) {
    if (batch.push(item) < AT_ONCE) continue
    yield batch
    batch = []
    if (host.elapsed() - turnBegan < LONGEST_TURN_MS) continue
    await sleep(host, 0)
    turnBegan = host.elapsed()
  }
  if (batch.length > 0) yield batch
}

/** Visits several items at once, and yields in order whatever the visits give. */
export async function* visit<T, U>(
  host: Host,
  items: AsyncIterable<T> | Iterable<T>,
  each: (item: T) => Promise<U | undefined>,
): AsyncGenerator<U> {
  for await (const batch of batchesOf(host, items)) {
    for (const result of await Promise.all(batch.map(each))) if (result !== undefined) yield result
  }
}

export async function visitAll<T>(
  host: Host,
  items: AsyncIterable<T> | Iterable<T>,
  each: (item: T) => Promise<void>,
): Promise<void> {
  for await (const batch of batchesOf(host, items)) await Promise.all(batch.map(each))
}

export function listEntryStore(entries: EntryStore, scope: Scope, prefix: string): AsyncIterable<Listed> {
  if (entries.list) return entries.list(scope.id, prefix)
  throw new SameworldError(
    'unsupported_by_store',
    `The ${entries.name} store cannot list its entries. Look them up by key, or use a store that can list.`,
  )
}

/** Gives a function to call for each record handled. */
export function counter({ onProgress }: ProgressOptions): () => void {
  checkOption(onProgress === undefined || typeof onProgress === 'function', 'onProgress', 'a function')
  let done = 0
  return () => onProgress?.(++done)
}
