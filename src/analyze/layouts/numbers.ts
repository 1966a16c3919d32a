const NOTHING = /^(|-|n\/?a|nan|none|null|nil|undefined)$/i
const LONGEST = 40
const AMBIGUOUS = /^[1-9]\d{0,2}[.,]\d{3}$/
const PLAIN = /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i
const GROUPED = /^[1-9]\d{0,2}([,.\s'’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?$/

/** Whether a cell says that it has no value. */
export const isNothing = (value: unknown) =>
  value === undefined || value === null || (typeof value === 'string' && NOTHING.test(value.trim()))

export type DecimalMark = '.' | ','

/** The decimal mark that a number shows, as `0,25` and `1.234,5` do, and `1,234` does not. */
export function decimalMarkOf(value: unknown): DecimalMark | undefined {
  if (typeof value !== 'string' || value.length > LONGEST) return undefined
  const text = plain(value)
  if (AMBIGUOUS.test(text)) return undefined
  const [, before = '', mark = ''] = /^([\d.,\s'’]*)([.,])\d+$/.exec(text) ?? []
  return before.includes(mark) ? undefined : (mark as DecimalMark)
}

/**
 * An amount of zero or more, as a number or as a spreadsheet spells it. NaN if it is neither, or if it could be read in
 * two ways, as `1,234` can unless it is a count or the file's decimal mark is known.
 */
export function amountOf(value: unknown, mark?: DecimalMark | 'count'): number | undefined {
  if (typeof value === 'number') return value >= 0 && value < 1e15 ? value : Number.NaN
  if (isNothing(value)) return undefined
  if (typeof value !== 'string' || value.length > LONGEST) return Number.NaN
  const text = plain(value)
  const isAmbiguous = AMBIGUOUS.test(text)
  if (isAmbiguous && !mark) return Number.NaN
  const grouped = isAmbiguous && text.at(-4) === mark ? null : GROUPED.exec(text)
  if (grouped) return amountOf(Number(text.replace(/\D/g, '')) / 10 ** (grouped[2]?.length ?? 0))
  return PLAIN.test(text.replace(',', '.')) ? amountOf(Number(text.replace(',', '.'))) : Number.NaN
}

const plain = (text: string) => text.normalize('NFKC').replace('$', '').trim()
