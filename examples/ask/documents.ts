import { readdir } from 'node:fs/promises'
import { extname, join } from 'node:path'

export const MEDIA_TYPES: Record<string, string> = {
  '.md': 'text/markdown',
  '.markdown': 'text/markdown',
  '.mdx': 'text/markdown',
  '.txt': 'text/plain',
  '.rst': 'text/x-rst',
  '.adoc': 'text/asciidoc',
}

export const mediaTypeOf = (path: string) => MEDIA_TYPES[extname(path).toLowerCase()]

export interface Listed {
  /** From the folder, with forward slashes. */
  readonly path: string
  /** A pipe would never end, and a link would give a file a second name, which the policy does not know. */
  readonly isOrdinary: boolean
}

/** Every file under `folder`, apart from hidden ones and dependencies. */
export async function listFiles(folder: string, under = ''): Promise<Listed[]> {
  const files: Listed[] = []
  for (const entry of await readdir(join(folder, under), { withFileTypes: true })) {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue
    const path = under + entry.name
    files.push(...(entry.isDirectory() ? await listFiles(folder, `${path}/`) : [{ path, isOrdinary: entry.isFile() }]))
  }
  return files.sort((a, b) => (a.path < b.path ? -1 : 1))
}

export interface Section {
  readonly heading: string
  readonly text: string
}

/** Splits at headings, then packs whole paragraphs into pieces of about `size` characters. */
export function chunk(document: string, size: number): Section[] {
  return splitAtHeadings(document).flatMap(({ heading, text }) => {
    const pieces: string[] = []
    for (const paragraph of text.split(/\n\s*\n/).flatMap((block) => cut(block.trim(), size))) {
      const open = pieces.at(-1)
      if (open && open.length + paragraph.length <= size) pieces[pieces.length - 1] = `${open}\n\n${paragraph}`
      else pieces.push(paragraph)
    }
    return pieces.map((piece) => ({ heading, text: piece }))
  })
}

function splitAtHeadings(document: string): Section[] {
  let open = { heading: '', text: '' }
  const sections = [open]
  let fence: string | undefined
  for (const line of document.split(/\r\n?|\n/)) {
    // In a code block, `#` starts a comment.
    if (fence === undefined) fence = /^\s*(`{3,}(?!.*`)|~{3,})/.exec(line)?.[1]
    else if (line.trim().startsWith(fence)) fence = undefined
    const heading = fence === undefined && /^ {0,3}#{1,6}[ \t]+(.+)/.exec(line)?.[1]
    if (heading) {
      open = { heading: heading.trim(), text: '' }
      sections.push(open)
    } else open.text += `${line}\n`
  }
  return sections
}

/** A paragraph longer than `size` is cut at white space where there is any. */
function cut(paragraph: string, size: number): string[] {
  const pieces = paragraph.match(new RegExp(`[^]{1,${size}}(?=\\s|$)|[^]{1,${size}}`, 'gu')) ?? []
  return pieces.map((piece) => piece.trim()).filter((piece) => piece !== '')
}

/** A function's text does not show what it calls, so the version names each. */
export const CHUNKER = [chunk, splitAtHeadings, cut].map(String)
