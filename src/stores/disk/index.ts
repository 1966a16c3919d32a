import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { checkOption, checkOptions } from '../../base/options.ts'
import { BUDGET_OPTIONS, type BudgetOptions, type Budgets, parseBudgets } from '../eviction/budgets.ts'
import type { ArtifactStore, Store } from '../types.ts'
import { diskArtifacts } from './artifacts.ts'
import { diskAuthority } from './authority.ts'
import { claimDirectory } from './directory.ts'
import { diskEntries } from './entries.ts'
import { Handle, storeError } from './handle.ts'
import { readTotals } from './shelves.ts'

export interface DiskOptions extends BudgetOptions {
  /**
   * `false` is for tools that visit a store: a missing one is `not_found`, and unless `maxBytes` is given, the budget
   * stays what the last writer had.
   */
  readonly create?: boolean | undefined
}

/** A store in a directory of its own, which any number of processes on one machine may share. */
export function disk(dir: string | URL, options: DiskOptions = {}): Store & { readonly artifacts: ArtifactStore } {
  const given = dir instanceof URL && dir.protocol === 'file:' ? fileURLToPath(dir) : dir
  checkOption(
    typeof given === 'string' && given !== '',
    'The first argument of disk()',
    "a directory, such as '.sameworld'",
  )
  checkOptions(options, [...BUDGET_OPTIONS, 'create'], 'disk()')
  const { create = true } = options
  checkOption(typeof create === 'boolean', 'create', 'true or false')
  const budgets = parseBudgets(options, '1GB')

  const path = resolve(given)
  try {
    claimDirectory(path, create)
    const handle = new Handle(path)
    const visiting = !create && options.maxBytes === undefined
    const entries = diskEntries(handle, visiting ? withLastBudget(handle, budgets) : budgets)
    const common = { name: 'disk', close: entries.close }
    return {
      entries: { ...entries, ...common },
      artifacts: { ...diskArtifacts(handle, budgets), ...common },
      authority: { ...diskAuthority(handle, budgets), ...common },
    }
  } catch (error) {
    throw storeError(path, error)
  }
}

function withLastBudget({ workspace: { entries } }: Handle, budgets: Budgets): Budgets {
  return { ...budgets, maxBytes: entries.read(() => readTotals(entries))?.budget ?? budgets.maxBytes }
}
