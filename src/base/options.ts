import { SameworldError } from './errors.ts'

/** Refuses an option that is not in `known`, since a misspelt one would silently do nothing. */
export function checkOptions(options: unknown, known: readonly string[], where: string): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new SameworldError('invalid_option', `${where} takes an object with these options: ${known.join(', ')}.`)
  }
  for (const name of Object.keys(options)) {
    if (known.includes(name)) continue
    const meant = known.find((candidate) => isNearly(candidate.toLowerCase(), name.toLowerCase()))
    const hint = meant ? `Did you mean '${meant}'?` : `Its options are: ${known.join(', ')}.`
    throw new SameworldError('invalid_option', `${where} has no option '${name}'. ${hint}`)
  }
}

export function checkOption(holds: boolean, option: string, expected: string): asserts holds {
  if (!holds) throw new SameworldError('invalid_option', `${option} must be ${expected}.`)
}

/** Whether the words differ only in one stretch of two letters at most. */
export function isNearly(a: string, b: string): boolean {
  const shorter = Math.min(a.length, b.length)
  let alike = 0
  while (alike < shorter && a[alike] === b[alike]) alike++
  for (let fromEnd = 1; alike < shorter && a.at(-fromEnd) === b.at(-fromEnd); fromEnd++) alike++
  return alike > 0 && Math.max(a.length, b.length) - alike <= 2
}
