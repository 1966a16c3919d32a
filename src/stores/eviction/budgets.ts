import { SameworldError } from '../../base/errors.ts'

/** Bytes, or text with a unit such as `'64MB'`. A kilobyte is 1,024 bytes. */
export type Size = number | string

export interface BudgetOptions {
  /** For all entries together. Past it, the least valuable are evicted. */
  readonly maxBytes?: Size | undefined
  /** For one tenant's entries. */
  readonly maxBytesPerTenant?: Size | undefined
  /** For all artifacts and decision records together. They are never evicted: past it, new writes are refused. */
  readonly maxKeptBytes?: Size | undefined
  /** For one tenant's artifacts and decision records. */
  readonly maxKeptBytesPerTenant?: Size | undefined
}

export type Budgets = { readonly [Name in keyof BudgetOptions]-?: number }

export const BUDGET_OPTIONS = ['maxBytes', 'maxBytesPerTenant', 'maxKeptBytes', 'maxKeptBytesPerTenant'] as const

export function parseBudgets(options: BudgetOptions, defaultMaxBytes: Size): Budgets {
  const read = (name: keyof BudgetOptions, fallback: Size = Infinity) =>
    parseSize(options[name] === undefined ? fallback : options[name], name)
  return {
    maxBytes: read('maxBytes', defaultMaxBytes),
    maxBytesPerTenant: read('maxBytesPerTenant'),
    maxKeptBytes: read('maxKeptBytes'),
    maxKeptBytesPerTenant: read('maxKeptBytesPerTenant'),
  }
}

export function parseSize(size: Size, option: string): number {
  const [, amount, prefix] = (typeof size === 'string' && /^(\d+(?:\.\d+)?) ?(?:([kmgt])i?)?b$/i.exec(size)) || []
  const bytes = amount ? Number(amount) * 1024 ** ' kmgt'.indexOf(prefix?.toLowerCase() ?? ' ') : size
  if (typeof bytes === 'number' && bytes >= 1) return Math.floor(bytes)
  throw new SameworldError(
    'invalid_option',
    `${option} is ${typeof size === 'string' ? `'${size}'` : String(size)}, which is not a size. ` +
      `Give a positive number of bytes, or text such as '512KB', '64MB' or '2GB'.`,
  )
}

/** Throws unless artifacts and decision records may grow by `growth` bytes. Shrinking is always allowed. */
export function checkKept(budgets: Budgets, held: { total: number; tenant: number }, growth: number): void {
  if (growth <= 0) return
  if (held.tenant + growth > budgets.maxKeptBytesPerTenant) throw exceeded(budgets, 'maxKeptBytesPerTenant')
  if (held.total + growth > budgets.maxKeptBytes) throw exceeded(budgets, 'maxKeptBytes')
}

function exceeded(budgets: Budgets, option: keyof Budgets): SameworldError {
  return new SameworldError(
    'budget_exceeded',
    `This write would take artifacts and decision records past ${option} (${budgets[option]} bytes), and they are ` +
      `never evicted. Raise ${option}, or free space with a shorter retention and gc, or by erasing a tenant.`,
  )
}
