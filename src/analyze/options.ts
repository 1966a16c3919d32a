import type { Terms } from '../economics/index.ts'

export const FORMATS = ['json', 'table', 'lines'] as const
export const DATE_ORDERS = ['dmy', 'mdy'] as const
export const TIME_UNITS = { d: 86_400_000, s: 1000, ms: 1, us: 1e-3, ns: 1e-6 } as const

export type Format = (typeof FORMATS)[number]

/** The fields that a flag can name, other than the input. */
export const CHOOSABLE = ['tenant', 'user', 'task', 'time', 'duration', 'output', 'cost'] as const
export type Choosable = (typeof CHOOSABLE)[number]

/** The command's flags, parsed. The terms of the rule take the place of what the log shows. */
export interface Options extends Partial<Record<Choosable, string>>, Omit<Terms, 'hitRate' | 'latency'> {
  readonly input?: readonly string[]
  readonly ignore?: readonly string[]
  readonly format?: Format
  readonly encoding?: string
  /** `false` when quotation marks in a table are ordinary characters. */
  readonly quotes?: boolean
  readonly dateOrder?: (typeof DATE_ORDERS)[number]
  readonly timeUnit?: keyof typeof TIME_UNITS
  readonly capacities?: readonly number[]
  /** In milliseconds. */
  readonly lifetimes?: readonly number[]
  /** The lifetime that the verdict assumes, in milliseconds. */
  readonly ttl?: number
}
