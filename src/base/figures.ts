/** Figures as people read them. */

import { DAY, HOUR, MINUTE } from './time.ts'

export const UNKNOWN = '–'

export const count = (value: number) => Math.round(value).toLocaleString('en-US')
export const plural = (value: number, one: string, many = `${one}s`) => `${count(value)} ${value === 1 ? one : many}`
export const percent = (share: number) => `${(100 * share).toFixed(2)}%`
export const points = (share: number) => `+${(100 * share).toFixed(2)}`

export function dollars(amount: number | null): string {
  if (amount === null) return UNKNOWN
  const digits = Math.abs(amount) >= 1 ? { maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 }
  return amount.toLocaleString('en-US', { style: 'currency', currency: 'USD', ...digits })
}

const UNITS = [
  ['d', DAY],
  ['h', HOUR],
  ['m', MINUTE],
  ['s', 1000],
] as const

export function duration(milliseconds: number): string {
  const [unit, size] = UNITS.find(([, each]) => milliseconds > 0 && milliseconds % each === 0) ?? ['ms', 1]
  return `${milliseconds / size}${unit}`
}
