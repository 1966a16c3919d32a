import { z } from 'zod'

export interface Page<T> {
  readonly items: T[]
  /** The `cursor` of the next page, or `null` on the last. */
  readonly next: string | null
}

export const PAGING = {
  limit: z.coerce.number().int().min(1).max(200).default(50),
  cursor: z.string().max(1024).optional().describe('`next` of the page before.'),
}

export const pageOf = (item: z.ZodType) => z.object({ items: z.array(item), next: z.string().nullable() })

/** The first `count` in the order of `before`, holding twice as many at most. */
export async function firstOf<T>(items: AsyncIterable<T>, count: number, before: (a: T, b: T) => boolean) {
  const first = (held: T[]) => held.sort((a, b) => (before(a, b) ? -1 : 1)).slice(0, count)
  let held: T[] = []
  for await (const item of items) if (held.push(item) > 2 * count) held = first(held)
  return first(held)
}

/** For a list that is whole in memory. Its cursor is a position. */
export function sliced<T>(all: readonly T[], { limit, cursor }: { limit: number; cursor?: string }): Page<T> {
  const from = Number(cursor ?? 0)
  return { items: all.slice(from, from + limit), next: from + limit < all.length ? String(from + limit) : null }
}

export const position = z
  .string()
  .regex(/^\d{1,9}$/)
  .optional()
  .describe('`next` of the page before.')
