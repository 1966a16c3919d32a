import { readFileSync } from 'node:fs'
import { fileURLToPath } from 'node:url'

const root = new URL('../', import.meta.url)
const { paths } = JSON.parse(readFileSync(new URL('tsconfig.json', root), 'utf8')).compilerOptions

/** Each public import name with its source file. The build and the tests both read this list. */
export const entryPoints = Object.entries(paths).map(([name, [source]]) => ({
  name,
  source: fileURLToPath(new URL(source, root)),
}))
