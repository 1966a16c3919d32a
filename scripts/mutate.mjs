// Mutation testing: node scripts/mutate.mjs [--force] [FILE...]
// Results are kept in reports/, so a later run tries only what changed. --force tries everything again.
import { execSync } from 'node:child_process'
import { existsSync, mkdirSync, readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, relative, resolve, sep } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { parseArgs } from 'node:util'

const STRYKER = '10.3.0'
const FOLDERS = ['src/engine', 'src/tenancy', 'src/key']
const COLUMNS = { Killed: 'killed', Timeout: 'timed out', Survived: 'survived', NoCoverage: 'not covered' }

function refuse(message) {
  console.error(message)
  process.exit(1)
}

if (Number.parseInt(process.versions.node, 10) < 22) {
  refuse(`Stryker needs Node 22 or later, and this is ${process.version}. Put a newer node first on your PATH.`)
}

const root = fileURLToPath(new URL('..', import.meta.url))
const fromRoot = (path) => relative(root, resolve(path)).replaceAll(sep, '/')
const { values, positionals } = parseArgs({ options: { force: { type: 'boolean' } }, allowPositionals: true })
const files = positionals.map(fromRoot)
process.chdir(root)
for (const file of files) {
  if (!file.endsWith('.ts') || !existsSync(file))
    refuse(`${file} is no source file. Name one like src/engine/lease.ts.`)
}

const tools = resolve('.tools', `stryker-${STRYKER}`)
if (!existsSync(`${tools}/node_modules/.package-lock.json`)) {
  mkdirSync(tools, { recursive: true })
  const install = `npm install --prefix . --ignore-scripts --loglevel=error @stryker-mutator/core@${STRYKER}`
  execSync(install, { cwd: tools, stdio: ['ignore', 2, 2] })
}
const core = createRequire(`${tools}/`).resolve('@stryker-mutator/core')
const { Stryker } = await import(pathToFileURL(core))

const mutants = await new Stryker({
  mutate: files.length > 0 ? files : FOLDERS.map((folder) => `${folder}/*.ts`),
  plugins: [resolve('scripts/mutation/plugin.mjs')],
  testRunner: 'bundled',
  ignorers: ['messages'],
  ignorePatterns: ['/.tools', '/dist', '/docs', '/web'],
  coverageAnalysis: 'perTest',
  ignoreStatic: true,
  disableTypeChecks: false,
  concurrency: 1,
  // The runner finds hangs by itself, in ways that load cannot affect.
  timeoutMS: 600_000,
  incremental: true,
  force: values.force ?? false,
  reporters: ['progress-append-only', 'html'],
}).runMutationTest()

const counts = {}
for (const { fileName, status, location, replacement } of mutants) {
  if (status === 'Ignored') continue
  const file = fromRoot(fileName)
  counts[dirname(file)] ??= Object.fromEntries(Object.values(COLUMNS).map((column) => [column, 0]))
  const row = counts[dirname(file)]
  const column = COLUMNS[status] ?? status
  row[column] = (row[column] ?? 0) + 1
  if (status !== 'Survived' && status !== 'NoCoverage') continue
  console.log(`${file}:${location.start.line} ${column}: ${brief(sourceAt(file, location))} -> ${brief(replacement)}`)
}
console.table(counts)

function sourceAt(file, { start, end }) {
  const lines = readFileSync(file, 'utf8').split('\n')
  const text = [...lines.slice(start.line - 1, end.line - 1), lines[end.line - 1].slice(0, end.column - 1)].join('\n')
  return text.slice(start.column - 1)
}

function brief(code) {
  return code.replace(/\s+/g, ' ').slice(0, 90)
}
