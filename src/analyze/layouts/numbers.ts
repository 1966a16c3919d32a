const NOTHING = /^(|-|n\/?a|nan|none|null|nil|undefined)$/i
const PLAIN = /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i
const GROUPED = /^[1-9]\d{0,2}([,.\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?$/

/** Whether a cell says that it has no value. */
export const isNothing = (value: unknown) =>
  value === undefined || value === null || (typeof value === 'string' && NOTHING.test(value.trim()))

/**
 * An amount of zero or more, as a number or as a spreadsheet spells it. NaN if it is neither, or if it could be read in
 * two ways, as `1,234` can unless it is a count.
 */
export function amountOf(value: unknown, isCount = false): number | undefined {
  if (typeof value === 'number') return value >= 0 && value < 1e15 ? value : Number.NaN
  if (isNothing(value)) return undefined
  if (typeof value !== 'string' || value.length > 40) return Number.NaN
  const text = value.normalize('NFKC').replace('$', '').trim()
  const grouped = GROUPED.exec(text)
  if (!grouped) return PLAIN.test(text.replace(',', '.')) ? amountOf(Number(text.replace(',', '.'))) : Number.NaN
  if (!isCount && /^\d+[.,]\d+$/.test(text)) return text.includes('.') ? Number(text) : Number.NaN
  const fraction = grouped[2] ?? ''
  return amountOf(Number(text.replace(/\D/g, '')) / 10 ** fraction.length)
}
