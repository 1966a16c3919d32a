import { readFile } from 'node:fs/promises'
import { z } from 'zod'

const Policy = z.strictObject({
  /** The answer may not contain these, in any letter case. */
  blockedTerms: z.array(z.string().min(1)).default([]),
  /** The answer may not rest on a file whose path starts with one of these. */
  blockedSources: z.array(z.string().min(1)).default([]),
  maxLength: z.number().positive().optional(),
})

export type Policy = z.infer<typeof Policy>

export async function readPolicy(file: string): Promise<{ text: string; rules: Policy }> {
  try {
    const text = new TextDecoder().decode(await readFile(file))
    return { text, rules: Policy.parse(JSON.parse(text)) }
  } catch (error) {
    const cause = error instanceof z.ZodError ? z.prettifyError(error) : (error as Error).message
    throw new Error(`The policy file ${file} cannot be used: ${cause}`)
  }
}

/** Why the answer may not be sent. Empty when it may. */
export function objections(rules: Policy, answer: string, sources: readonly string[]): string[] {
  const terms = rules.blockedTerms.filter((term) => answer.toLowerCase().includes(term.toLowerCase()))
  const blocked = sources.filter((source) => rules.blockedSources.some((start) => source.startsWith(start)))
  return [
    ...terms.map((term) => `it contains "${term}"`),
    ...blocked.map((source) => `it rests on ${source}`),
    ...(answer.length > (rules.maxLength ?? Infinity) ? [`it is longer than ${rules.maxLength} characters`] : []),
  ]
}
