import { isObject } from '../../llm/providers/json.ts'

const LONGEST_PLACEHOLDER = 80
const PLACEHOLDER = new RegExp(
  [
    String.raw`^(\{\s*\}|\[\s*\]|""|null|\*{3,}|\[object object\])?$`,
    String.raw`^[\W_]*redacted([-_ ]by[-_ ]\w+)?[\W_]*$`,
    String.raw`^[[<(_*]+[\w -]*(redacted|masked|omitted|filtered|hidden|removed|scrubbed|not logged)[^\]>)]*[\]>)_*]+$`,
  ].join('|'),
  'i',
)

/** Most text starts with a letter other than that of `null` or `redacted`, which settles it without the pattern. */
function mayBeOne(text: string): boolean {
  const initial = text.charCodeAt(0) | 0x20
  return !(initial >= 0x61 && initial <= 0x7a) || initial === 0x6e || initial === 0x72
}

/** The members that hold what a request or a message says. */
const CONTENT = ['messages', 'contents', 'content', 'parts', 'prompt', 'input', 'query', 'question', 'text']

/** Whether a logger has left out what was said. Keying such inputs would report them all as hits. */
export function isPlaceholder(value: unknown, depth = 0): boolean {
  if (value === undefined || value === null) return true
  if (typeof value === 'string')
    return value.length <= LONGEST_PLACEHOLDER && mayBeOne(value) && PLACEHOLDER.test(value.trim())
  if (depth > 8) return false
  if (Array.isArray(value)) {
    // What varies in a conversation is what the user said, though the system prompt may be logged in full.
    const said = value.findLast((item) => isObject(item) && item.role === 'user')
    return said ? isPlaceholder(said, depth + 1) : value.every((item) => isPlaceholder(item, depth + 1))
  }
  if (!isObject(value)) return false
  // A tool's result or an image may be all that a message holds.
  if (typeof value.type === 'string' && !/text$|^message$/.test(value.type)) return false
  let hasContent = false
  for (const name of CONTENT) {
    if (value[name] === undefined) continue
    if (!isPlaceholder(value[name], depth + 1)) return false
    hasContent = true
  }
  return hasContent || Object.keys(value).every((key) => key === 'role' || key === 'model')
}
