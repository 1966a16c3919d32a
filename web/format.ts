import { dollars, UNKNOWN } from '../src/base/figures.ts'
import { HOUR, MINUTE } from '../src/base/time.ts'

export { count, plural, UNKNOWN } from '../src/base/figures.ts'
export { safeText } from '../src/cli/output/text.ts'

const rounded = (value: number, digits: number) => value.toLocaleString('en-US', { maximumFractionDigits: digits })

export function percent(share: number | null): string {
  if (share === null) return UNKNOWN
  const points = 100 * share
  // Rounding must not turn "hardly ever" into "never", or "nearly always" into "always".
  if (share > 0 && points < 0.1) return `${points.toLocaleString('en-US', { maximumSignificantDigits: 1 })}%`
  return `${rounded(share < 1 ? Math.min(points, 99.9) : points, 1)}%`
}

/** Cents, or three digits where cents would hide the amount. */
export function money(usd: number | null): string {
  if (usd === null || (usd !== 0 && Math.abs(usd) < 0.1)) return dollars(usd)
  // Sums taken in different orders differ in their last bits, which must not tip a half cent.
  return Number(usd.toPrecision(12)).toLocaleString('en-US', { style: 'currency', currency: 'USD' })
}

type Units = readonly [readonly [string, number], ...(readonly [string, number])[]]

function inUnits(amount: number, units: Units): string {
  const [unit, size] = units.findLast(([, each]) => amount >= each) ?? units[0]
  return `${rounded(amount / size, amount < 100 * size ? 1 : 0)}\u00a0${unit}`
}

const TIME_UNITS: Units = [
  ['ms', 1],
  ['s', 1000],
  ['min', MINUTE],
  ['h', HOUR],
]

const BYTE_UNITS: Units = [
  ['B', 1],
  ['kB', 1e3],
  ['MB', 1e6],
  ['GB', 1e9],
]

export function elapsed(milliseconds: number | null): string {
  if (milliseconds === null) return UNKNOWN
  return milliseconds > 0 && milliseconds < 0.1 ? '<0.1\u00a0ms' : inUnits(milliseconds, TIME_UNITS)
}

export const bytes = (size: number) => inUnits(size, BYTE_UNITS)

/** In the reader's own time zone. The year is left out when it is this one. */
export function moment(at: number): string {
  const date = new Date(at)
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : 'numeric'
  const time = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' } as const
  return date.toLocaleString('en-US', { year, month: 'short', day: 'numeric', ...time })
}

export const shortKey = (key: string) => key.slice(0, 12)
export const clipped = (text: string, most: number) => (text.length > most ? `${text.slice(0, most)}…` : text)

/** A code such as `version_changed`, as "Version changed". */
export const inWords = (code: string) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll('_', ' ')
