import { readFile } from 'node:fs/promises'
import { z } from 'zod'

const Policy = z.strictObject({
  /** The answer may not contain these, in any letter case or spacing. */
  blockedTerms: z.array(z.string().trim().min(1)).default([]),
  /** The answer may not rest on a file whose path in the folder starts with one of these. */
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

/** A phrase is the same phrase when a line breaks inside it, or its accents are encoded another way. */
const plain = (text: string) => text.normalize('NFKC').toLowerCase().replace(/\s+/g, ' ')
const plainPath = (path: string) =>
  plain(path)
    .replaceAll('\\', '/')
    .replace(/^\.?\//, '')

/** Why the answer may not be sent. Empty when it may. */
export function objections(rules: Policy, answer: string, sources: readonly string[]): string[] {
  const terms = rules.blockedTerms.filter((term) => plain(answer).includes(plain(term)))
  const blocked = sources.filter((source) =>
    rules.blockedSources.some((start) => plainPath(source).startsWith(plainPath(start))),
  )
  return [
    ...terms.map((term) => `it contains "${term}"`),
    ...blocked.map((source) => `it rests on ${source}`),
    ...(answer.length > (rules.maxLength ?? Infinity) ? [`it is longer than ${rules.maxLength} characters`] : []),
  ]
}

export const POLICY_CODE = [objections, plain, plainPath].map(String)
