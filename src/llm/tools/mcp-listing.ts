export interface ListsTools {
  listTools?(params?: { cursor: string }): PromiseLike<{ tools: { name: string }[]; nextCursor?: string | undefined }>
}

const MOST_PAGES = 100

/** By client, since one is often wrapped anew for each request. */
const listings = new WeakMap<ListsTools, Promise<ReadonlySet<string>>>()

/** The first of `names` that the server cannot be shown to have. Its list is read once. */
export async function unknownTool(client: ListsTools, names: readonly string[]): Promise<string | undefined> {
  if (names.length === 0 || client.listTools === undefined) return undefined
  const listing = listings.get(client) ?? toolsOf(client)
  listings.set(client, listing)
  try {
    const known = await listing
    return names.find((name) => !known.has(name))
  } catch {
    listings.delete(client)
    return names[0]
  }
}

async function toolsOf(client: ListsTools): Promise<ReadonlySet<string>> {
  const names = new Set<string>()
  let cursor: string | undefined
  for (let count = 0; count === 0 || (cursor && count < MOST_PAGES); count++) {
    const page = await client.listTools?.(cursor ? { cursor } : undefined)
    for (const { name } of page?.tools ?? []) names.add(name)
    cursor = page?.nextCursor
  }
  return names
}
