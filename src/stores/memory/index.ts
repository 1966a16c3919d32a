import { checkOption, checkOptions } from '../../base/options.ts'
import { BUDGET_OPTIONS, type BudgetOptions, parseBudgets } from '../eviction/budgets.ts'
import type { ArtifactStore, Store } from '../types.ts'
import { memoryArtifacts } from './artifacts.ts'
import { memoryAuthority } from './authority.ts'
import { memoryEntries } from './entries.ts'
import { KeptBytes } from './kept.ts'

export interface MemoryOptions extends BudgetOptions {
  /** The store's time, in milliseconds since 1970. Lets a test move time forward. */
  readonly now?: (() => number) | undefined
}

/** A store in this process. Several caches may share it, and closing one leaves it as it is. */
export function memory(options: MemoryOptions = {}): Store & { readonly artifacts: ArtifactStore } {
  checkOptions(options, [...BUDGET_OPTIONS, 'now'], 'memory()')
  const { now = () => Date.now() } = options
  checkOption(typeof now === 'function', 'now', 'a function that returns milliseconds since 1970')
  const budgets = parseBudgets(options, '256MB')
  const kept = new KeptBytes(budgets)
  return {
    entries: memoryEntries(budgets, now),
    artifacts: memoryArtifacts(kept),
    authority: memoryAuthority(kept, now),
  }
}
