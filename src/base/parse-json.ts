/**
 * `JSON.parse`, less a fault of Node 24 and Workers (nodejs/node#63785): once they have parsed a key with a backslash,
 * they may give that key in place of a later one that has an escape.
 */
export function parseExactly(text: string): unknown {
  const parsed: unknown = JSON.parse(text)
  return text.includes('\\') && hasBackslashKey(parsed) ? parseByNumberedKeys(text) : parsed
}

const isContainer = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null

function hasBackslashKey(parsed: unknown): boolean {
  const unread = [parsed].filter(isContainer)
  for (let container = unread.pop(); container; container = unread.pop()) {
    if (Array.isArray(container)) {
      for (const item of container) if (isContainer(item)) unread.push(item)
      continue
    }
    for (const key in container) {
      if (key.includes('\\')) return true
      const member = container[key]
      if (isContainer(member)) unread.push(member)
    }
  }
  return false
}

/** In valid JSON: a string, and the colon that makes it a key. */
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g

function parseByNumberedKeys(text: string): unknown {
  const keys: string[] = []
  const numbered = text.replace(STRING, (whole, string: string, colon?: string) =>
    colon ? `"${keys.push(JSON.parse(string)) - 1}":` : whole,
  )
  return JSON.parse(numbered, (_, value: unknown) => {
    if (!isContainer(value) || Array.isArray(value)) return value
    return Object.fromEntries(Object.entries(value).map(([number, member]) => [keys[Number(number)], member]))
  })
}
