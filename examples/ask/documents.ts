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

/** Every file's path from `folder`, with forward slashes, apart from hidden ones and dependencies. */
export async function listFiles(folder: string, under = ''): Promise<string[]> {
  const paths: string[] = []
  for (const entry of await readdir(join(folder, under), { withFileTypes: true })) {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue
    const path = under + entry.name
    paths.push(...(entry.isDirectory() ? await listFiles(folder, `${path}/`) : [path]))
  }
  return paths.sort()
}

export interface Section {
  readonly heading: string
  readonly text: string
}

/** Splits at headings, then packs whole paragraphs into pieces of about `size` characters. */
export function chunk(document: string, size: number): Section[] {
  const sections: { heading: string; text: string }[] = []
  let open: (typeof sections)[number] | undefined
  let heading = ''
  for (const block of document.replace(/\r\n?/g, '\n').split(/\n\s*\n/)) {
    const titled = /^\s*#{1,6} +(.+)\n?/.exec(block)
    if (titled) {
      heading = (titled[1] as string).trim()
      open = undefined
    }
    for (const paragraph of cut(block.slice(titled?.[0].length).trim(), size)) {
      if (open && open.text.length + paragraph.length <= size) open.text += `\n\n${paragraph}`
      else {
        open = { heading, text: paragraph }
        sections.push(open)
      }
    }
  }
  return sections
}

/** A paragraph longer than `size` is cut at white space where there is any. */
function cut(paragraph: string, size: number): string[] {
  const pieces = paragraph.match(new RegExp(`[^]{1,${size}}(?=\\s|$)|[^]{1,${size}}`, 'gu')) ?? []
  return pieces.map((piece) => piece.trim()).filter((piece) => piece !== '')
}
